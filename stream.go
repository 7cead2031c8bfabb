package weir

import (
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Stream is records of type T. Any number of steps and sinks can take one, and each gets all
// its records.
//
// Records that come from one source partition, take one path and share a key at every step stay
// in order. No other order is promised.
type Stream[T any] plan.Stream[T]

// A KeyedStream is a stream whose records have keys. A step that takes one sees all the records of
// a key in one task, and can keep state and set timers for that key.
type KeyedStream[K, T any] plan.Keyed[K, T]

// NoKey is the key type of a [Stream].
type NoKey = plan.NoKey

// Records is a [Stream] or a [KeyedStream], where keys do not matter.
type Records[T any] interface {
	records() plan.Stream[T]
	// base is records for one who can deal with a stream that is to be sorted.
	base() plan.Stream[T]
}

// An Input is a [KeyedStream], or a [Stream] with K as [NoKey].
type Input[K, T any] interface {
	Records[T]
	keyed() (stream plan.Keyed[K, T], hasKeys bool)
}

func (s Stream[T]) records() plan.Stream[T]         { return plan.Stream[T](s) }
func (s KeyedStream[K, T]) records() plan.Stream[T] { return plan.Keyed[K, T](s).Unordered() }

func (s Stream[T]) base() plan.Stream[T]         { return plan.Stream[T](s) }
func (s KeyedStream[K, T]) base() plan.Stream[T] { return plan.Keyed[K, T](s).Stream() }

//nolint:unused // it is called through Input
func (Stream[T]) keyed() (plan.Keyed[NoKey, T], bool) { return plan.Keyed[NoKey, T]{}, false }

//nolint:unused // it is called through Input
func (s KeyedStream[K, T]) keyed() (plan.Keyed[K, T], bool) { return plan.Keyed[K, T](s), true }

// Map returns the stream of f of each record. The results keep their records' IDs and times.
func Map[T, U any](in Records[T], f func(T) U) Stream[U] {
	return Stream[U](plan.Apply[U](in.records(), plan.Operation{
		Kind: "Map", Site: task.Calling(), Missing: f == nil,
		Open: func(t *task.Task, in, out *task.Port) { task.OpenMap(t, in, out, f) },
	}))
}

// FlatMap returns the stream of the elements of f of each record.
func FlatMap[T, U any](in Records[T], f func(T) []U) Stream[U] {
	return Stream[U](plan.Apply[U](in.records(), plan.Operation{
		Kind: "FlatMap", Site: task.Calling(), Missing: f == nil, Mints: true,
		Open: func(t *task.Task, in, out *task.Port) { task.OpenFlatMap(t, in, out, f) },
	}))
}

// Filter returns the stream of the records for which keep is true.
func (s Stream[T]) Filter(keep func(T) bool) Stream[T] {
	return Stream[T](filter(task.Calling(), s.records(), keep))
}

// Filter returns the stream of the records for which keep is true.
func (s KeyedStream[K, T]) Filter(keep func(T) bool) KeyedStream[K, T] {
	keyed := plan.Keyed[K, T](s)
	return KeyedStream[K, T](keyed.Over(filter(task.Calling(), keyed.Stream(), keep)))
}

func filter[T any](site task.Caller, s plan.Stream[T], keep func(T) bool) plan.Stream[T] {
	return plan.Apply[T](s, plan.Operation{
		Kind: "Filter", Site: site, Missing: keep == nil,
		Open: func(t *task.Task, in, out *task.Port) { task.OpenFilter(t, in, out, keep) },
	})
}

// Check returns the stream of the records for which check returns nil. The others become dead
// letters, with the error as their reason, unless it is [Retryable].
func (s Stream[T]) Check(check func(T) error) Stream[T] {
	return Stream[T](plan.Apply[T](s.records(), plan.Operation{
		Kind: "Check", Site: task.Calling(), Missing: check == nil,
		Open: func(t *task.Task, in, out *task.Port) { task.OpenCheck(t, in, out, check) },
	}))
}

// Merge returns the stream of all the records of several. Its watermark is the least of theirs.
func Merge[T any](first Records[T], others ...Records[T]) Stream[T] {
	streams := []plan.Stream[T]{first.records()}
	for _, other := range others {
		streams = append(streams, other.records())
	}
	return Stream[T](plan.Merge(task.Calling(), streams))
}

// KeyBy gives each record a key: a string, an integer, a boolean, a byte array or a struct of
// those. A record whose key encodes to more than 64 KiB is a dead letter.
func KeyBy[K comparable, T any](in Records[T], key func(T) K) KeyedStream[K, T] {
	return KeyedStream[K, T](plan.KeyBy(task.Calling(), in.records(), key))
}

// A Partition is the key of all the records that descend from one source partition.
// It has the fields Source and Name, which for a file is its path.
type Partition = task.PartitionKey

// KeyByPartition gives each record its source partition as its key. Before any other step, that
// takes no shuffle. Records that descend from no source record share the zero key.
func KeyByPartition[T any](in Records[T]) KeyedStream[Partition, T] {
	return KeyedStream[Partition, T](plan.ByPartition(task.Calling(), in.records()))
}

// InEventOrder returns the stream for a function that must see each key's records in the order of
// their event times, however they arrive. A function that reads neither the clock nor the watermark
// then has only one possible result.
//
// A record waits in state until the step's watermark is past its time, and is late if its time is
// before its mark. At one time, timers come first, and then records by input, source, partition,
// offset and emit order.
func (s KeyedStream[K, T]) InEventOrder() KeyedStream[K, T] {
	return KeyedStream[K, T](plan.Keyed[K, T](s).InEventOrder())
}

// Late returns the records of an input that came too late for a step, which are otherwise dead
// letters. It takes the step's output and that input, just as they were given to it.
func Late[O, T any](output Records[O], input Records[T]) Stream[T] {
	return Stream[T](plan.Late(task.Calling(), plan.StepBehind(output.base()), input.base()))
}

// WithCodec sets how the records are encoded where they cross a shuffle or wait in state.
// The default is [codec.CBOR].
func (s KeyedStream[K, T]) WithCodec(c codec.Codec[T]) KeyedStream[K, T] {
	return KeyedStream[K, T](plan.Keyed[K, T](s).WithCodec(c))
}

// To writes the stream to a sink. Several streams can write to one.
func (s Stream[T]) To(sink *Sink[T]) {
	s.records().To(task.Calling(), sink, (*plan.SinkHandle[T])(sink))
}

// To writes the stream to a sink. Several streams can write to one.
func (s KeyedStream[K, T]) To(sink *Sink[T]) {
	s.records().To(task.Calling(), sink, (*plan.SinkHandle[T])(sink))
}

// Discard says that the stream's records are meant to go nowhere, which is otherwise a mistake.
func (s Stream[T]) Discard() { s.records().Discard() }

// Discard says that the stream's records are meant to go nowhere, which is otherwise a mistake.
func (s KeyedStream[K, T]) Discard() { s.records().Discard() }
