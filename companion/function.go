package companion

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/companion/internal/flowpb"
	"github.com/weirstream/weir/companion/internal/host"
	"github.com/weirstream/weir/internal/task"
)

// The streams of what has none in Weir.
const (
	timerStream = "timer"
	visitStream = "visit"
)

// A function is one task's instance of a Python step. Weir finds hooks by a function's type, so timed
// and visited add those that not every step may have.
type (
	function[K, I, O any] struct {
		*step[K, I, O]
		pool  *host.Pool
		job   *flowpb.Job
		jobID *flowpb.Guid
	}
	timed[K, I, O any]   struct{ *function[K, I, O] }
	visited[K, I, O any] struct{ timed[K, I, O] }
)

func (s *step[K, I, O]) function() *function[K, I, O] { return &function[K, I, O]{step: s} }

// Setup starts Python, so that what is missing shows before the first record.
func (f *function[K, I, O]) Setup(c *weir.SetupContext) (err error) {
	if f.job, f.jobID, err = f.step.job(c); err != nil {
		return task.Fatal(err)
	}
	f.pool = f.python.Get(c).pool
	return f.pool.Check(c.Context(), c.Logger(), f.computation)
}

// A work is some records, timers or visits.
type work[K, O any] struct {
	count int
	// at puts one in hand.
	at func(i int) *weir.Context[K, O]
	// add puts that one in a request, and returns its size.
	add func(i int, to *flowpb.BatchRequest, e envelope) (int, error)
}

// An envelope is what records, timers and visits all have.
type envelope struct {
	id             *string
	key            []byte
	now, eventTime *uint64
}

func (f *function[K, I, O]) ProcessBatch(b *weir.Batch[K, I, O]) error {
	records := reflect.ValueOf(b.Values())
	return f.do(work[K, O]{b.Len(), b.At, func(i int, to *flowpb.BatchRequest, e envelope) (int, error) {
		data, index, err := f.inputs.encode(records.Index(i))
		if err != nil {
			return 0, fmt.Errorf("the record cannot be sent to Python: %w", err)
		}
		to.Messages = append(to.Messages, &flowpb.KeyedMessage{Key: e.key, Message: &flowpb.Message{
			Id: e.id, SystemTime: e.now, EventTime: e.eventTime, Row: data, StreamNumber: f.streams[len(f.outputs)+index].Number,
		}})
		return len(data), nil
	}})
}

func (f timed[K, I, O]) OnTimers(b *weir.Batch[K, weir.Timer, O]) error {
	return f.do(work[K, O]{b.Len(), b.At, func(i int, to *flowpb.BatchRequest, e envelope) (int, error) {
		timer := b.Values()[i]
		to.Timers = append(to.Timers, &flowpb.Timer{
			Id: e.id, Key: e.key, SystemTime: e.now, EventTime: e.eventTime,
			Stream: []byte(cmp.Or(timer.Name, timerStream)), TriggerTime: seconds(timer.At),
		})
		return len(timer.Name), nil
	}})
}

func (f visited[K, I, O]) OnVisit(c *weir.Context[K, O]) error {
	at := func(int) *weir.Context[K, O] { return c }
	return f.do(work[K, O]{1, at, func(_ int, to *flowpb.BatchRequest, e envelope) (int, error) {
		to.Visits = append(to.Visits, &flowpb.Visit{Id: e.id, Key: e.key, SystemTime: e.now, Stream: []byte(visitStream)})
		return 0, nil
	}})
}

// do has Python do some work, in as many calls as its size needs.
func (f *function[K, I, O]) do(w work[K, O]) error {
	for from := 0; from < w.count; {
		to, err := f.exchange(w, from, w.count)
		if isCallError(err) {
			return f.blame(w, from, to, err)
		} else if err != nil {
			return err
		}
		from = to
	}
	return nil
}

func isCallError(err error) bool {
	_, is := errors.AsType[*host.CallError](err)
	return is
}

// blame finds, by halves, the first of a failed call's records that fails alone, and leaves it in hand.
// Smaller epochs would not find it, since one source record can make many.
func (f *function[K, I, O]) blame(w work[K, O], from, to int, together error) error {
	if to-from == 1 {
		w.at(from)
		return together
	}
	for from < to {
		// What succeeds is applied, as later records may fail on the state that it leaves.
		reached, err := f.exchange(w, from, from+max((to-from)/2, 1))
		switch {
		case err == nil:
			from = reached
		case !isCallError(err):
			return err
		case reached-from == 1:
			w.at(from)
			return err
		default:
			to = reached
		}
	}
	return task.Blameless(fmt.Errorf("a batch failed, and none of its records does alone: %w", together))
}

// seconds rounds a time down to Flow's. None, and one before 1970, are 0.
func seconds(t time.Time) *uint64 { return new(uint64(max(t.Unix(), 0))) }

// timeOf converts back. What is too large stays so, and is refused where it is used.
func timeOf(seconds uint64) time.Time { return time.Unix(int64(min(seconds, 1<<48)), 0).UTC() }
