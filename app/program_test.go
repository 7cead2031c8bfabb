package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/spec"
)

// A fullSink opens, and then takes no records.
type (
	fullSink   struct{ connect.Sink }
	fullWriter struct{ connect.Writer }
)

func (s fullSink) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	w, err := s.Sink.Open(ctx, position)
	return fullWriter{w}, err
}

func (fullWriter) Publish(_ context.Context, payloads [][]byte) error {
	if len(payloads) > 0 {
		return errors.New("the disk is full")
	}
	return nil
}

func TestCompletePipelineThatOwesOutputDoesNotClaimToDoNothing(t *testing.T) {
	build := func(p *weir.Pipeline) {
		weir.Read(p, weir.NewSource("in", codec.Text())).To(weir.NewSink("out", codec.Text()))
	}
	folder := t.TempDir()
	in, out, state := filepath.Join(folder, "in"), filepath.Join(folder, "out"), filepath.Join(folder, "state")
	if err := os.WriteFile(in, []byte("a\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	job, err := Start(t.Context(), "copy", build, Config{
		State: state,
		Spec:  &spec.Spec{Sources: map[string]spec.Source{"in": {From: in}}},
		Sinks: map[string]connect.Sink{"out": fullSink{file.Sink(out, false)}},
	})
	if err != nil || job.Wait() == nil {
		t.Fatalf("the run should start and then fail; Start gave %v", err)
	}

	for _, want := range []string{"with the output that the last run had left to write", "there is nothing to do"} {
		var stderr strings.Builder
		exit := execute("copy", build, process{
			args:   []string{"run", "--source", "in=" + in, "--sink", "out=" + out, "--state", state},
			stderr: &stderr, catchSignals: func(chan<- os.Signal) {},
		})
		if written, _ := os.ReadFile(out); exit != exitDone || string(written) != "a\n" || !strings.Contains(stderr.String(), want) {
			t.Errorf("exit code %d and output %q; want %q in:\n%s", exit, written, want, &stderr)
		}
	}
}
