package weir

import (
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Pipeline is the graph that a build function adds to.
type Pipeline plan.Pipeline

// A Source is a named input with records of type T. A run binds it to files or another connector.
type Source[T any] plan.SourceHandle[T]

// NewSource declares a source.
func NewSource[T any](name string, c codec.Codec[T]) *Source[T] {
	return (*Source[T])(plan.NewSourceHandle(name, task.SourceFormat[T]{Codec: c}))
}

// Name returns the source's name.
func (s *Source[T]) Name() string { return (*plan.SourceHandle[T])(s).Name() }

// WithKey returns a source like s that lets each value take in its record's key, which is empty if
// the record has none.
func (s *Source[T]) WithKey(set func(value *T, key string)) *Source[T] {
	format := (*plan.SourceHandle[T])(s).Format()
	format.SetKey = set
	return (*Source[T])(plan.NewSourceHandle(s.Name(), format))
}

// WithTombstones returns a source like s that makes a value for each record that has none, and so
// deletes its key. Without it, such a record is a dead letter.
func (s *Source[T]) WithTombstones(value func(key string) T) *Source[T] {
	format := (*plan.SourceHandle[T])(s).Format()
	format.Tombstone = value
	return (*Source[T])(plan.NewSourceHandle(s.Name(), format))
}

// Read returns the stream of a source's records. It takes a [Timing] if they have event time.
func Read[T any](p *Pipeline, source *Source[T], timing ...Timing[T]) Stream[T] {
	return read(task.Calling(), p, source, timing)
}

func read[T any](site task.Caller, p *Pipeline, source *Source[T], timing []Timing[T]) Stream[T] {
	built := (*plan.Pipeline)(p).Plan()
	var t Timing[T]
	if len(timing) > 0 {
		if t = timing[0]; t.eventTime == nil || len(timing) > 1 {
			built.Problem(site, "source %q takes one timing, from weir.EventTime with a function or from weir.RecordTime", source.Name())
		}
	}
	return Stream[T](plan.Read(built, site, source, (*plan.SourceHandle[T])(source), t.eventTime, t.maxDelay))
}

// A Timing says where a source's records get their event time.
//
// Time is read before anything else happens to a record, so one that is later filtered out still
// moves the watermark. A record whose time is zero, or outside the years 1700 to 2249, is a dead
// letter and moves nothing.
type Timing[T any] struct {
	eventTime task.EventTime[T]
	maxDelay  *time.Duration
}

// EventTime takes each record's event time from its value.
func EventTime[T any](of func(T) time.Time) Timing[T] {
	if of == nil {
		return Timing[T]{}
	}
	return Timing[T]{eventTime: func(value *T, _ time.Time) time.Time { return of(*value) }}
}

// RecordTime takes each record's event time from its connector. Lines of a file have none.
func RecordTime[T any]() Timing[T] {
	return Timing[T]{eventTime: func(_ *T, connectors time.Time) time.Time { return connectors }}
}

// MaxDelay sets the default of the source's max_delay: how far each partition's watermark trails
// the newest event time that it has shown. Without one, time stands still until the source ends.
func (t Timing[T]) MaxDelay(d time.Duration) Timing[T] {
	t.maxDelay = &d
	return t
}

// A Sink is a named output with records of type T. A run binds it to a file or another connector.
type Sink[T any] plan.SinkHandle[T]

// NewSink declares a sink.
func NewSink[T any](name string, c codec.Codec[T]) *Sink[T] {
	return (*Sink[T])(plan.NewSinkHandle(name, task.SinkFormat[T]{Codec: c}))
}

// Name returns the sink's name.
func (s *Sink[T]) Name() string { return (*plan.SinkHandle[T])(s).Name() }

func (s *Sink[T]) with(change func(*task.SinkFormat[T])) *Sink[T] {
	format := (*plan.SinkHandle[T])(s).Format()
	change(&format)
	return (*Sink[T])(plan.NewSinkHandle(s.Name(), format))
}

// WithKey returns a sink like s whose records have keys. A partitioned connector keeps the records
// of one key in one partition.
func (s *Sink[T]) WithKey(key func(T) string) *Sink[T] {
	return s.with(func(f *task.SinkFormat[T]) { f.Key = key })
}

// WithPartitioner returns a sink like s that chooses each record's partition, counted from 0.
func (s *Sink[T]) WithPartitioner(choose func(value T, partitions int) int) *Sink[T] {
	return s.with(func(f *task.SinkFormat[T]) { f.Partition = choose })
}

// WithTime returns a sink like s whose records have this time, in place of their event time.
func (s *Sink[T]) WithTime(of func(T) time.Time) *Sink[T] {
	return s.with(func(f *task.SinkFormat[T]) { f.Time = of })
}

// WithHeaders returns a sink like s whose records have the headers that change returns. It is given
// those of the source record, which are the default, and may append to them but not alter them.
func (s *Sink[T]) WithHeaders(change func(value T, inherited []connect.Header) []connect.Header) *Sink[T] {
	return s.with(func(f *task.SinkFormat[T]) { f.Headers = change })
}

// WithTombstones returns a sink like s on which some values delete their keys, so it needs
// [Sink.WithKey] too. A topic gets a record with no value. A file, which has no such thing, gets the value.
func (s *Sink[T]) WithTombstones(isDelete func(T) bool) *Sink[T] {
	return s.with(func(f *task.SinkFormat[T]) { f.IsTombstone = isDelete })
}
