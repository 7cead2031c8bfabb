package deep

import (
	"strings"
	"testing"
	"time"
)

func TestHeavierFindsBulkWhereverACodecWould(t *testing.T) {
	type record struct {
		At      time.Time
		Text    string
		Pair    [2]string
		Numbers []int64
		Rows    []record
		Next    *record
		Labels  map[string]string
		Lists   map[int][]string
		Any     any
		Cache   *string `cbor:"-"`
		digits  []byte
		shared  *string
		inner   struct{ Index map[string]string }
		others  []*string
	}
	const limit = 10_000
	bulk, isHeavy := strings.Repeat("x", limit), Heavier[record](limit)
	cycle := new(record)
	cycle.Next = cycle
	for i, heavy := range []record{
		{Text: bulk}, {Pair: [2]string{1: bulk}}, {Numbers: make([]int64, limit/8)}, {Rows: []record{{}, {Text: bulk}}},
		{Next: &record{Text: bulk}}, {Labels: map[string]string{"a": bulk}}, {Lists: map[int][]string{1: {"", bulk}}},
		{Any: map[string]any{"a": bulk}}, {digits: []byte(bulk)}, *cycle,
	} {
		if !isHeavy(&heavy) {
			t.Errorf("record %d is taken to be light", i)
		}
	}
	light := record{
		At: time.Now(), Text: "a", Numbers: []int64{1}, Rows: []record{{}}, Next: new(record), Labels: map[string]string{"a": "b"},
		Lists: map[int][]string{1: {"a"}}, Any: 1, Cache: &bulk, shared: &bulk, others: []*string{&bulk},
	}
	light.inner.Index = map[string]string{"a": bulk}
	if isHeavy(&light) {
		t.Error("a small record is taken to be heavy")
	}
}
