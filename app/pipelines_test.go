package app_test

import (
	"errors"
	"strings"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/window"
)

// programs are the pipelines that the tests run as processes.
var programs = map[string]func(*weir.Pipeline){
	"wordcount": wordCount,
	"ledger":    ledger,
	"hourly":    hourly,
	"miswired":  miswired,
	"relay":     relay,
	"uncounted": uncounted,
	"census":    census,
	"accounts":  accounts,
	"lists":     listed,
}

type count struct {
	Word  string `json:"word"`
	Count int64  `json:"count"`
}

var (
	lines  = weir.NewSource("lines", codec.Text())
	counts = weir.NewSink("counts", codec.JSON[count]())
	seen   = weir.NewValue[int64]("seen")
)

func wordCount(p *weir.Pipeline) { countWordsOf(weir.Read(p, lines)) }

func countWordsOf(text weir.Stream[string]) {
	byWord := weir.KeyBy(weir.FlatMap(text, strings.Fields), func(word string) string { return word })
	weir.ProcessFunc("count", byWord, func(c *weir.Context[string, count], word string) error {
		n := seen.Mut(c)
		*n++
		c.Emit(count{word, *n})
		return nil
	}, weir.Uses(seen)).To(counts)
}

// relay is wordCount with one more shuffle, and uncounted has neither its shuffle nor its state.
func relay(p *weir.Pipeline) {
	byLine := weir.KeyBy(weir.Read(p, lines), strings.ToLower)
	countWordsOf(weir.ProcessFunc("relay", byLine, func(c *weir.Context[string, string], line string) error {
		c.Emit(line)
		return nil
	}))
}

func uncounted(p *weir.Pipeline) {
	weir.Map(weir.Read(p, lines), func(line string) count { return count{Word: line} }).To(counts)
}

// A visitor writes each line's count in its last pass.
type visitor struct{}

func (visitor) Process(c *weir.Context[string, count], _ string) error {
	*seen.Mut(c)++
	return nil
}

func (visitor) OnVisit(c *weir.Context[string, count]) error {
	if n, _ := seen.Get(c); c.Ending() {
		c.Emit(count{c.Key(), n})
	}
	return nil
}

func census(p *weir.Pipeline) {
	byLine := weir.KeyBy(weir.Read(p, lines), strings.ToLower)
	weir.Process("census", byLine, func() visitor { return visitor{} }, weir.Uses(seen), weir.VisitEvery(time.Hour)).To(counts)
}

type payment struct {
	Account string    `json:"account"`
	Amount  int64     `json:"amount"`
	At      time.Time `json:"at,omitzero"`
}

type limits struct {
	Large int64
	Tags  []string
}

var (
	cards  = weir.NewSource("cards", codec.JSON[payment]())
	wires  = weir.NewSource("wires", codec.JSON[payment]())
	all    = weir.NewSink("all", codec.Text())
	large  = weir.NewSink("large", codec.JSON[payment]())
	review = weir.NewOutput[payment]("review")
	params = weir.NewParams(limits{Large: 100})
)

// ledger has two of each, and misbehaves for some accounts.
func ledger(p *weir.Pipeline) {
	payments := weir.KeyBy(weir.Merge(weir.Read(p, cards), weir.Read(p, wires)), func(p payment) string { return p.Account })
	booked := weir.ProcessFunc("book", payments, book, weir.Uses(params))
	booked.To(all)
	review.Of(booked).To(large)
}

func book(c *weir.Context[string, string], p payment) error {
	switch p.Account {
	case "fails":
		return errors.New("no such account")
	case "panics":
		panic("the books do not balance")
	case "hangs":
		c.Logger().Info("hanging")
		time.Sleep(time.Hour)
	case "closed":
		c.Reject("the account is closed")
		return nil
	}
	if p.Amount >= params.Get(c).Large {
		review.Emit(c, p)
		c.Count("large", 1)
	}
	c.Emit(strings.Join(append([]string{p.Account}, params.Get(c).Tags...), "+"))
	return nil
}

// hourly is of no use unless event time moves.
func hourly(p *weir.Pipeline) {
	payments := weir.Read(p, cards, weir.EventTime(func(p payment) time.Time { return p.At }))
	byAccount := weir.KeyBy(payments, func(p payment) string { return p.Account })
	hours := window.Count("per-hour", byAccount, window.Tumbling(time.Hour))
	weir.Map(hours, func(r window.Result[string, int64]) count {
		return count{r.Key + r.Start.Format(" 15h"), r.Value}
	}).To(counts)
}

type accountKey struct {
	name    string
	IsLarge bool `json:"large"`
}

var (
	balance = weir.NewValue[float64]("balance")
	amounts = weir.NewList[int64]("amounts")
	tallies = weir.NewMap[int64, int]("tallies")
)

// accounts has each kind of state, under a key that is a struct.
func accounts(p *weir.Pipeline) {
	byAccount := weir.KeyBy(weir.Read(p, cards), func(p payment) accountKey { return accountKey{p.Account, p.Amount >= 100} })
	weir.ProcessFunc("keep", byAccount, func(c *weir.Context[accountKey, string], p payment) error {
		if p.Amount < 0 {
			c.Reject("it is a refund")
			return nil
		}
		*balance.Mut(c) += float64(p.Amount)
		amounts.Append(c, p.Amount)
		*tallies.Mut(c, p.Amount)++
		c.Count("kept", 1)
		return nil
	}, weir.Uses(balance, amounts, tallies)).To(all)
}

// listed is wordCount with a state of the same name and another kind, and rejects what a Map has made.
func listed(p *weir.Pipeline) {
	seen := weir.NewList[string]("seen")
	byWord := weir.KeyBy(weir.FlatMap(weir.Read(p, lines), strings.Fields), strings.ToLower)
	weir.ProcessFunc("count", byWord, func(c *weir.Context[string, count], word string) error {
		if seen.Append(c, word); word == "bad" {
			c.Reject("it is bad")
		}
		return nil
	}, weir.Uses(seen)).To(counts)
}

func miswired(p *weir.Pipeline) {
	weir.Read(p, lines)
	weir.Read(p, cards)
}

type lineContext = weir.Context[weir.NoKey, string]

// through passes each line to a function, and on to the sink all unless that fails.
func through(visit func(c *lineContext, line string) error, options ...weir.Option) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.ProcessFunc("visit", weir.Read(p, lines), func(c *lineContext, line string) error {
			c.Emit(line)
			return visit(c, line)
		}, options...).To(all)
	}
}
