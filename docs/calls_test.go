package docs_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

type Payment struct {
	Card  string
	Cents int
}

type Scored struct {
	Card  string
	Score int
}

var (
	Payments   = weir.NewSource("payments", codec.JSON[Payment]())
	Scores     = weir.NewSink("scores", codec.JSON[Scored]())
	Statements = weir.NewSink("statements", codec.Text())
	Cards      = weir.NewResource("cards", func(context.Context, struct{}) (CardsAPI, error) { return numberedHolders{}, nil })
)

func dialScorer(context.Context, struct{}) (ScorerAPI, error) { return slowScorer{}, nil }

type ScorerAPI interface {
	Score(ctx context.Context, p Payment) (Scored, error)
}

var Scorer = weir.NewResource("scorer", dialScorer)

func buildScores(p *weir.Pipeline) {
	byCard := weir.KeyBy(weir.Read(p, Payments), func(p Payment) string { return p.Card })
	weir.Call("score", byCard, Scorer, ScorerAPI.Score,
		weir.CallSettings{Concurrency: 64, Timeout: 2 * time.Second, Attempts: 2},
		weir.Fallback(func(p Payment, _ error) Scored { return Scored{p.Card, -1} }),
	).To(Scores)
}

type CardsAPI interface {
	Holders(ctx context.Context, cards []string) ([]string, error)
}

func buildHolders(p *weir.Pipeline) {
	byCard := weir.KeyBy(weir.Read(p, Payments), func(p Payment) string { return p.Card })
	weir.LookupBatch("holders", byCard, Cards, CardsAPI.Holders,
		func(p Payment, holder string) string { return fmt.Sprint(holder, " paid ", p.Cents) },
		weir.CallSettings{Batch: 50, Rate: 20, Cache: 10 * time.Minute},
	).To(Statements)
}

type slowScorer struct{}

func (slowScorer) Score(ctx context.Context, p Payment) (Scored, error) {
	weirtest.Takes(ctx, time.Minute)
	return Scored{p.Card, 10}, nil
}

func TestSlowScorerGivesTheFallback(t *testing.T) {
	r := weirtest.Start(t, buildScores, weirtest.Fake(Scorer).With(slowScorer{}))
	weirtest.Send(r, Payments, Payment{"c1", 500})
	r.Advance(4 * time.Second) // two timeouts, but not the backoff between them
	weirtest.Output(r, Scores).Empty()
	r.Advance(100 * time.Millisecond)
	weirtest.Output(r, Scores).InOrder(Scored{"c1", -1})
}

type numberedHolders struct{}

func (numberedHolders) Holders(_ context.Context, cards []string) (holders []string, err error) {
	for _, card := range cards {
		holders = append(holders, "holder of "+card)
	}
	return holders, nil
}

func TestPaymentsAreJoinedToTheirHolders(t *testing.T) {
	r := weirtest.Run(t, buildHolders, weirtest.Real(Cards), weirtest.Input(Payments, Payment{"c1", 5}, Payment{"c2", 7}))
	weirtest.Output(r, Statements).AnyOrder("holder of c1 paid 5", "holder of c2 paid 7")
}
