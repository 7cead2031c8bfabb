package workload

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"strconv"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
)

// runGenerated runs a pipeline on generated records. The source gives only their indexes and a codec
// makes them, so that this happens on all cores, as it does in the peers and the floors.
func runGenerated[T any](j Job, generator codec.Codec[T], build func(*weir.Pipeline, *weir.Source[T])) (Digest, error) {
	source, input := weir.NewSource("events", generator), indexes{j.Records, 1}
	if j.Kind == Q1 { // it has no shuffle, and a function sees each partition in order, on one core
		input.partitions = cores()
	}
	return j.run(func(p *weir.Pipeline) { build(p, source) },
		app.Config{Sources: map[string]connect.Source{source.Name(): input}})
}

// decodeOnly is the half of a codec that a source never uses.
type decodeOnly[T any] struct{}

func (decodeOnly[T]) Encode([]byte, *T) ([]byte, error) {
	return nil, errors.New("a generated record cannot be turned back into its index")
}

func indexIn(record []byte) int { return int(binary.LittleEndian.Uint64(record)) }

// indexes is a source whose records are the numbers below count, dealt in turn to its partitions.
type indexes struct{ count, partitions int }

func (n indexes) Partitions(context.Context) (all []connect.Partition, _ error) {
	for i := range n.partitions {
		all = append(all, connect.Partition{Name: strconv.Itoa(i), Size: int64(n.count), Start: binary.AppendUvarint(nil, uint64(i))})
	}
	return all, nil
}

func (n indexes) Open(_ context.Context, _ string, position []byte, _ bool) (connect.Reader, error) {
	next, _ := binary.Uvarint(position)
	return &indexReader{indexes: n, next: int(next)}, nil
}

type indexReader struct {
	indexes
	next int
}

func (r *indexReader) Read(_ context.Context, batch *connect.Batch, limit int) error {
	data, items, i := batch.Data, batch.Items, r.next
	for step, end := r.partitions, min(i+limit*r.partitions, r.count); i < end; i += step {
		data = binary.LittleEndian.AppendUint64(data, uint64(i))
		items = append(items, connect.Item{Start: uint32(len(data) - 8), End: uint32(len(data)), Offset: int64(i)})
	}
	batch.Data, batch.Items, r.next = data, items, i
	if batch.Progress = int64(min(i, r.count)); i >= r.count {
		return io.EOF
	}
	return nil
}

func (r *indexReader) Position() []byte { return binary.AppendUvarint(nil, uint64(r.next)) }
func (*indexReader) Close() error       { return nil }
