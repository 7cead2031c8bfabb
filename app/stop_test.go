package app_test

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
)

// hanging returns a pipeline that calls hang for the line of that name, and a channel that says so.
func hanging(hang func(c *lineContext) error) (func(*weir.Pipeline), <-chan struct{}) {
	reached := make(chan struct{})
	announce := sync.OnceFunc(func() { close(reached) })
	return through(func(c *lineContext, line string) error {
		if line != "hang" {
			return nil
		}
		announce()
		return hang(c)
	}), reached
}

func TestStopGivesUpOnAHungFunctionAndLosesNothing(t *testing.T) {
	f := newFiles(t, "a\nhang\nb\n")
	release, cancelled := make(chan struct{}), make(chan struct{})
	build, reached := hanging(func(c *lineContext) error {
		ctx := c.Context()
		<-ctx.Done()
		close(cancelled)
		<-release
		return ctx.Err()
	})
	config := f.config("all", app.UntilEnd)
	config.Spec.Runtime.StopTimeout = 10 * time.Millisecond
	job := start(t, build, config)
	<-reached

	err := job.Stop()
	if wantError(t, err, "still busy after 10ms", "Nothing is lost", "runtime.stop_timeout"); !errors.Is(err, app.ErrStopTimeout) {
		t.Errorf("%v is not ErrStopTimeout", err)
	}
	<-cancelled
	close(release)

	build, _ = hanging(func(*lineContext) error { return nil })
	eventually(t, "the state is free", func() bool {
		job, err = app.Start(t.Context(), "test", build, config)
		return err == nil || !strings.Contains(err.Error(), "in use")
	})
	must(t, err)
	if must(t, job.Wait()); contents(t, f.out) != "a\nhang\nb\n" {
		t.Errorf("the output is %q", contents(t, f.out))
	}
}

func TestStopThatGivesUpRemovesTemporaryState(t *testing.T) {
	temporary := useTemporaryFolder(t)
	release := make(chan struct{})
	defer close(release)
	build, reached := hanging(func(*lineContext) error {
		<-release
		return errors.New("too late")
	})
	config := app.Config{Spec: fromStdin(), Stdin: strings.NewReader("hang\n"), Stdout: io.Discard}
	config.Spec.Runtime.StopTimeout = time.Millisecond
	job := start(t, build, config)
	<-reached
	wantError(t, job.Stop(), "did not stop in time")
	wantEmpty(t, temporary)
}

func TestCancellingLetsTheWorkInHandFinish(t *testing.T) {
	type key struct{}
	ctx, cancel := context.WithCancel(context.WithValue(t.Context(), key{}, "the host's"))
	defer cancel()
	build, _ := hanging(func(c *lineContext) error {
		if cancel(); c.Context().Value(key{}) != "the host's" {
			return errors.New("the context has lost its values")
		}
		return c.Context().Err()
	})
	f := newFiles(t, "hang\n")
	job, err := app.Start(ctx, "test", build, f.config("all", app.UntilStopped))
	must(t, err)
	if must(t, job.Wait()); contents(t, f.out) != "hang\n" {
		t.Errorf("the output is %q", contents(t, f.out))
	}
	must(t, job.Stop())
}

func TestStartWithACancelledContextMakesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	f := newFiles(t, "a\n")
	if _, err := app.Start(ctx, "test", wordCount, f.config("counts", app.UntilEnd)); !errors.Is(err, context.Canceled) {
		t.Errorf("got error %v", err)
	}
	if _, err := os.Stat(f.state); err == nil {
		t.Error("the state folder was made")
	}
}

// A scriptedSink calls a function before it opens.
type scriptedSink struct {
	connect.Sink
	onOpen func(context.Context) error
}

func (s *scriptedSink) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	if err := s.onOpen(ctx); err != nil {
		return nil, err
	}
	return s.Sink.Open(ctx, position)
}

func TestStartEndsCleanlyIfASinkDoesNotOpen(t *testing.T) {
	for want, onOpen := range map[string]func(ctx context.Context, cancel func()) error{
		"stopped before it had started: context canceled": func(ctx context.Context, cancel func()) error {
			cancel()
			<-ctx.Done()
			return ctx.Err()
		},
		`sink "counts": no route`: func(context.Context, func()) error { return errors.New("no route") },
		"out of order":            func(context.Context, func()) error { panic("out of order") },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		f := newFiles(t, "a\n")
		config := f.config("counts", app.UntilEnd)
		config.Sinks = map[string]connect.Sink{
			"counts": &scriptedSink{connect.Discard, func(ctx context.Context) error { return onOpen(ctx, cancel) }},
		}
		_, err := app.Start(ctx, "test", wordCount, config)
		cancel()
		wantError(t, err, want)
		must(t, start(t, wordCount, f.config("counts", app.UntilEnd)).Wait())
	}
}

func TestGoexitClosesEverything(t *testing.T) {
	var opened client
	resource := withClient(&opened)
	f := newFiles(t, "a\nb\nc\n")
	job := start(t, through(func(c *lineContext, _ string) error {
		resource.Get(c)
		runtime.Goexit()
		return nil
	}, weir.Uses(resource)), f.config("all", app.UntilEnd))
	wantError(t, job.Wait(), "Goexit")
	if opened.closes.Load() != 1 {
		t.Errorf("the resource was closed %d times", opened.closes.Load())
	}

	job = start(t, through(func(*lineContext, string) error { return nil }), f.config("all", app.UntilEnd))
	if must(t, job.Wait()); contents(t, f.out) != "a\nb\nc\n" {
		t.Errorf("the output is %q", contents(t, f.out))
	}
}
