package task

import (
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
)

func TestDescendantsSortInEmitOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		indexes := rapid.SliceOfN(rapid.Uint32Range(0, 500), 3, 3)
		a, b := indexes.Draw(t, "a"), indexes.Draw(t, "b")
		copy(b, a[:rapid.IntRange(0, 3).Draw(t, "shared")])
		descend := func(path []uint32) *Meta {
			meta := Meta{Source: 1}
			for step, index := range path {
				meta = meta.Child(uint64(step), index)
			}
			return &meta
		}
		if got, want := CompareOrigins(descend(a), descend(b)), slices.Compare(a, b); got != want {
			t.Fatalf("%v and %v compare as %d", a, b, got)
		}
	})
}

func FuzzStampedValues(f *testing.F) {
	c := StampedCodec[string]{codec.CBOR[string]()}
	for _, extra := range []*Extra{nil, {Key: []byte("k"), Headers: []connect.Header{{Key: "h", Value: []byte{0}}}, Trace: []byte{1}}} {
		sent, back := Stamped[string]{Meta{instant.None, -2, 3, 4, 5, 6, 7, extra}, "value"}, Stamped[string]{}
		data, err := c.Encode(nil, &sent)
		if err != nil || c.Decode(data, &back) != nil || !reflect.DeepEqual(sent, back) {
			f.Fatalf("%+v came back as %+v, %v", sent, back, err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second Stamped[string]
		if c.Decode(data, &first) != nil {
			return
		}
		again, err := c.Encode(nil, &first)
		if err != nil || c.Decode(again, &second) != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func TestIdleStreamsHoldTimeBackOnlyTogether(t *testing.T) {
	idle := func(at int64) Progress { return Progress{Watermark: at, Idle: true} }
	for _, c := range []struct {
		streams []Progress
		want    Progress
	}{
		{[]Progress{{Watermark: 5}, {Watermark: 3}}, Progress{Watermark: 3}},
		{[]Progress{{Watermark: 5}, idle(3)}, Progress{Watermark: 5}},
		{[]Progress{idle(5), idle(3)}, idle(5)},
		{[]Progress{idle(3), {Watermark: instant.End}}, idle(3)},
	} {
		if got := Least(c.streams); got != c.want {
			t.Errorf("Least(%v) = %v, want %v", c.streams, got, c.want)
		}
	}
}
