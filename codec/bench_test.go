package codec_test

import (
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"

	"github.com/weirstream/weir/codec"
)

type (
	// A logLine is about 150 bytes of JSON.
	logLine struct {
		Time    time.Time `json:"time"`
		Level   string    `json:"level"`
		Service string    `json:"service"`
		User    int64     `json:"user"`
		Millis  float64   `json:"ms"`
		Message string    `json:"msg"`
	}
	total struct {
		Count int64
		Sum   float64
	}
	timedTotal struct {
		Count int64
		Last  time.Time
	}
)

var (
	noon          = time.Date(2026, 3, 1, 12, 0, 0, 123456000, time.UTC)
	sampleLogLine = logLine{noon, "info", "checkout", 8812734, 12.75, "payment accepted for order 123456 today"}
)

// plain drives a library in the obvious way, as a baseline.
type plain[T any] struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
}

func (p plain[T]) Encode(dst []byte, v *T) ([]byte, error) {
	data, err := p.marshal(v)
	return append(dst, data...), err
}

func (p plain[T]) Decode(data []byte, v *T) error { return p.unmarshal(data, v) }

// operations returns one encoding and one decoding of v, which reuse their memory as the engine does.
func operations[T any](tb testing.TB, c codec.Codec[T], v T) (encodeOnce, decodeOnce func()) {
	data, buffer := encode(tb, c, v), make([]byte, 0, 1024)
	var decoded, zero T
	encodeOnce = func() {
		if _, err := c.Encode(buffer, &v); err != nil {
			tb.Error(err)
		}
	}
	decodeOnce = func() {
		decoded = zero
		if err := c.Decode(data, &decoded); err != nil {
			tb.Error(err)
		}
	}
	return encodeOnce, decodeOnce
}

func measure[T any](b *testing.B, name string, c codec.Codec[T], v T) {
	repeat := func(operation func()) func(*testing.B) {
		return func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				operation()
			}
		}
	}
	encodeOnce, decodeOnce := operations(b, c, v)
	b.Run(name+"/encode", repeat(encodeOnce))
	b.Run(name+"/decode", repeat(decodeOnce))
}

func BenchmarkJSON(b *testing.B) {
	measure(b, "codec", codec.JSON[logLine](), sampleLogLine)
	measure(b, "plain", plain[logLine]{
		func(v any) ([]byte, error) { return json.Marshal(v) },
		func(data []byte, v any) error { return json.Unmarshal(data, v) },
	}, sampleLogLine)
}

func compareCBOR[T any](b *testing.B, name string, v T) {
	measure(b, name+"/codec", codec.CBOR[T](), v)
	measure(b, name+"/plain", plain[T]{cbor.Marshal, cbor.Unmarshal}, v)
}

func BenchmarkCBOR(b *testing.B) {
	compareCBOR(b, "int64", int64(1234567))
	compareCBOR(b, "struct", total{1234567, 8.5})
	compareCBOR(b, "timed", timedTotal{1234567, noon}) // the baseline keeps whole seconds only
}

func BenchmarkConstructAndCheck(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if checkCBOR[tagged]() != nil || checkJSON[logLine]() != nil {
			b.Fatal("a check failed")
		}
	}
}
