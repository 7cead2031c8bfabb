package companion_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/companion"
	"github.com/weirstream/weir/weirtest"
)

type total struct {
	Count int8   `json:"count"`
	Name  string `json:"name"`
}

func wantNothingStored(t *testing.T, stored map[string]int) {
	t.Helper()
	if len(stored) > 0 {
		t.Errorf("the store still holds %v", stored)
	}
}

func TestState(t *testing.T) {
	given := realPython(t)

	t.Run("in YSON", func(t *testing.T) {
		h := stepOf[string, string](t, given, "YsonState", companion.State("tally", tally))
		h.Process("k", "hello").InOrder("None")
		type shape struct {
			Word  string
			Count int
		}
		var got shape
		stored, _ := tally.Get(h.State("k"))
		if check(t, yson.Text[shape]().Decode([]byte(stored), &got)); got != (shape{"hello", 1}) {
			t.Errorf("the state is %s", stored)
		}
		h.Restart()
		h.ProcessRecords(record{Key: "k", Value: "clear"}, record{Key: "other", Value: "clear"}).InOrder("{'word': 'hello', 'count': 1}", "None")
		wantNothingStored(t, h.Stored())
	})
	t.Run("in protobuf", func(t *testing.T) {
		sum := weir.NewValue[[]byte]("sum")
		h := stepOf[int, string](t, given, "proto_state", companion.State("sum", sum))
		h.Process("k", 40, 2).InOrder("40", "42")
		var got wrapperspb.Int64Value
		stored, _ := sum.Get(h.State("k"))
		if check(t, proto.Unmarshal(stored, &got)); got.Value != 42 {
			t.Errorf("the state is %d", got.Value)
		}
		h.Restart()
		h.Process("k", -42).InOrder("0")
		wantNothingStored(t, h.Stored()) // a message of defaults has no bytes
	})
	t.Run("that is external", func(t *testing.T) {
		totals := weir.NewValue[total]("totals").External()
		h := stepOf[int, string](t, append(given, weirtest.AllowFailures()), "external_state", companion.ExternalState("/totals", totals))
		totals.Set(h.State("old"), total{1, "seeded"})
		h.Process("new", 99).InOrder("{}")
		h.Process("old", 7).InOrder("{'count': 1, 'name': 'seeded'}")
		if got, _ := totals.Get(h.State("old")); got != (total{7, "seeded"}) {
			t.Errorf("the row is %v", got)
		}
		h.Restart()
		h.Process("new", 0).InOrder("{'count': 99, 'name': ''}")
		h.Process("old", 0)
		wantNothingStored(t, h.Stored())
		h.Process("new", 128)
		wantError(t, h.Err(), `key "new"`, `state "/totals" cannot hold`, "128")
	})
	t.Run("that is joined", func(t *testing.T) {
		rows := weir.NewSource("rows", codec.JSON[total]())
		r := weirtest.Run(t, func(p *weir.Pipeline) {
			table := weir.NewTable("totals", weir.KeyBy(weir.Read(p, rows), func(t total) string { return t.Name }))
			names := weir.KeyBy(weir.Read(p, lines), func(name string) string { return name })
			companion.Process[string]("joined_state", names, python, companion.JoinedState("/totals", table)).To(said)
		}, append(given, weirtest.Input(rows, total{5, "a"}), weirtest.Input(lines, "a", "b"))...)
		weirtest.Output(r, said).AnyOrder("a 5", "b None")
	})
	t.Run("is visited", func(t *testing.T) {
		h := stepOf[string, string](t, given, "YsonState", companion.State("tally", tally), companion.VisitEvery(time.Hour))
		h.Process("k", "hello")
		h.Advance(time.Hour).InOrder("visited k hello")
	})
	t.Run("must be declared", func(t *testing.T) {
		h := stepOf[string, string](t, append(given, weirtest.AllowFailures()), "YsonState")
		h.Process("k", "hello")
		wantError(t, h.Err(), "tally", "functions.py")
	})
}
