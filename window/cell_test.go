package window

import (
	"bytes"
	"math"
	"testing"

	"github.com/weirstream/weir/codec"
)

var textCells = cellCodec[string]{codec.CBOR[string]()}

func FuzzACellSurvivesItsCodec(f *testing.F) {
	f.Add(int64(0), int64(0), int64(0), int64(0), int64(0), "")
	f.Add(int64(math.MinInt64), int64(1), int64(2), int64(-3), int64(math.MaxInt64), "\xff")
	f.Fuzz(func(t *testing.T, start, panes, fresh, since, earlyAt int64, acc string) {
		want := cell[string]{start, panes, fresh, since, earlyAt, acc}
		data, err := textCells.Encode([]byte("before"), &want)
		data, kept := bytes.CutPrefix(data, []byte("before"))
		if err != nil || !kept {
			t.Fatalf("%+v encodes to %q: %v", want, data, err)
		}
		var got cell[string]
		if err := textCells.Decode(data, &got); err != nil || got != want {
			t.Errorf("%+v comes back as %+v: %v", want, got, err)
		}
		if textCells.Decode(data[:uint64(start)%uint64(len(data))], &got) == nil {
			t.Errorf("%+v decodes though it is cut short", want)
		}
	})
}

func FuzzAnyBytesAreACellOrAnError(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte("\x01\x02\x03\x04\x05\x61a"))
	f.Add(bytes.Repeat([]byte{0xFF}, 12))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, again cell[string]
		if textCells.Decode(data, &first) != nil {
			return
		}
		encoded, err := textCells.Encode(nil, &first)
		if err != nil || textCells.Decode(encoded, &again) != nil || again != first {
			t.Errorf("%+v comes back as %+v: %v", first, again, err)
		}
	})
}

// Stores hold this layout, so it must not change without a new version.
func TestTheLayoutOfACellIsFixed(t *testing.T) {
	got, err := textCells.Encode(nil, &cell[string]{Start: -1, Panes: 1, Fresh: 2, Since: 3, EarlyAt: 64, Acc: "a"})
	if want := "\x01\x02\x04\x06\x80\x01\x61a"; err != nil || string(got) != want {
		t.Errorf("got %q, want %q: %v", got, want, err)
	}
}
