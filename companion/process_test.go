package companion_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/companion"
	"github.com/weirstream/weir/weirtest"
)

type record = weirtest.Keyed[string, string]

func at(second int64) time.Time { return time.Unix(second, 0).UTC() }

func TestMessages(t *testing.T) {
	given := realPython(t)

	t.Run("each passes through under its own parent", func(t *testing.T) {
		result := stepOf[string, string](t, given, "Passthrough").Process("k", "m1", "m2")
		result.InOrder("m1", "m2")
		if g := result.Groups; len(g) != 2 || g[0].ParentID == g[1].ParentID || !slices.Equal(g[1].Outputs, []string{"m2"}) {
			t.Errorf("the groups are %v", g)
		}
	})
	t.Run("the ID is the record's", func(t *testing.T) {
		result := stepOf[string, string](t, given, "identify").Process("k", "a", "b")
		result.InOrder(result.Groups[0].ParentID, result.Groups[1].ParentID)
	})
	t.Run("an output keeps its parent's nanoseconds", func(t *testing.T) {
		exact := at(5).Add(7)
		got := stepOf[string, string](t, given, "Passthrough").ProcessRecords(record{Time: exact}).Raw()[0].Time
		if !got.Equal(exact) {
			t.Errorf("its time is %v", got)
		}
	})
	t.Run("an output of many has the earliest's time, whatever Python sets", func(t *testing.T) {
		h := stepOf[string, string](t, given, "together", companion.IgnoreEventTimes())
		result := h.ProcessRecords(record{Key: "a", Value: "timed", Time: at(30)}, record{Key: "b", Time: at(20)}, record{Key: "c", Time: at(40)})
		if raw := result.Raw(); len(raw) != 1 || raw[0].Value != "3" || !raw[0].Time.Equal(at(20)) {
			t.Errorf("the outputs are %v", raw)
		}
	})
	t.Run("parameters, the clock and the watermark arrive", func(t *testing.T) {
		type limits struct {
			MinLength int      `json:"min_length"`
			StopWords []string `json:"stop_words"`
		}
		h := stepOf[string, string](t, append(given, weirtest.Set("steps.step.params.min_length", 4), weirtest.Clock(at(900))),
			"context", companion.Streams("words", "output"), companion.Params(weir.NewParams(limits{1, []string{"the"}})))
		h.ProcessRecords(record{Time: at(-5)}).InOrder("4 ['the'] 0 900 0 0")
		h.Watermark(at(60).Add(999 * time.Millisecond))
		h.ProcessRecords(record{Time: at(70)}).InOrder("4 ['the'] 70 900 60 60")
	})
	t.Run("several streams go in and out", func(t *testing.T) {
		type (
			hit    struct{ Page string }
			either struct {
				Hit   *hit `json:"hits"`
				Click *int `json:"clicks"`
			}
		)
		sizes := weir.NewOutput[int]("sizes")
		h := stepOf[either, string](t, append(given, weirtest.AllowFailures()), "route",
			companion.InputPerField(), companion.Output("sizes", sizes), companion.Columns("user", "value"))
		result := h.Process("ann", either{Hit: &hit{"home"}}, either{Click: new(3)})
		result.InOrder("hits {'user': 'ann'} {'Page': 'home'}", "clicks {'user': 'ann'} {'value': 3}")
		weirtest.SecondOutput(result, sizes).InOrder(4, 6)
		h.Process("ann", either{})
		wantError(t, h.Err(), "it has 0 fields set")
	})
	t.Run("a step may have no keys", func(t *testing.T) {
		r := weirtest.Run(t, func(p *weir.Pipeline) {
			companion.Process[string]("Passthrough", weir.Read(p, lines), python).To(said)
		}, append(given, weirtest.Input(lines, "a", ""))...)
		weirtest.Output(r, said).AnyOrder("a", "")
	})
	t.Run("a large batch is split, and large records pass", func(t *testing.T) {
		large := strings.Repeat("x", 5<<20)
		stepOf[string, string](t, given, "together").Process("k", large, "a", "b", large, "c").InOrder("1", "3", "1")
		stepOf[string, string](t, given, "Passthrough").Process("k", large).Each(1, func(s string) bool { return s == large })
	})
}

type event struct {
	Key    string
	Second int64
}

var events = weir.NewSource("events", codec.JSON[event]())

func sessions(p *weir.Pipeline) {
	read := weir.Read(p, events, weir.EventTime(func(e event) time.Time { return at(e.Second) }))
	byKey := weir.KeyBy(read, func(e event) string { return e.Key })
	companion.Process[string]("Sessions", byKey, python, companion.State("tally", tally)).To(said)
}

func TestTimers(t *testing.T) {
	given := realPython(t)

	t.Run("a message sets one, which makes a message", func(t *testing.T) {
		h := stepOf[string, string](t, given, "Reminder")
		want := []weir.Timer{{Name: "timer", At: at(1000), EventTime: at(500)}}
		if set := h.Process("ann", "").Set; !slices.Equal(set, want) {
			t.Errorf("it sets %v", set)
		}
		h.Restart()
		h.Watermark(at(1000).Add(-1)).Empty()
		if raw := h.Watermark(at(1000)).Raw(); len(raw) != 1 || raw[0].Value != "ann timer 1000 500" || !raw[0].Time.Equal(at(500)) {
			t.Errorf("the outputs are %v", raw)
		}
	})
	t.Run("a stream may follow the clock", func(t *testing.T) {
		h := stepOf[string, string](t, append(given, weirtest.Clock(at(900))), "Reminder", companion.ClockTimers("wall"))
		h.Process("ann", "wall", "other")
		h.Advance(100 * time.Second).InOrder("ann wall 1000 500")
		h.End().InOrder("ann other 1000 500")
	})
	t.Run("those of different keys share a call", func(t *testing.T) {
		type showing struct {
			ShowsBatches bool `json:"shows_batches"`
		}
		h := stepOf[string, string](t, given, "Sessions", companion.State("tally", tally), companion.Params(weir.NewParams(showing{true})))
		h.ProcessRecords(record{Key: "a", Time: at(1)}, record{Key: "b", Time: at(2)}, record{Key: "a", Time: at(3)})
		h.End().InOrder("a 2 among 2", "b 1 among 2", "a 2 among 1")
	})
	t.Run("they and their state outlast any fault", func(t *testing.T) {
		weirtest.Simulate(t, sessions, append(given, weirtest.Seeds(15),
			weirtest.InputTo(events, 0, event{"a", 1}, event{"b", 2}, event{"a", 30}), weirtest.InputTo(events, 1, event{"c", 2}, event{"b", 5}))...)
	})
}

func TestWiringMistakesAreAllReportedAtTheCallersLine(t *testing.T) {
	type (
		lossy    struct{ Seen, hidden int }
		untagged struct{ MinLength int }
	)
	err := app.Validate("test", func(p *weir.Pipeline) {
		companion.Process[lossy]("step", weir.Read(p, lines), python,
			companion.State("tally", tally), companion.State("tally", tally), companion.ExternalState("totals", weir.NewValue[int]("totals")),
			companion.Params(weir.NewParams(untagged{lossy{}.hidden})), companion.Output("output", weir.NewOutput[int]("more")),
			companion.InputPerField()).Discard()
	}, app.Config{})
	mistakes := []string{
		"hidden", `state "tally": it is declared twice`, "must be a path", "field MinLength has no json tag",
		`two are named "output"`, "needs a struct of pointers", "its input has no keys",
	}
	wantError(t, err, mistakes...)
	if n := strings.Count(fmt.Sprint(err), " process_test.go:"); n != len(mistakes) {
		t.Errorf("%d mistakes are placed in this file:\n%v", n, err)
	}
}
