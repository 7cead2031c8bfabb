package task

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/span"
)

// An Output is what a task has framed for one sink.
type Output struct {
	Sink    string
	Payload []byte
	Records int64

	task *Task
	sink connect.Sink
	tap  Tap
	// largest is the size of the largest payload so far.
	largest int
}

// A Tap is a test's sink. It frames records itself, and learns more of them than a connector does.
type Tap interface {
	// Tap is given a pointer to the value that the record decodes to, which it may keep.
	Tap(payload []byte, from *Task, by *Node, r *connect.Record, meta *Meta, decoded any) []byte
	// AllowsLoss says that the value need not be the one that was encoded.
	AllowsLoss() bool
}

func (t *Task) output(sink string) *Output {
	for _, o := range t.outputs {
		if o.Sink == sink {
			return o
		}
	}
	o := &Output{Sink: sink, task: t, sink: t.Env.Sinks[sink]}
	o.tap, _ = o.sink.(Tap)
	t.outputs = append(t.outputs, o)
	return o
}

func (o *Output) add(r *connect.Record, meta *Meta, decoded any) (err error) {
	var payload []byte
	if o.tap != nil {
		payload = o.tap.Tap(o.Payload, o.task, o.task.at.node(), r, meta, decoded)
	} else {
		payload, err = o.sink.Frame(o.Payload, r)
	}
	if err == nil {
		o.Payload = payload
		o.Records++
	}
	return err
}

// Written hands over what was framed since the last call. The payloads are the caller's to keep.
func (t *Task) Written(collect func(Output)) {
	for _, o := range t.outputs {
		if o.Records == 0 {
			continue
		}
		n := len(o.Payload)
		collect(Output{Sink: o.Sink, Payload: o.Payload[:n:n], Records: o.Records})
		o.Payload, o.Records, o.largest = o.Payload[n:], 0, max(n, o.largest-o.largest/8)
	}
}

// reserve starts a block for the next few payloads, so that framing seldom has to move one.
func (o *Output) reserve() {
	if len(o.Payload) == 0 && cap(o.Payload) < o.largest {
		o.Payload = make([]byte, 0, min(8*o.largest, o.largest+2<<20))
	}
}

// A SinkFormat says how a sink's values become records.
type SinkFormat[T any] struct {
	Codec codec.Codec[T]
	// Key, unless nil, gives each record's key.
	Key func(T) string
	// Partition, unless nil, chooses each record's partition.
	Partition func(value T, partitions int) int
	// Time and Headers, unless nil, replace those of the envelope.
	Time    func(T) time.Time
	Headers func(value T, inherited []connect.Header) []connect.Header
	// IsTombstone, unless nil, picks the values that delete their keys.
	IsTombstone func(T) bool
}

// OpenSink writes a port's records to the sink that the node is named after.
func OpenSink[T any](t *Task, in *Port, format SinkFormat[T]) {
	at := t.Here()
	s := &sink[T]{task: t, at: at, out: t.output(at.Node.Name), format: format, partitions: 1}
	if partitioned, ok := s.out.sink.(connect.Partitioned); ok {
		s.partitions = partitioned.Partitions()
	}
	_, dropsHeaders := s.out.sink.(interface{ DropsHeaders() })
	s.hasHeaders = !dropsHeaders
	if encoding, ok := s.out.sink.(connect.Encoding); ok {
		s.format.Codec = sinksOwn[T]{format.Codec, encoding}
	}
	WireOf[Batch[T]](t, in).Connect(at, s.receive)
}

type sinksOwn[T any] struct {
	codec.Codec[T]
	sink connect.Encoding
}

func (c sinksOwn[T]) Encode(dst []byte, value *T) ([]byte, error) { return c.sink.Encode(dst, value) }

type sink[T any] struct {
	task       *Task
	at         *Place
	out        *Output
	format     SinkFormat[T]
	partitions int
	record     connect.Record
	// hasHeaders is false where the trace need not be written, as the sink would drop it.
	hasHeaders bool
	// spare has a place for each value of the batch in hand that a tap will keep.
	spare []T
}

func (s *sink[T]) receive(b *Batch[T]) error {
	if s.out.sink == connect.Discard {
		s.out.Records += int64(len(b.Values))
		return nil
	}
	if s.out.reserve(); s.out.tap != nil {
		s.spare = make([]T, len(b.Values))
	}
	for i := range b.Values {
		s.at.Meta = &b.Metas[i]
		err := s.write(&b.Values[i], s.at.Meta)
		if err != nil && !IsRetryable(err) && !has[fatal](err) {
			err = s.task.Reject(s.at.Node, s.at.Meta, reasonFor(err, deadletter.Unencodable), err, &b.Values[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sink[T]) write(value *T, meta *Meta) (err error) {
	r := &s.record
	if r.Value, err = s.format.Codec.Encode(r.Value[:0], value); err != nil {
		return err
	}
	if err := checkSize("record", len(r.Value), connect.MaxRecordBytes); err != nil {
		return err
	}
	r.Time, r.Headers, r.Partition = instant.Time(meta.Time), meta.Headers(), connect.AnyPartition
	if s.format.Time != nil {
		r.Time = s.format.Time(*value)
	}
	if s.format.Headers != nil {
		r.Headers = s.format.Headers(*value, slices.Clip(r.Headers))
	}
	if s.task.Env.Tracer != nil {
		s.trace(r, meta)
	}
	r.Tombstone = s.format.IsTombstone != nil && s.format.IsTombstone(*value)
	if s.format.Key != nil {
		if r.Key = append(r.Key[:0], s.format.Key(*value)...); r.Key == nil {
			r.Key = []byte{}
		}
	}
	if s.format.Partition != nil {
		if r.Partition = s.format.Partition(*value, s.partitions); r.Partition < 0 || r.Partition >= s.partitions {
			return fmt.Errorf("the partitioner chose partition %d of %d", r.Partition, s.partitions)
		}
	}
	var decoded *T
	if s.out.tap != nil {
		decoded, s.spare = &s.spare[0], s.spare[1:]
		check := deep.Outside
		if s.out.tap.AllowsLoss() {
			check = deep.Anything
		}
		if err := DecodeBack(s.format.Codec, r.Value, value, decoded, check); err != nil {
			return err
		}
	}
	return s.out.add(r, meta, decoded)
}

func (s *sink[T]) trace(r *connect.Record, meta *Meta) {
	if meta.IsSampled() {
		meta = new(*meta)
		s.task.Begin(meta, s.at.Node, "write").Kind = span.Producer
	}
	if env := s.task.Env; s.hasHeaders {
		r.Headers = env.Tracer.Inject(env.TraceOf(meta), r.Headers)
	}
}

func checkSize(what string, size, limit int) error {
	if size > limit {
		return fmt.Errorf("the %s is %w: %d bytes, and the limit is %d", what, connect.ErrTooLarge, size, limit)
	}
	return nil
}

// DecodeBack decodes what a value was encoded to, and fails for good unless it is the same value.
func DecodeBack[T any](c codec.Codec[T], data []byte, sent, back *T, optOut deep.OptOut) error {
	err := c.Decode(data, back)
	if IsRetryable(err) {
		return err
	}
	if err != nil {
		return Fatal(fmt.Errorf("%T does not survive its codec, which cannot decode what it encoded: %w", *sent, err))
	}
	if deep.Identical(sent, back) {
		return nil
	}
	if err := optOut.Survived(sent, back); err != nil {
		return Fatal(err)
	}
	return nil
}
