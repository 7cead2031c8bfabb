package yson_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
)

// A logLine is about 150 bytes of JSON or text YSON.
type logLine struct {
	Time    time.Time `json:"time"`
	Level   string    `json:"level"`
	Service string    `json:"service"`
	User    int64     `json:"user"`
	Millis  float64   `json:"ms"`
	Message string    `json:"msg"`
}

var sampleLogLine = logLine{noon, "info", "checkout", 8812734, 12.75, "payment accepted for order 123456 today"}

// encoding and decoding return operations that reuse their memory, as the engine does.
func encoding[T any](tb testing.TB, c codec.Codec[T], v T) func() {
	buffer := make([]byte, 0, 1024)
	return func() {
		if _, err := c.Encode(buffer, &v); err != nil {
			tb.Fatal(err)
		}
	}
}

func decoding[T any](tb testing.TB, c codec.Codec[T], data []byte) func() {
	var v, zero T
	return func() {
		v = zero
		if err := c.Decode(data, &v); err != nil {
			tb.Fatal(err)
		}
	}
}

func repeat(operation func()) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			operation()
		}
	}
}

func BenchmarkLogLine(b *testing.B) {
	measure := func(name string, c codec.Codec[logLine]) {
		b.Run(name+"/encode", repeat(encoding(b, c, sampleLogLine)))
		b.Run(name+"/decode", repeat(decoding(b, c, encode(b, c, sampleLogLine))))
	}
	measure("text", yson.Text[logLine]())
	measure("binary", yson.Binary[logLine]())
	measure("json", codec.JSON[logLine]())
}

func BenchmarkSplit(b *testing.B) {
	for _, c := range bothForms[logLine]() {
		item := append(encode(b, c, sampleLogLine), ";\n"...)
		b.Run(c.(codec.Named).Name(), repeat(func() {
			if _, record, _ := yson.Split(item, false); record == nil {
				b.Fatal("no record")
			}
		}))
	}
}
