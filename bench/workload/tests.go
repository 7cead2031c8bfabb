package workload

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

var (
	eventJSON   = codec.JSON[Event]()
	eventSource = weir.NewSource("input", eventJSON)
)

func countEvents(p *weir.Pipeline) {
	countByKey(weir.KeyBy(weir.Read(p, eventSource), Event.key)).To(countSink)
}

// testCase returns the input of a test, and the output that it expects.
func (j Job) testCase() (input []Event, want []Count) {
	events, counts := j.Events(), map[string]*int64{}
	for i := range j.Records {
		event := events.At(i)
		input, want = append(input, event), append(want, Count{event.Key, increment(counts, event.Key)})
	}
	return input, want
}

// tests is workloads H and I: a whole unit test of a keyed counter, again and again. The floor is an
// encode and a decode of each record at the source, the shuffle, the state and the sink.
func tests(j Job) Sides {
	input, want := j.testCase()
	// This stands for each test's output, since a test fails on any other.
	var output Digest
	states := make([]int64, len(want))
	for i, count := range want {
		output.add(count.checksum())
		states[i] = count.Count
	}
	eventCBOR, stateCBOR, countJSON := codec.CBOR[Event](), codec.CBOR[int64](), codec.JSON[Count]()
	return Sides{
		Weir: func() (Digest, error) {
			return output, repeatTest(j.Repeats, func(t testing.TB) {
				r := weirtest.Start(t, countEvents)
				weirtest.Send(r, eventSource, input...)
				weirtest.Output(r, countSink).InOrder(want...)
			})
		},
		Floor: func() (_ Digest, err error) {
			for i := 0; i < j.Repeats && err == nil; i++ {
				err = errors.Join(
					roundTrips(eventJSON, input), roundTrips(eventCBOR, input), roundTrips(stateCBOR, states), roundTrips(countJSON, want))
			}
			return output, err
		},
	}
}

// roundTrips reuses its buffer and its value, so that it costs only what the codec does.
func roundTrips[T any](c codec.Codec[T], values []T) (err error) {
	var data []byte
	var back, zero T
	for i := 0; i < len(values) && err == nil; i++ {
		if data, err = c.Encode(data[:0], &values[i]); err == nil {
			back = zero
			err = c.Decode(data, &back)
		}
	}
	return err
}

// simulations is workload J. A simulation takes one core, so there is one for each, as parallel tests
// would have it. Its output is the number of runs, each of which has passed the simulator's checks.
func simulations(j Job) Sides {
	input, _ := j.testCase()
	return Sides{Weir: func() (Digest, error) {
		var output sharedDigest
		var all sync.WaitGroup
		errs := make([]error, min(cores(), j.Repeats))
		for core := range errs {
			all.Go(func() {
				errs[core] = repeatTest(1, func(t testing.TB) {
					seeds := weirtest.Seeds((j.Repeats + core) / len(errs))
					report := weirtest.Simulate(t, countEvents, weirtest.Input(eventSource, input...), seeds)
					output.merge(Digest{Count: int64(report.Runs)})
				})
			})
		}
		all.Wait()
		return output.total, errors.Join(errs...)
	}}
}

// repeatTest runs a test so many times, or until it fails, outside go test.
func repeatTest(times int, test func(testing.TB)) error {
	var t looseTest
	var done sync.WaitGroup
	done.Go(func() { // which Fatalf may end
		defer t.cleanUp()
		for i := 0; i < times && t.failure == nil; i++ {
			test(&t)
			t.cleanUp()
		}
	})
	done.Wait()
	return t.failure
}

// A looseTest has those methods of a test that the test kit calls.
type looseTest struct {
	testing.TB
	cleanups []func()
	failure  error
}

func (*looseTest) Helper()             {}
func (*looseTest) Name() string        { return "workload" }
func (*looseTest) Logf(string, ...any) {}
func (t *looseTest) Cleanup(f func())  { t.cleanups = append(t.cleanups, f) }
func (t *looseTest) FailNow()          { t.Fatalf("the test has failed") }

func (t *looseTest) Errorf(format string, args ...any) {
	t.failure = errors.Join(t.failure, fmt.Errorf(format, args...))
}

func (t *looseTest) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}

func (t *looseTest) cleanUp() {
	cleanups := t.cleanups
	t.cleanups = nil
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}
