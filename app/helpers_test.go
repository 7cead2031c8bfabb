package app_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

// files are the input, output and state of a pipeline with one source and one sink.
type files struct{ in, out, state string }

func newFiles(t *testing.T, input string) files {
	t.Helper()
	folder := t.TempDir()
	f := files{filepath.Join(folder, "in.txt"), filepath.Join(folder, "out"), filepath.Join(folder, "state")}
	must(t, appendTo(f.in, input))
	return f
}

func (f files) config(sink string, until app.Until) app.Config {
	return app.Config{State: f.state, Until: until, Spec: &spec.Spec{
		Sources: map[string]spec.Source{"lines": {From: f.in}},
		Sinks:   map[string]spec.Sink{sink: {To: f.out}},
		Runtime: spec.Runtime{IdleEpoch: time.Millisecond},
	}}
}

func start(t *testing.T, build func(*weir.Pipeline), config app.Config) *app.Job {
	t.Helper()
	job, err := app.Start(t.Context(), "test", build, config)
	must(t, err)
	t.Cleanup(func() { _ = job.Stop() })
	return job
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func isUsage(err error) bool {
	_, is := errors.AsType[*app.UsageError](err)
	return is
}

// eventually has a limit only so that a broken test ends.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func awaitWritten(t *testing.T, job *app.Job, n int64) {
	t.Helper()
	eventually(t, fmt.Sprintf("%d records are written", n), func() bool {
		select {
		case <-job.Done():
			t.Fatalf("the job ended early: %v", job.Wait())
		default:
		}
		return job.Status().Run.Written.Sum() >= n
	})
}

func appendTo(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}

// contents takes a missing file for an empty one.
func contents(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if !errors.Is(err, os.ErrNotExist) {
		must(t, err)
	}
	return string(data)
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' })))
}

// prose returns lines of words, a few of which are common.
func prose(words int) string {
	var text strings.Builder
	vocabulary := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 2, 5000)
	for i := range words {
		fmt.Fprintf(&text, "w%d%c", vocabulary.Uint64(), "       \n"[i%8])
	}
	return text.String()
}

// wantCounts checks that the output has 1 to n for each word, once each and in order.
func wantCounts(t *testing.T, output, input string) {
	t.Helper()
	got, want := map[string]int64{}, map[string]int64{}
	for word := range strings.FieldsSeq(input) {
		want[word]++
	}
	for line := range strings.Lines(output) {
		var c count
		must(t, json.Unmarshal([]byte(line), &c))
		if got[c.Word]++; c.Count != got[c.Word] {
			t.Fatalf("%q has count %d after %d", c.Word, c.Count, got[c.Word]-1)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the last counts differ (-want +got):\n%s", diff)
	}
}
