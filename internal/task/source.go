package task

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/internal/instant"
)

// A Source turns what a connector reads into records, in three phases. [Source.Decode] takes any
// chunks at once, on any cores. [Source.Mark] takes a partition's chunks in order, and does a
// constant amount of work for each. A task then gives each record its mark.
type Source struct {
	Node *Node
	Edge *Edge
	// Hash is the number by which envelopes name it.
	Hash uint32
	// Format is a [*formats.Source] of the records' type.
	Format formats.Input
	// HasTime says that the pipeline reads an event time from each record.
	HasTime bool

	// MaxDelay is nil if event times do not move the watermark.
	MaxDelay         *time.Duration
	MaxAhead         time.Duration
	AllowUndecodable bool

	// Decoded, unless nil, may give a pointer to what a record decodes to, which a test has just checked.
	Decoded func(partition string, offset int64) any

	decode func(env *Env, c *Chunk, at *Place, now int64) error
}

// A Chunk is consecutive records of one source partition.
type Chunk struct {
	// Raw holds them from index From to To. It is not needed once they are decoded.
	Raw       *connect.Batch
	From, To  int
	Partition uint32

	// data points to a batch of the source's type.
	data    any
	letters []heldLetter
	// undecodable holds the indexes of the records that the codec refused.
	undecodable []int
	// newest is the latest event time, and start the partition's watermark before the chunk.
	newest, start int64
}

// A spoiler is a codec's error after which the records that follow cannot be trusted.
type spoiler interface {
	error
	SpoilsTheRest()
}

type heldLetter struct {
	deadletter.Letter
	meta Meta
}

// An EventTime reads the time of a record from its value, or from what its connector said.
type EventTime[T any] func(value *T, connectors time.Time) time.Time

// A SourceFormat says how a source's records become values.
type SourceFormat[T any] struct {
	Codec codec.Codec[T]
	// SetKey, unless nil, gives each value its record's key.
	SetKey func(value *T, key string)
	// Tombstone, unless nil, takes the codec's place for a record that has no value.
	Tombstone func(key string) T
}

// NewSource completes the node at the head of a source's stage. eventTime may be nil.
func NewSource[T any](out *Port, given SourceFormat[T], eventTime EventTime[T]) *Source {
	format := formats.NewSource(given.Codec)
	s := &Source{Node: out.Node, Edge: &Edge{}, Hash: SourceHash(out.Node.Name), Format: format, HasTime: eventTime != nil}
	d := &decoder[T]{SourceFormat: given, source: s, format: format, eventTime: eventTime, batches: poolOf[Batch[T]]()}
	s.decode = d.decode
	out.Node.Open = func(t *Task) (Operator, error) {
		wire := WireOf[Batch[T]](t, out)
		return openInlet(t, s.Edge, 1, func(data any) error { return d.receive(t, wire, data.(*Chunk)) }), nil
	}
	return s
}

// Decode decodes a chunk. Any error is a [*Failure].
func (s *Source) Decode(env *Env, c *Chunk, now int64) (err error) {
	at := &Place{Node: s.Node}
	if env.Watch != nil {
		env.Watch.Store(s.Node)
	}
	defer func() {
		if value := recover(); value != nil {
			err = Recovered(value)
		}
		if err != nil {
			err = env.blame(at, err)
		}
	}()
	return s.decode(env, c, at, now)
}

type decoder[T any] struct {
	SourceFormat[T]
	source    *Source
	format    *formats.Source[T]
	eventTime EventTime[T]
	batches   pool[Batch[T]]
}

func (d *decoder[T]) decode(env *Env, c *Chunk, at *Place, now int64) error {
	values, err := d.format.DecoderFor(c.Raw.Header)
	if err != nil {
		return Fatal(err)
	}
	b := d.batches.get()
	size := c.To - c.From
	b.Values, b.Metas = slices.Grow(b.Values[:0], size)[:size], slices.Grow(b.Metas[:0], size)[:size]
	clear(b.Values)
	c.data, c.newest = b, instant.None
	latest := instant.End
	if d.source.MaxDelay != nil {
		latest = instant.Add(now, d.source.MaxAhead)
	}
	var plain connect.Detail
	var extras []Extra
	details, n, isPlain := c.Raw.Details, 0, len(env.Skip) == 0 && d.source.Decoded == nil && d.SetKey == nil
	for i := c.From; i < c.To; i++ {
		for len(details) > 0 && details[0].Index < i {
			details = details[1:]
		}
		detail, value, meta := &plain, &b.Values[n], &b.Metas[n]
		*meta = Meta{Time: instant.None, Source: d.source.Hash, Partition: c.Partition, Offset: c.Raw.Items[i].Offset}
		if at.Meta = meta; len(details) > 0 && details[0].Index == i {
			detail = &details[0]
			meta.Time, _ = instant.Of(detail.Time)
			if detail.Key != nil || detail.Headers != nil {
				meta.Extra = newExtraIn(&extras, Extra{Key: detail.Key, Headers: detail.Headers})
			}
		}
		reason, data := deadletter.Undecodable, c.Raw.Value(i)
		if isPlain && !detail.Tombstone && detail.Problem == nil && len(data) <= connect.MaxRecordBytes {
			err = values.Decode(data, value)
		} else {
			reason, err = d.unusual(env, values, data, detail, value, meta)
		}
		if err == nil && d.eventTime != nil {
			when, inRange := d.eventTime(value, detail.Time), false
			if meta.Time, inRange = instant.Of(when); !inRange || meta.Time > latest {
				reason, err = deadletter.BadTime, d.source.badTime(when, inRange)
			}
		}
		if err == nil {
			c.newest = max(c.newest, meta.Time)
			n++
			continue
		}
		if IsRetryable(err) {
			return err
		}
		if has[spoiler](err) {
			return Fatal(err)
		}
		letter := env.letter(meta, reason, err, data)
		letter.Cut = letter.Cut || reason == deadletter.TooLarge
		if c.letters = append(c.letters, heldLetter{letter, *meta}); reason == deadletter.Undecodable {
			c.undecodable = append(c.undecodable, i)
		}
		clear(b.Values[n : n+1])
	}
	b.Values, b.Metas = b.Values[:n], b.Metas[:n]
	return nil
}

var errTombstone = errors.New("the record is a tombstone, which the source takes only if it is made WithTombstones")

// unusual makes the value of a record that may need more than its codec.
func (d *decoder[T]) unusual(
	env *Env, values formats.Decoder[T], data []byte, detail *connect.Detail, value *T, meta *Meta,
) (deadletter.Reason, error) {
	switch {
	case detail.Problem != nil:
		return reasonFor(detail.Problem, deadletter.Undecodable), detail.Problem
	case len(data) > connect.MaxRecordBytes:
		return deadletter.TooLarge, checkSize("record", len(data), connect.MaxRecordBytes)
	case len(env.Skip) > 0 && env.Skip[meta.Digest()]:
		return deadletter.Skipped, errSkipped
	}
	var known *T
	if d.source.Decoded != nil {
		known, _ = d.source.Decoded(env.Origin(meta.Source, meta.Partition).Partition, meta.Offset).(*T)
	}
	switch {
	case detail.Tombstone && d.Tombstone == nil:
		return deadletter.Rejected, errTombstone
	case detail.Tombstone:
		*value = d.Tombstone(string(detail.Key))
	case known != nil:
		*value = *known
	default:
		if err := values.Decode(data, value); err != nil {
			return deadletter.Undecodable, err
		}
	}
	if d.SetKey != nil {
		d.SetKey(value, string(detail.Key))
	}
	return "", nil
}

func (s *Source) badTime(when time.Time, inRange bool) error {
	switch {
	case when.IsZero():
		return errors.New("the record has no event time")
	case !inRange:
		return fmt.Errorf("the event time %s is outside %s", when.Format(time.RFC3339), instant.Range)
	}
	return fmt.Errorf("the event time %s is more than %v past the clock (sources.%s.max_ahead)",
		when.Format(time.RFC3339), s.MaxAhead, s.Node.Name)
}

func (d *decoder[T]) receive(t *Task, wire *Wire[Batch[T]], c *Chunk) error {
	b := c.data.(*Batch[T])
	if t.Env.Tracer != nil {
		for i := range c.letters {
			t.traceRead(&c.letters[i].meta, d.source.Node)
		}
		for i := range b.Metas {
			t.traceRead(&b.Metas[i], d.source.Node)
		}
	}
	for i := range c.letters {
		if err := t.post(&c.letters[i].Letter, &c.letters[i].meta); err != nil {
			return err
		}
	}
	mark := c.start
	for i, metas := 0, b.Metas; i < len(metas); i++ {
		if metas[i].Mark = mark; d.source.MaxDelay != nil && (i == 0 || metas[i].Time > metas[i-1].Time) {
			mark = max(mark, d.source.WatermarkAt(metas[i].Time))
		}
	}
	if len(b.Values) > 0 {
		if err := wire.Push(b); err != nil {
			return err
		}
	}
	b.Reset()
	d.batches.put(b)
	return nil
}

// WatermarkAt returns the watermark that a record with this event time brings.
func (s *Source) WatermarkAt(eventTime int64) int64 {
	if s.MaxDelay == nil {
		return instant.None
	}
	return instant.Add(eventTime, -*s.MaxDelay)
}
