package workload

import (
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
)

// runGenerated runs a pipeline on generated records. The source gives only their indexes and a codec
// makes them, so that this happens on all cores, as it does in the peers and the floors.
func runGenerated[T any](j Job, generator codec.Codec[T], build func(*weir.Pipeline, *weir.Source[T])) (Digest, error) {
	source := weir.NewSource("events", generator)
	return j.run(func(p *weir.Pipeline) { build(p, source) },
		app.Config{Sources: map[string]connect.Source{source.Name(): indexes(j.Records)}})
}

// decodeOnly is the half of a codec that a source never uses.
type decodeOnly[T any] struct{}

func (decodeOnly[T]) Encode([]byte, *T) ([]byte, error) {
	return nil, errors.New("a generated record cannot be turned back into its index")
}

func indexIn(record []byte) int { return int(binary.LittleEndian.Uint64(record)) }

// indexes is a source of one partition, whose records are the numbers below it.
type indexes int

func (n indexes) Partitions(context.Context) ([]connect.Partition, error) {
	return []connect.Partition{{Name: "events", Size: int64(n)}}, nil
}

func (n indexes) Open(_ context.Context, _ string, position []byte, _ bool) (connect.Reader, error) {
	next, _ := binary.Uvarint(position)
	return &indexReader{next: int(next), end: int(n)}, nil
}

type indexReader struct{ next, end int }

func (r *indexReader) Read(_ context.Context, batch *connect.Batch, limit int) error {
	data, items, end := batch.Data, batch.Items, min(r.next+limit, r.end)
	for i := r.next; i < end; i++ {
		data = binary.LittleEndian.AppendUint64(data, uint64(i))
		items = append(items, connect.Item{Start: uint32(len(data) - 8), End: uint32(len(data)), Offset: int64(i)})
	}
	batch.Data, batch.Items, r.next = data, items, end
	if batch.Progress = int64(r.next); r.next == r.end {
		return io.EOF
	}
	return nil
}

func (r *indexReader) Position() []byte { return binary.AppendUvarint(nil, uint64(r.next)) }
func (*indexReader) Close() error       { return nil }
