package codecs

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/protobuf"
	"github.com/weirstream/weir/internal/formats"
)

type order struct {
	ID       int64     `json:"id"`
	Time     time.Time `json:"time"`
	Customer string    `json:"customer"`
	Product  string    `json:"product"`
	Quantity int64     `json:"quantity"`
	Price    float64   `json:"price"`
	Paid     bool      `json:"paid"`
}

var sample = order{48151623, time.Date(2024, 3, 1, 9, 40, 0, 0, time.UTC), "customer-271828", "Oiled walnut desk, 2.4m", 3, 249.95, true}

const sampleJSONBytes = 150

// BenchmarkCodecs gives text and bytes the record's JSON, and protobuf a message with its fields.
func BenchmarkCodecs(b *testing.B) {
	line, err := codec.JSON[order]().Encode(nil, &sample)
	if err != nil || len(line) != sampleJSONBytes {
		b.Fatalf("the record has %d bytes as JSON, and the error is %v", len(line), err)
	}
	for _, name := range []string{"json", "cbor", "csv", "tsv", "yson", "yson-binary"} {
		measure(b, name, named[order](b, name), sample)
	}
	message := messageOf(sample)
	measure(b, "protobuf", protobuf.Codec[*OrderMessage](), message)
	measure(b, "protobuf-by-spec", named[*OrderMessage](b, "protobuf"), message)
	measure(b, "text", codec.Text(), string(line))
	measure(b, "bytes", codec.Bytes(), line)
}

func messageOf(o order) *OrderMessage {
	return &OrderMessage{
		Id: o.ID, TimeUnixNanos: o.Time.UnixNano(), Customer: o.Customer, Product: o.Product, Quantity: o.Quantity, Price: o.Price, Paid: o.Paid,
	}
}

func named[T any](b *testing.B, name string) codec.Codec[T] {
	c, err := formats.Named[T](name)
	if err != nil {
		b.Fatal(err)
	}
	return c
}

func measure[T any](b *testing.B, name string, c codec.Codec[T], value T) {
	encoded, err := c.Encode(nil, &value)
	if err != nil {
		b.Fatal(err)
	}
	b.Run(name+"/encode", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if encoded, err = c.Encode(encoded[:0], &value); err != nil {
				b.Fatal(err)
			}
		}
		b.ReportMetric(float64(len(encoded)), "bytes/record")
	})
	b.Run(name+"/decode", func(b *testing.B) {
		b.ReportAllocs()
		var zero, decoded T
		for b.Loop() {
			decoded = zero
			if err := c.Decode(encoded, &decoded); err != nil {
				b.Fatal(err)
			}
		}
		if diff := cmp.Diff(value, decoded, cmp.Comparer(proto.Equal)); diff != "" {
			b.Fatalf("the record did not survive (-sent +back):\n%s", diff)
		}
	})
}
