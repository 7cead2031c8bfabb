package companion_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/companion"
	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

var (
	python = companion.Python("python", "testdata/functions.py")
	lines  = weir.NewSource("lines", codec.Text())
	said   = weir.NewSink("said", codec.Text())
	tally  = weir.NewValue[string]("tally")
)

// patience is far more than anything here needs, even on a machine that is busy.
const patience = 3 * time.Minute

// realPython returns the options of a test that needs Python.
func realPython(t *testing.T, more ...weirtest.Option) []weirtest.Option {
	t.Helper()
	companiontest.SkipIfMissing(t)
	return append(more, companiontest.Use(t, python), weirtest.Timeout(patience))
}

// stepOf returns a harness for a function of the script, with strings for keys.
func stepOf[I, O any](t *testing.T, given []weirtest.Option, computation string, options ...companion.Option) *weirtest.Harness[string, I, O] {
	t.Helper()
	return weirtest.Step[string, I, O](t, func(p *weir.Pipeline) {
		keyed := weir.KeyBy(weir.Read(p, weir.NewSource("in", codec.CBOR[I]())), func(I) string { return "" })
		companion.Process[O]("step", keyed, python, append(options, companion.Computation(computation))...).Discard()
	}, "step", given...)
}

// onWords is a pipeline that gives a function each word, keyed by itself.
func onWords(computation string, options ...companion.Option) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		words := weir.KeyBy(weir.FlatMap(weir.Read(p, lines), strings.Fields), func(word string) string { return word })
		companion.Process[string](computation, words, python, options...).To(said)
	}
}

// A transcript is a buffer that several goroutines write.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// A run is one of the embedded runtime, with one task, on a file.
type run struct {
	build func(*weir.Pipeline)
	input string
	// set has pairs of a path in the spec and its value.
	set  []string
	skip []string

	output, letters, log transcript
}

func (r *run) toEnd(t *testing.T, folder string) error {
	t.Helper()
	path, settings := filepath.Join(folder, "lines.txt"), new(spec.Spec)
	check(t, os.WriteFile(path, []byte(r.input+"\n"), 0o600))
	// A slow start must neither fail nor bring a warning, which comes after a tenth of hang_timeout.
	limits := []string{"resources.python.timeout", patience.String(), "runtime.hang_timeout", (10 * patience).String()}
	set := slices.Concat([]string{"sources.lines.from", path, "runtime.tasks", "1"}, limits, r.set)
	for i := 0; i < len(set); i += 2 {
		check(t, settings.Set(set[i], set[i+1]))
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	job, err := app.Start(ctx, "test", r.build, app.Config{
		Spec: settings, Skip: r.skip, Stdout: &r.output, Stderr: &r.letters, Logger: slog.New(slog.NewTextHandler(&r.log, nil)),
	})
	if err != nil {
		return err
	}
	return job.Wait()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%.3000s", part, got)
		}
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("there is no error, and one with %q is wanted", parts)
	}
	wantText(t, err.Error(), parts...)
}
