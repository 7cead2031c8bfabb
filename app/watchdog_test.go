package app_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/internal/pulse"
)

// A sleeper hangs in one part of its life.
type sleeper struct {
	hangsIn string
	release <-chan struct{}
}

func (s *sleeper) hang(in string) error {
	if s.hangsIn == in {
		<-s.release
	}
	return nil
}

func (s *sleeper) New() *sleeper   { _ = s.hang("New"); return s }
func (s *sleeper) Teardown() error { return s.hang("Teardown") }

func (s *sleeper) Process(c *lineContext, line string) error {
	c.Emit(line)
	return s.hang("Process")
}

func (s *sleeper) build(p *weir.Pipeline) { weir.Process("sleep", weir.Read(p, lines), s.New).To(all) }

func TestHungFunctionIsNamedAndNothingIsLost(t *testing.T) {
	// This one is busy throughout, and is not to be blamed for the others.
	done := make(chan struct{})
	bystander, reached := hanging(func(*lineContext) error { <-done; return nil })
	other := start(t, bystander, newFiles(t, "hang\n").config("all", app.UntilEnd))
	defer func() { close(done); must(t, other.Wait()) }()
	<-reached

	for _, part := range []string{"New", "Process", "Teardown"} {
		f := newFiles(t, "a\nb\n")
		run := func(s *sleeper, timeout time.Duration) (err error) {
			config := f.config("all", app.UntilEnd)
			config.Spec.Runtime.HangTimeout = timeout
			eventually(t, "the state is free", func() bool {
				var job *app.Job
				if job, err = app.Start(t.Context(), "test", s.build, config); err == nil {
					err = job.Wait()
				}
				return err == nil || !strings.Contains(err.Error(), "in use")
			})
			return err
		}
		// On a slow machine the timeout may strike sooner, so each try has new state.
		eventually(t, "the error names "+part, func() bool {
			release := make(chan struct{})
			defer close(release)
			f = newFiles(t, "a\nb\n")
			err := run(&sleeper{part, release}, 100*time.Millisecond)
			wantError(t, err, "has not returned for 100ms. Nothing is lost", "runtime.hang_timeout")
			return strings.Contains(err.Error(), "the function app_test.(*sleeper)."+part+", at watchdog_test.go:")
		})
		if must(t, run(new(sleeper), time.Hour)); contents(t, f.out) != "a\nb\n" {
			t.Errorf("after a hang in %s the output is %q", part, contents(t, f.out))
		}
	}
}

func TestAFunctionThatShowsSignsOfLifeDoesNotHang(t *testing.T) {
	const timeout = 3 * time.Second
	config := newFiles(t, "one\n").config("all", app.UntilEnd)
	config.Spec.Runtime.HangTimeout = timeout
	var end time.Time
	must(t, start(t, through(func(c *lineContext, _ string) error {
		if end.IsZero() {
			end = time.Now().Add(timeout + time.Second)
		}
		for ; time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			pulse.Beat(c.Context())
		}
		return nil
	}), config).Wait())
}
