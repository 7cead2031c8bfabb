// Package workload holds the jobs by which Weir's speed is judged. Each exists twice: as a pipeline
// that uses the public API with default settings and durable state, and as a Go loop written by
// hand, with no checkpoints, which is the floor that any engine adds to.
package workload

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
)

// A Workload is one job at one size.
type Workload struct {
	Name    string
	Records int
	// Weir and Loop run the job in an empty folder. They return what gives a checksum of its output,
	// which need not be timed.
	Weir, Loop func(dir string) (Check, error)
}

// A Check returns a checksum that depends on every output record, but not on their order.
type Check func() (uint64, error)

func known(sum uint64) Check { return func() (uint64, error) { return sum, nil } }

// An Event is a generated record.
type Event struct {
	Key    string
	Micros int64
}

// Events is a seeded sequence of events, in time order.
type Events struct {
	Count int
	Seed  uint64
	// Skewed gives one key half the events.
	Skewed bool
	keys   int
	// letters is random text, and key i is the letters from index i on. So making a key costs
	// neither an allocation nor a look-up in a table larger than the state that is being measured.
	letters string
}

const keyLetters = 12

// NewEvents returns a sequence of events over so many keys.
func NewEvents(count, keys int, seed uint64) *Events {
	letters := make([]byte, keys+keyLetters)
	for i := range letters {
		letters[i] = 'a' + byte(scramble(^uint64(i)-seed<<40)%26)
	}
	return &Events{Count: count, Seed: seed, keys: keys, letters: string(letters)}
}

// Events are 10 µs apart, so that a window of 10 s holds a million.
const (
	startMicros = 1_600_000_000_000_000
	stepMicros  = 10
)

func scramble(x uint64) uint64 {
	x = (x ^ x>>31) * 0x9FB21C651E98DF25
	x = (x ^ x>>29) * 0xD6E8FEB86659FD93
	return x ^ x>>32
}

// At returns the event with an index.
func (e *Events) At(i int) Event {
	random := scramble(uint64(i) + e.Seed<<40)
	key := (random >> 32) * uint64(e.keys) >> 32
	if e.Skewed && random&1 == 0 {
		key = 0
	}
	return Event{e.letters[key : key+keyLetters], startMicros + int64(i)*stepMicros}
}

func (e Event) key() string     { return e.Key }
func (e Event) time() time.Time { return time.UnixMicro(e.Micros) }

// checksum is one output's share of a checksum.
func checksum(key string, numbers ...int64) uint64 {
	sum := uint64(key[0])<<8 | uint64(key[len(key)-1])
	for _, n := range numbers {
		sum = scramble(sum + uint64(n)<<16)
	}
	return sum
}

// As a source, Events has one partition, whose records are the events' indexes. As a codec, it
// makes each event from its index, so that generating costs Weir what it costs the loop.

// Partitions implements [connect.Source].
func (e *Events) Partitions(context.Context) ([]connect.Partition, error) {
	return []connect.Partition{{Name: "events", Size: int64(e.Count)}}, nil
}

// Open implements [connect.Source].
func (e *Events) Open(_ context.Context, _ string, position []byte, _ bool) (connect.Reader, error) {
	next, _ := binary.Uvarint(position)
	return &indexReader{next: int(next), end: e.Count}, nil
}

// Decode implements the codec.
func (e *Events) Decode(data []byte, event *Event) error {
	*event = e.At(int(binary.LittleEndian.Uint64(data)))
	return nil
}

// Encode implements the codec.
func (*Events) Encode(dst []byte, event *Event) ([]byte, error) {
	return binary.LittleEndian.AppendUint64(dst, uint64((event.Micros-startMicros)/stepMicros)), nil
}

type indexReader struct{ next, end int }

func (r *indexReader) Read(_ context.Context, batch *connect.Batch, limit int) error {
	var index [8]byte
	for end := min(r.next+limit, r.end); r.next < end; r.next++ {
		binary.LittleEndian.PutUint64(index[:], uint64(r.next))
		batch.AddValue(int64(r.next), index[:])
	}
	if batch.Progress = int64(r.next); r.next == r.end {
		return io.EOF
	}
	return nil
}

func (r *indexReader) Position() []byte { return binary.AppendUvarint(nil, uint64(r.next)) }
func (*indexReader) Close() error       { return nil }

// A summer adds up the checksums of a pipeline's output, in a counter.
type summer[T any] struct {
	of  func(T) uint64
	sum uint64
}

func (s *summer[T]) Process(_ *weir.Context[weir.NoKey, weir.None], record T) error {
	s.sum += s.of(record)
	return nil
}

func (s *summer[T]) FinishBundle(c *weir.TaskContext[weir.None]) error {
	c.Count("sum", int64(s.sum))
	s.sum = 0
	return nil
}

func sumUp[T any](in weir.Stream[T], of func(T) uint64) {
	weir.Process("check", in, func() *summer[T] { return &summer[T]{of: of} })
}

// run runs a pipeline to its end, and returns what its summer counted.
func run(dir string, build func(*weir.Pipeline), config app.Config) (uint64, error) {
	config.State = filepath.Join(dir, "state")
	job, err := app.Start(context.Background(), "workload", build, config)
	if err != nil {
		return 0, err
	}
	if err := job.Wait(); err != nil {
		return 0, err
	}
	counts := job.Status().Total
	if len(counts.DeadLetters) > 0 {
		return 0, fmt.Errorf("there were dead letters: %v", counts.DeadLetters)
	}
	return uint64(counts.Counters["check.sum"]), nil
}

func cores() int { return runtime.GOMAXPROCS(0) }
