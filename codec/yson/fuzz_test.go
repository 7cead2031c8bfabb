package yson_test

import (
	"testing"

	"github.com/weirstream/weir/codec/yson"
)

func addSeeds(f *testing.F) {
	for _, c := range bothForms[row]() {
		f.Add(string(encode(f, c, row{
			Path: "a\n\xff", Blob: []byte{1}, At: noon, Items: []point{{1, 2}}, ByID: map[int8]string{-1: "x"},
			ByName: map[string]*point{"p": nil}, Extra: []any{1.5, uint64(7), map[string]any{"k": true}},
		})))
	}
	f.Add(`<a=1;>{next={id=+1;ratio=%-inf;}; other=[<b=#>x.y;"\u044f\x41\101\""]};`)
	f.Add("1; 2u ;\x01\x02;;\x02\x80\x01;\x03;;;;;;;;;-1e3")
}

// comesBackIfItDecodes reports whether record is a T.
func comesBackIfItDecodes[T any](t *testing.T, record string) bool {
	var v T
	if yson.Text[T]().Decode([]byte(record), &v) != nil {
		return false
	}
	roundTrip(t, v)
	return true
}

func FuzzDecode(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, record string) {
		wellFormed := comesBackIfItDecodes[any](t, record)
		typed := comesBackIfItDecodes[row](t, record)
		skipped := decodeError[struct{}](record) == nil
		if (typed || skipped) && !wellFormed {
			t.Fatalf("%q decodes into a struct, but not into an any", record)
		}
	})
}

// FuzzSplit holds Split to the decoder: a fragment is what goes between the brackets of a list.
func FuzzSplit(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, fragment string) {
		if len(fragment) >= 2*yson.MaxDepth {
			t.Skip("the added brackets might pass the depth limit")
		}
		var want []any
		listErr := yson.Text[[]any]().Decode([]byte("["+fragment+"]"), &want)

		records, err := split(t, fragment)
		got := make([]any, len(records))
		for i := 0; i < len(records) && err == nil; i++ {
			err = yson.Text[any]().Decode([]byte(records[i]), &got[i])
		}
		if (err == nil) != (listErr == nil) {
			t.Fatalf("%q as a list: %v; as the records %q: %v", fragment, listErr, records, err)
		}
		if err == nil {
			wantSame(t, want, got)
		}
	})
}
