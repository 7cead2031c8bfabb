package weirtest

import (
	"bytes"
	"slices"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/internal/murmur"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Record is a value with what a connector knows of it.
type Record[T any] struct {
	Value T
	// Key is empty if the record has none.
	Key string
	// Time is the connector's time. In a record that was written it is the event time, unless the
	// sink is made WithTime.
	Time    time.Time
	Headers []connect.Header
	// Tombstone says that the record deletes its key. One that is sent has no value, whatever Value holds.
	Tombstone bool
	// Partition is where the record was written, or is to be sent. A record that is sent with a key
	// and partition 0 goes where Kafka would put that key.
	Partition int
	// ID is that of a record that was written in memory. A topic does not keep it.
	ID string
}

// Send sends values, in order, to partition 0 of a source, through the source's codec.
func Send[T any](r *Runner, to *weir.Source[T], values ...T) {
	r.t.Helper()
	SendTo(r, to, 0, values...)
}

// SendTo is [Send] for any partition.
func SendTo[T any](r *Runner, to *weir.Source[T], partition int, values ...T) {
	r.t.Helper()
	queueValues(r, to, partition, values)
	r.settle()
}

// SendRecords sends records with keys, times and headers, and tombstones, to any partitions at once.
func SendRecords[T any](r *Runner, to *weir.Source[T], records ...Record[T]) {
	r.t.Helper()
	queueRecords(r, to, records)
	r.settle()
}

// SendBytes sends records that are already encoded, or not properly, to partition 0.
func SendBytes[T any](r *Runner, to *weir.Source[T], records ...[]byte) {
	r.t.Helper()
	l := r.partition(r.source(to.Name()), 0)
	for _, record := range records {
		l.addValue(bytes.Clone(record))
	}
	r.settle()
}

// Watermark moves the watermark of one source: in the given partitions, or in all if none is given.
func Watermark[T any](r *Runner, of *weir.Source[T], to time.Time, partitions ...int) {
	r.t.Helper()
	r.checkWatermark(to)
	s := r.source(of.Name())
	if len(partitions) == 0 {
		s.addWatermark(to)
	}
	for _, partition := range partitions {
		r.partition(s, partition).addWatermark(to)
	}
	r.settle()
}

// EndSource ends one source, and leaves the others open.
func EndSource[T any](r *Runner, source *weir.Source[T]) {
	r.t.Helper()
	r.source(source.Name()).end()
	r.settle()
}

// source returns a source that is about to be given something.
func (r *Runner) source(name string) *source {
	r.t.Helper()
	if !slices.ContainsFunc(r.pipeline.Sources, func(s *plan.Source) bool { return s.Name == name }) {
		r.t.Fatalf("the pipeline does not read source %q: it reads %q", name, r.pipeline.Names().Sources)
	}
	if r.sources[name].hasEnded && r.pipeline.Spec.Sources[name].Finite {
		r.t.Fatalf("source %q is finite in the spec, so it has ended: give its records with weirtest.Input", name)
	}
	if r.sources[name].hasEnded {
		r.t.Fatalf("source %q has ended, and takes no more", name)
	}
	r.commitSeeds()
	return r.sources[name]
}

func (r *Runner) partition(s *source, partition int) *partitionLog {
	if partition < 0 || partition >= len(s.logs) {
		r.t.Helper()
		r.t.Fatalf("source %q has no partition %d: it has %d, and weirtest.Partitions sets that", s.name, partition, len(s.logs))
	}
	return s.log(partition)
}

// An encoder encodes the values of one call, and checks that they survive.
type encoder[T any] struct {
	source *source
	task.SourceFormat[T]
	buffer []byte
	kept   arena
	// back has a place for what each value decodes to.
	back []T
}

// encode returns the encoding of the value with an index, and perhaps a pointer to what that decodes to.
func (e *encoder[T]) encode(i int, value *T, key string) (encoded []byte, decoded any, err error) {
	if e.buffer, err = e.Codec.Encode(e.buffer[:0], value); err != nil {
		return nil, nil, err
	}
	if encoded = e.kept.copyOf(e.buffer); e.source.isLossy {
		return encoded, nil, nil
	}
	err = task.DecodeBack(e.Codec, encoded, value, &e.back[i], deep.Outside)
	if err != nil && e.SetKey != nil { // what the codec has lost may travel in the key
		if back, isGood := e.valueOf(encoded, key, false); isGood {
			err = deep.Outside.Survived(value, &back)
		}
	}
	return encoded, &e.back[i], err
}

// valueOf returns the value that the pipeline makes of a record, unless that is a dead letter.
func (e *encoder[T]) valueOf(encoded []byte, key string, isTombstone bool) (value T, isGood bool) {
	switch {
	case !isTombstone:
		isGood = formats.Decode(e.Codec, encoded, &value) == nil
	case e.Tombstone != nil:
		value, isGood = e.Tombstone(key), true
	}
	if isGood && e.SetKey != nil {
		e.SetKey(&value, key)
	}
	return value, isGood
}

func newEncoder[T any](r *Runner, to *weir.Source[T], values int) encoder[T] {
	r.t.Helper()
	e := encoder[T]{source: r.source(to.Name()), SourceFormat: (*plan.SourceHandle[T])(to).Format(), back: make([]T, values)}
	for _, s := range r.pipeline.Sources {
		// The test may hold the handle that Build calls WithKey on.
		if read, ok := s.Handle.(*weir.Source[T]); ok && s.Name == to.Name() {
			format := (*plan.SourceHandle[T])(read).Format()
			e.SetKey, e.Tombstone = format.SetKey, format.Tombstone
		}
	}
	if name := r.pipeline.Spec.Sources[to.Name()].Codec; name != "" {
		if format, ok := r.pipeline.SourceFormat(to.Name()).(*formats.Source[T]); ok {
			e.Codec = format.Codec // which has the source's other settings too
		} else {
			e.Codec = chosenCodec(r, e.Codec, name)
		}
	}
	return e
}

// chosenCodec returns the codec that the spec names, for a handle that may be another pipeline's.
func chosenCodec[T any](r *Runner, own codec.Codec[T], name string) codec.Codec[T] {
	chosen, err := formats.Chosen(own, name)
	if err != nil {
		r.t.Helper()
		r.t.Fatalf("%v", err)
	}
	return chosen
}

func queueValues[T any](r *Runner, to *weir.Source[T], partition int, values []T) {
	r.t.Helper()
	e := newEncoder(r, to, len(values))
	l := r.partition(e.source, partition)
	isRead := slices.ContainsFunc(r.pipeline.Sources, func(s *plan.Source) bool { return s.Handle == any(to) })
	l.entries = slices.Grow(l.entries, len(values))
	for i := range values {
		encoded, decoded, err := e.encode(i, &values[i], "")
		if err != nil {
			r.t.Fatalf("source %q, value %d: %v", to.Name(), i+1, err)
		}
		l.addValue(encoded)
		if isRead {
			l.entries[len(l.entries)-1].decoded = decoded
		}
	}
}

func queueRecords[T any](r *Runner, to *weir.Source[T], records []Record[T]) {
	r.t.Helper()
	e := newEncoder(r, to, len(records))
	for i := range records {
		given := &records[i]
		record, partition := connect.Record{Time: given.Time, Headers: slices.Clone(given.Headers), Tombstone: given.Tombstone}, given.Partition
		if !given.Tombstone {
			var err error
			if record.Value, _, err = e.encode(i, &given.Value, given.Key); err != nil {
				r.t.Fatalf("source %q, value %d: %v", to.Name(), i+1, err)
			}
		}
		if given.Key != "" {
			if record.Key = []byte(given.Key); partition == 0 {
				partition = murmur.Partition(record.Key, len(e.source.logs))
			}
		}
		r.partition(e.source, partition).addRecord(record)
	}
}
