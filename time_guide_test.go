package weir_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

func TestCodeInThePageOnTimeIsInThisFile(t *testing.T) {
	// The page shows statements without the indent of the function that they stand in.
	read := func(path string) string {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return regexp.MustCompile(`\r|\t`).ReplaceAllString(string(content), "")
	}
	code := read("time_guide_test.go")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("docs/time.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(code, block[1]) {
			t.Errorf("this code of the page is not tested:\n%s", block[1])
		}
	}
}

type Payment struct {
	ID, Card string
	At       time.Time
	Cents    int64
}

type CardChange struct {
	Card, Owner string
	At          time.Time
}

var (
	Payments    = weir.NewSource("payments", codec.JSON[Payment]())
	Refunds     = weir.NewSource("refunds", codec.JSON[Payment]())
	CardChanges = weir.NewSource("card-changes", codec.JSON[CardChange]())
	TooLate     = weir.NewSink("too-late", codec.JSON[Payment]())
)

func paidAt(p Payment) time.Time { return p.At }
func cardOf(p Payment) string    { return p.Card }
func centsOf(p Payment) int64    { return p.Cents }

func buildThePageOnTime(p *weir.Pipeline) {
	payments := weir.Read(p, Payments, weir.EventTime(paidAt).MaxDelay(time.Minute))
	byCard := weir.KeyBy(payments, cardOf)

	hourly := window.Aggregate("hourly", byCard, window.Tumbling(time.Hour), window.Sum(centsOf))
	busiest := window.Aggregate("busiest-hour", hourly, window.Tumbling(24*time.Hour),
		window.Max(func(r window.Result[string, int64]) int64 { return r.Value }))

	weir.Late(hourly, byCard).To(TooLate)

	recent := window.Trailing("recent", byCard, 10*time.Minute, window.Counting[Payment]())

	refunds := weir.KeyBy(weir.Read(p, Refunds, weir.EventTime(paidAt)), cardOf)
	refunded := weir.JoinWithin("refunded", byCard, refunds, weir.Interval{To: time.Hour},
		func(paid, _ Payment) string { return paid.ID + " was refunded" })

	changes := weir.Read(p, CardChanges, weir.EventTime(func(c CardChange) time.Time { return c.At }))
	cards := weir.NewTable("cards", weir.KeyBy(changes, func(c CardChange) string { return c.Card })).
		DeleteIf(func(c CardChange) bool { return c.Owner == "" })
	owners := weir.Join("owners", byCard, cards.AsOf(),
		func(paid Payment, card CardChange) string { return card.Owner + " made " + paid.ID })

	once := weir.Distinct("once", weir.KeyBy(payments, func(p Payment) string { return p.ID }), time.Hour)

	quiet := weir.ProcessFunc("quiet", byCard.InEventOrder(), notePayment, weir.OnTimer(reportQuiet), weir.Uses(quietAt))

	weir.Merge(refunded, owners, quiet,
		weir.Map(busiest, func(r window.Result[string, int64]) string { return fmt.Sprint("at most ", r.Value, " an hour") }),
		weir.Map(recent, func(t window.Trail[string, Payment, int64]) string {
			return fmt.Sprint(t.Record.ID, " is number ", t.Value)
		}),
		weir.Map(once, func(p Payment) string { return p.ID + " once" }),
	).To(lines)
}

var quietAt = weir.NewValue[time.Time]("quiet-at")

func notePayment(c *weir.Context[string, string], p Payment) error {
	if at, ok := quietAt.Get(c); ok {
		c.CancelTimer(weir.Timer{At: at})
	}
	quietAt.Set(c, p.At.Add(time.Hour))
	c.SetTimer(weir.Timer{At: p.At.Add(time.Hour)})
	return nil
}

func reportQuiet(c *weir.Context[string, string], _ weir.Timer) error {
	c.Emit(c.Key() + " has gone quiet")
	quietAt.Clear(c)
	return nil
}

func TestThePipelineOfThePageOnTimeRuns(t *testing.T) {
	r := weirtest.Run(t, buildThePageOnTime,
		weirtest.Input(Payments, Payment{"p1", "c", second(30), 5}, Payment{"p1", "c", second(0), 7}),
		weirtest.Input(Refunds, Payment{Card: "c", At: second(10)}),
		weirtest.Input(CardChanges, CardChange{"c", "ann", second(0)}, CardChange{"c", "", second(20)}))
	weirtest.Output(r, lines).AnyOrder(
		"at most 12 an hour", "p1 is number 1", "p1 is number 2", "p1 was refunded", "ann made p1", "p1 once", "c has gone quiet")
}
