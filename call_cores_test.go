package weir_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

// A folder holds the input, the output and the state of runs on real cores and a real clock.
type folder struct {
	t   *testing.T
	dir string
	// config is what each run starts from.
	config app.Config
}

// newFolder writes events that say their numbers, over so many keys. It checks that no goroutine outlasts the test.
func newFolder(t *testing.T, records, keys int, overrides ...string) *folder {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
	f := &folder{t: t, dir: t.TempDir()}
	var input strings.Builder
	for i := range records {
		fmt.Fprintf(&input, `{"key":"%d","says":"%d"}`+"\n", i%keys, i)
	}
	f.must(os.WriteFile(filepath.Join(f.dir, "in"), []byte(input.String()), 0o600))
	f.config = app.Config{State: filepath.Join(f.dir, "state"), Spec: &spec.Spec{
		Sources: map[string]spec.Source{"events": {From: filepath.Join(f.dir, "in")}},
		Sinks:   map[string]spec.Sink{"lines": {To: filepath.Join(f.dir, "out")}},
		Runtime: spec.Runtime{Tasks: 3, IdleEpoch: time.Millisecond},
	}}
	for _, override := range overrides {
		path, value, _ := strings.Cut(override, "=")
		f.must(f.config.Spec.Set(path, value))
	}
	return f
}

func (f *folder) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *folder) start(build func(*weir.Pipeline), provided ...weir.Provision) *app.Job {
	f.t.Helper()
	f.config.Resources = provided
	job, err := app.Start(f.t.Context(), "test", build, f.config)
	f.must(err)
	f.t.Cleanup(func() { _ = job.Stop() })
	return job
}

func (f *folder) call(build func(*weir.Pipeline), answer serviceFunc) *app.Job {
	f.t.Helper()
	return f.start(build, remote.Provide(answer))
}

func (f *folder) output() []string {
	f.t.Helper()
	text, err := os.ReadFile(filepath.Join(f.dir, "out"))
	f.must(err)
	return strings.Fields(string(text))
}

// await has a limit only so that a broken test ends.
func (f *folder) await(what string, holds func() bool) {
	f.t.Helper()
	for giveUp := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(giveUp) {
			f.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func numbersBelow(n int) []string {
	numbers := make([]string, n)
	for i := range numbers {
		numbers[i] = fmt.Sprint(i)
	}
	return numbers
}

func echo(_ context.Context, e event) (string, error) { return e.Says, nil }

func TestCallsOnRealCoresFillTheirConcurrencyAndNeverPassIt(t *testing.T) {
	const records, keys, concurrency = 3000, 50, 7
	f := newFolder(t, records, keys, "runtime.epoch_records=500")
	var inFlight atomic.Int32
	var failed sync.Map
	full := make(chan struct{})
	noteFull := sync.OnceFunc(func() { close(full) })
	job := f.call(callingByKey(weir.CallSettings{Concurrency: concurrency, Backoff: time.Microsecond}), func(ctx context.Context, e event) (string, error) {
		defer inFlight.Add(-1)
		if n := inFlight.Add(1); n > concurrency {
			t.Errorf("%d calls are in flight", n)
		} else if n == concurrency {
			noteFull()
		}
		<-full
		if _, hasFailed := failed.LoadOrStore(weir.CallID(ctx), true); !hasFailed && strings.HasSuffix(e.Says, "7") {
			return "", errBusy
		}
		runtime.Gosched()
		return e.Key + ":" + e.Says, nil
	})
	f.must(job.Wait())

	got, want := map[string][]string{}, map[string][]string{}
	for _, result := range f.output() {
		key, says, _ := strings.Cut(result, ":")
		got[key] = append(got[key], says)
	}
	for i, says := range numbersBelow(records) {
		want[fmt.Sprint(i%keys)] = append(want[fmt.Sprint(i%keys)], says)
	}
	wantEqual(t, "the results", got, want)
}

func TestCommitsGoOnBesideACallThatHangsAndAStopCancelsIt(t *testing.T) {
	f := newFolder(t, 100, 100)
	job := f.call(callingByKey(weir.CallSettings{Timeout: time.Hour}), func(ctx context.Context, e event) (string, error) {
		if e.Says == "0" {
			<-ctx.Done()
		}
		return e.Says, ctx.Err()
	})
	f.await("the other results are written", func() bool { return job.Status().Run.Written.Sum() == 99 })
	f.must(job.Stop())

	f.must(f.call(callingByKey(), echo).Wait())
	wantEqual(t, "what the next run adds", f.output()[99:], []string{"0"})
}

func TestARunThatCatchesUpWaitsForItsCalls(t *testing.T) {
	f := newFolder(t, 1000, 1)
	f.config.Until = app.UntilCaughtUp
	var calls atomic.Int32
	job := f.call(callingFreely(weir.CallSettings{Backoff: 5 * time.Millisecond}), func(_ context.Context, e event) (string, error) {
		if e.Says == "999" && calls.Add(1) < 5 {
			return "", errBusy
		}
		return e.Says, nil
	})
	f.must(job.Wait())
	wantEqual(t, "the results", f.output(), numbersBelow(1000))
	wantEqual(t, "whether it is complete", job.Status().Complete, false)
}

func TestARealTimeoutCancelsTheCallAndAPanicIsAFailure(t *testing.T) {
	f := newFolder(t, 2, 1)
	why := weir.Fallback(func(_ event, err error) string { return strings.Fields(err.Error())[0] })
	f.must(f.call(callingFreely(weir.CallSettings{Timeout: time.Millisecond, Attempts: 1}, why), func(ctx context.Context, e event) (string, error) {
		if e.Says == "1" {
			panic("a bug")
		}
		<-ctx.Done()
		return "", ctx.Err()
	}).Wait())
	wantEqual(t, "the first words of the errors", f.output(), []string{"the", "panic"})
}

func TestACallThatIgnoresItsContextKeepsItsPlaceAndDelaysAStop(t *testing.T) {
	f := newFolder(t, 3, 3, "runtime.stop_timeout=10ms")
	var calls atomic.Int32
	release := make(chan struct{})
	job := f.call(callingFreely(weir.CallSettings{Concurrency: 1, Timeout: time.Microsecond}), func(_ context.Context, e event) (string, error) {
		calls.Add(1)
		<-release
		return e.Says, nil
	})
	f.await("all is read and committed", func() bool { return calls.Load() > 0 && job.Status().Run.Read.Sum() == 3 })
	wantError(t, job.Stop(), app.ErrStopTimeout.Error())
	wantEqual(t, "the calls", calls.Load(), 1)

	close(release)
	f.config.Resources = []weir.Provision{remote.Provide(serviceFunc(echo))}
	f.await("the state is free", func() bool {
		var err error
		job, err = app.Start(t.Context(), "test", callingFreely(), f.config)
		return err == nil
	})
	f.must(job.Wait())
	wantEqual(t, "the results", f.output(), numbersBelow(3))
}

func TestReadingStopsDuringAnOutage(t *testing.T) {
	const records = 60_000
	f := newFolder(t, records, records)
	var isMended atomic.Bool
	var calls atomic.Int64
	job := f.call(callingFreely(weir.CallSettings{Backoff: time.Millisecond, MaxBackoff: time.Millisecond}), func(_ context.Context, e event) (string, error) {
		if calls.Add(1); !isMended.Load() {
			return "", errBusy
		}
		return e.Says, nil
	})
	f.await("the outage has lasted", func() bool { return calls.Load() > 10_000 && job.Status().Trouble != nil })
	if read := job.Status().Run.Read.Sum(); read > records/3 {
		t.Errorf("%d records were read", read)
	}
	isMended.Store(true)
	f.must(job.Wait())
	wantEqual(t, "the results", strings.Join(f.output(), " "), strings.Join(numbersBelow(records), " "))
	wantEqual(t, "the trouble", job.Status().Trouble, nil)
}

func TestAFailingCallCanBeSkipped(t *testing.T) {
	f := newFolder(t, 3, 1)
	answer := func(_ context.Context, e event) (string, error) {
		if e.Says == "1" {
			return "", errRefused
		}
		return e.Says, nil
	}
	build := callingByKey(weir.CallSettings{Backoff: 5 * time.Millisecond})
	err := f.call(build, answer).Wait()
	wantError(t, err, "in:2: refused")
	f.config.Skip = regexp.MustCompile(`--skip (\S+)`).FindStringSubmatch(fmt.Sprint(err))[1:]

	job := f.call(build, answer)
	f.must(job.Wait())
	wantEqual(t, "the results", f.output(), []string{"0", "2"})
	wantEqual(t, "the dead letters", job.Status().Total.DeadLetters, app.Tally{"skipped": 1})
}

func TestMistakesInACallAreNotRetried(t *testing.T) {
	for want, mistake := range map[string]func(){"was given 2 and returned 1": func() {}, "ended its goroutine": runtime.Goexit} {
		f := newFolder(t, 2, 1)
		var ids []string
		job := f.call(func(p *weir.Pipeline) {
			weir.CallBatch("call", weir.Read(p, events), remote, func(_ service, ctx context.Context, _ []event) ([]string, error) {
				ids = append(ids, weir.CallIDs(ctx)...)
				mistake()
				return []string{"one"}, nil
			}, weir.CallSettings{Batch: 2, BatchWait: time.Hour, OnFailure: weir.KeepTrying}).To(lines)
		}, echo)
		if wantError(t, job.Wait(), `step "call"`, want); len(ids) != 2 || ids[0] == ids[1] {
			t.Errorf("the calls had the IDs %q", ids)
		}
	}
}
