package compat

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/version"
	"github.com/weirstream/weir/spec"
)

var isToWrite = flag.Bool("write-fixture", false, "write the fixture of the present format, which must have none")

var presentFixture = filepath.Join("testdata", fmt.Sprint("format-", version.Format))

// What each part of a fixture holds beside its state: all that a run with no break gives.
const (
	expectedOutput = "expected-output.txt.gz"
	expectedSpans  = "expected-spans.txt"
)

func TestWriteFixture(t *testing.T) {
	if !*isToWrite {
		t.Skip("it needs -write-fixture")
	}
	if _, err := os.Stat(presentFixture); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s exists, and what a release has written never changes: raise version.Format for a new one", presentFixture)
	}
	written := t.TempDir()
	for part, write := range map[string]func(*testing.T){"folder": writeFolder, "kafka": writeKafka, "vectors": writeVectors} {
		t.Run(part, func(t *testing.T) {
			check(t, os.Mkdir(filepath.Join(written, part), 0o700))
			t.Chdir(filepath.Join(written, part))
			write(t)
		})
	}
	if !t.Failed() {
		check(t, os.CopyFS(presentFixture, os.DirFS(written)))
	}
}

// inEachFixture runs a test in a copy of one part of each format's fixture.
func inEachFixture(t *testing.T, part string, test func(*testing.T)) {
	for format := 1; format <= version.Format; format++ {
		name := fmt.Sprint("format-", format)
		t.Run(name, func(t *testing.T) {
			enterCopy(t, filepath.Join("testdata", name, part))
			test(t)
		})
	}
}

// enterCopy lets every path be relative, since the state knows a file by its path.
func enterCopy(t *testing.T, dir string) {
	t.Helper()
	copied := t.TempDir()
	check(t, os.CopyFS(copied, os.DirFS(dir)))
	t.Chdir(copied)
}

// A world is the clock, the service and the collector of spans that a run has.
type world struct {
	now     time.Time
	service directory
	spans   []string
	// epochRecords, unless 0, keeps epochs small enough to choose where a fixture is cut.
	epochRecords int
	log          strings.Builder
}

// Fixtures are written at one time, and resumed an hour later.
func writingWorld() *world {
	return &world{now: began.Add(24 * time.Hour), service: directory{isDown: true}}
}
func resumingWorld() *world { return &world{now: began.Add(25 * time.Hour)} }

func (w *world) bind(t *testing.T, s spec.Spec) *plan.Bound {
	t.Helper()
	wired, err := plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
	check(t, err)
	s.ID, s.Runtime.EpochRecords = pipelineID, w.epochRecords
	bound, err := wired.Bind(&s, []plan.Provision{plan.Provision(service.Provide(&w.service))})
	check(t, err)
	return bound
}

func (w *world) engineConfig() local.Config {
	return local.Config{
		Now: func() time.Time { return w.now }, Scheduler: local.Serial{}, Logger: slog.New(slog.NewTextHandler(&w.log, nil)),
		FirstBatch: 1, Cores: 1,
		Tracer: &span.Tracer{
			Sampler: span.NewSampler(1), Now: func() int64 { return w.now.UnixNano() }, Export: w.export,
			Extract: func([]connect.Header) (span.Context, bool) { return span.Context{}, false },
			Inject:  func(_ span.Context, headers []connect.Header) []connect.Header { return headers },
			Attach:  func(ctx context.Context, _ span.Context) context.Context { return ctx },
		},
	}
}

// export keeps what the state had to remember: the links of windows, and the traces of open spans.
// Those of early panes depend on the order of arrival.
func (w *world) export(spans []span.Span) {
	for _, s := range spans {
		var linked []string
		for _, link := range s.Links {
			linked = append(linked, link.Trace.String()[:8])
		}
		if slices.Sort(linked); len(linked) > 0 && !strings.Contains(s.Name, "panes") {
			w.spans = append(w.spans, fmt.Sprint(s.Name, " ", linked))
		} else if s.Name == "visit" {
			w.spans = append(w.spans, fmt.Sprint(s.Name, " ", s.Trace, " ", s.Flow))
		}
	}
}

// play makes small moves, each with a commit, until a condition holds.
func (w *world) play(t *testing.T, isDone func() bool, players ...player) {
	t.Helper()
	for moves := 0; !isDone(); moves++ {
		if moves == 2000 {
			t.Fatalf("the run gets no further, and has logged:\n%s", &w.log)
		}
		check(t, w.move(players[moves%len(players)]))
	}
}

type player interface {
	Play(local.Move) (bool, error)
}

func (w *world) move(p player) error {
	w.now = w.now.Add(50 * time.Millisecond)
	_, err := p.Play(local.Move{Chunk: 1, Cut: true})
	return err
}

// outputOf returns the lines of a sink, each after the sink's name.
func outputOf(t *testing.T, sink, text string) (lines []string) {
	t.Helper()
	for line := range strings.Lines(text) {
		line = strings.TrimSuffix(line, "\n")
		if sink == deadletter.Sink { // its error may be worded anew
			var letter deadletter.Letter
			check(t, task.LetterCodec.Decode([]byte(line), &letter))
			letter.Error = ""
			encoded, err := task.LetterCodec.Encode(nil, &letter)
			check(t, err)
			line = string(encoded)
		}
		lines = append(lines, sink+" "+line)
	}
	return lines
}

// asText sorts lines, since no order is promised between keys.
func asText(lines []string) string {
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n") + "\n"
}

func wantLines(t *testing.T, path string, got []string) {
	t.Helper()
	if diff := cmp.Diff(strings.Split(read(t, path), "\n"), strings.Split(asText(got), "\n")); diff != "" {
		t.Errorf("%s (-kept +got):\n%s", path, diff)
	}
}

// without removes one of the lines for each of some others.
func without(lines, others []string) []string {
	for _, other := range others {
		if i := slices.Index(lines, other); i >= 0 {
			lines = slices.Delete(lines, i, i+1)
		}
	}
	return lines
}

// mayBeEmpty are the states that a small run with one result cannot fill. Each has the layout of one that it does.
var mayBeEmpty = []string{
	"call/@backlog", "unkeyed-call/@backlog", "look-up/@backlog", "latest/@held-0", "broadcast/@held-0",
	"distinct/@clock-timers", "distinct/@timer-holds",
}

// wantMidRun keeps a fixture from being written at a moment when some state, or the outbox, has nothing to resume.
func wantMidRun(t *testing.T, outbox store.Prefix, stores ...store.Store) {
	t.Helper()
	entries := map[string]int{}
	for _, s := range stores {
		view := s.View()
		count := func(name string, table store.Prefix, counts func(key []byte) bool) {
			entries[name] += 0
			from, to := table.Bounds()
			check(t, view.Scan(from, to, func(key, _ []byte) bool {
				if counts(key) {
					entries[name]++
				}
				return true
			}))
		}
		states, err := catalog.Load(view)
		check(t, err)
		for _, info := range states {
			count(info.Name.Step+"/"+info.Name.State, info.Name.Prefix(state.Entries), func([]byte) bool { return true })
		}
		count("the outbox", outbox, func(key []byte) bool { return key[len(key)-1] > 0 }) // index 0 is a position
		view.Close()
	}
	for name, n := range entries {
		if n == 0 && !slices.Contains(mayBeEmpty, name) {
			t.Errorf("the fixture has nothing in %s", name)
		}
	}
}

// read unpacks a file whose name ends in .gz, and write packs one.
func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	if filepath.Ext(path) == ".gz" {
		unpacked, err := gzip.NewReader(bytes.NewReader(data))
		check(t, err)
		data, err = io.ReadAll(unpacked)
		check(t, err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if filepath.Ext(path) == ".gz" {
		var packed strings.Builder
		w := gzip.NewWriter(&packed)
		_, err := io.WriteString(w, text)
		check(t, errors.Join(err, w.Close()))
		text = packed.String()
	}
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
