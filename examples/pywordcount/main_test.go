package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

// slowStart leaves Python time to start on a machine that is busy.
var slowStart = weirtest.Timeout(3 * time.Minute)

func TestCountGoesOnFromItsState(t *testing.T) {
	companiontest.SkipIfMissing(t)
	h := weirtest.Step[string, string, Count](t, Build, "count", companiontest.Use(t, Python), slowStart)
	seen.Set(h.State("weir"), "{count=41}")
	h.Process("weir", "weir").InOrder(Count{"weir", 42})
	h.Process("river", "river").InOrder(Count{"river", 1})
}

func TestEachWordCountsOnceAcrossPartitionsAndCrashes(t *testing.T) {
	companiontest.SkipIfMissing(t)
	r := weirtest.Start(t, Build, companiontest.Use(t, Python), slowStart)
	weirtest.SendTo(r, Lines, 0, "a")
	r.CrashAtCommit(1)
	weirtest.SendTo(r, Lines, 1, "a a")
	weirtest.Output(r, Counts).InOrder(Count{"a", 1}, Count{"a", 2}, Count{"a", 3})
}

func TestSimulation(t *testing.T) {
	companiontest.SkipIfMissing(t)
	weirtest.Simulate(t, Build, companiontest.Use(t, Python), slowStart, weirtest.Seeds(40),
		weirtest.InputTo(Lines, 0, "to be or", "not to be"), weirtest.InputTo(Lines, 1, "be quick", "or not"))
}

// A killer is a run's log, which names the Python processes, and its output. Each time that the output
// has grown by so many bytes, it kills them.
type killer struct {
	slog.Handler
	every int

	mu     sync.Mutex
	output bytes.Buffer
	alive  []int
	kills  int
}

func (k *killer) Enabled(context.Context, slog.Level) bool { return true }
func (k *killer) WithAttrs([]slog.Attr) slog.Handler       { return k }

func (k *killer) Handle(_ context.Context, r slog.Record) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	for attr := range r.Attrs {
		if r.Message == "a Python process has started" && attr.Key == "pid" {
			k.alive = append(k.alive, int(attr.Value.Int64()))
		}
	}
	return nil
}

func (k *killer) Write(data []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.output.Len() >= (k.kills+1)*k.every && len(k.alive) > 0 {
		for _, pid := range k.alive {
			if process, err := os.FindProcess(pid); err == nil {
				_ = process.Kill()
			}
		}
		k.alive = nil
		k.kills++
	}
	return k.output.Write(data)
}

func TestItEqualsWordcountWhilePythonIsKilledAgainAndAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	companiontest.SkipIfMissing(t)
	pages, err := filepath.Glob("../../docs/*.md")
	check(t, err)
	var text []byte
	for _, path := range append(pages, "../../LICENSE") {
		content, err := os.ReadFile(path)
		check(t, err)
		text = append(text, content...)
	}
	input := filepath.Join(t.TempDir(), "text.txt")
	check(t, os.WriteFile(input, text, 0o600))
	want, err := exec.Command("go", "run", "../wordcount", "run", "--source", "lines="+input).Output()
	check(t, err)

	settings, err := spec.Load("spec.yaml")
	check(t, err)
	check(t, settings.Set("sources.lines.from", input))
	check(t, settings.Set("runtime.epoch_records", "20"))
	check(t, settings.Set("runtime.tasks", "2"))
	k := &killer{Handler: slog.DiscardHandler, every: len(want) / 8}
	job, err := app.Start(t.Context(), "pywordcount", Build, app.Config{Spec: settings, Stdout: k, Logger: slog.New(k)})
	check(t, err)
	check(t, job.Wait())

	if k.kills < 5 {
		t.Errorf("Python was killed only %d times", k.kills)
	}
	if diff := cmp.Diff(countsByWord(t, want), countsByWord(t, k.output.Bytes())); diff != "" {
		t.Errorf("each word's counts (-wordcount +pywordcount):\n%s", diff)
	}
}

func countsByWord(t *testing.T, output []byte) map[string][]int64 {
	t.Helper()
	counts := map[string][]int64{}
	for line := range bytes.Lines(output) {
		var c Count
		check(t, json.Unmarshal(line, &c))
		counts[c.Word] = append(counts[c.Word], c.Count)
	}
	return counts
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
