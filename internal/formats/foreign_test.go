package formats_test

import (
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/weirtest"
)

func decodeAs[T any](t *testing.T, name string, fields map[string]int) error {
	t.Helper()
	writer, err := formats.Named[map[string]int](name)
	check(t, err)
	reader, err := formats.Named[T](name)
	check(t, err)
	data, err := writer.Encode(nil, &fields)
	check(t, err)
	return formats.Decode(reader, data, new(T))
}

func TestRecordWithNoKnownFieldIsBad(t *testing.T) {
	type plain struct {
		N int `json:"n"`
	}
	foreign := map[string]int{"price": 1, "amount": 2}
	for _, name := range []string{"json", "cbor", "yson", "yson-binary"} {
		t.Run(name, func(t *testing.T) {
			for _, err := range []error{decodeAs[plain](t, name, foreign), decodeAs[*plain](t, name, foreign), decodeAs[event](t, name, foreign)} {
				wantError(t, err, `none of the record's fields, such as ["amount" "price"]`)
			}
			check(t, decodeAs[plain](t, name, map[string]int{}))
			check(t, decodeAs[plain](t, name, map[string]int{"price": 1, "n": 0}))
			check(t, decodeAs[struct{}](t, name, foreign))
		})
	}
	check(t, decodeAs[plain](t, "json", map[string]int{"N": 0}))
}

func TestSourceMakesADeadLetterOfARecordWithNoKnownField(t *testing.T) {
	in := weir.NewSource("in", codec.JSON[event]())
	r := weirtest.Start(t, func(p *weir.Pipeline) { weir.Read(p, in).Discard() })
	weirtest.SendBytes(r, in, []byte(`{"size":0}`), []byte(`{"price":1}`))
	r.DeadLetters().Reasons(deadletter.Undecodable)
}
