package local_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	words = weir.NewSource("words", codec.Text())
	lines = weir.NewSink("lines", codec.Text())
	seen  = weir.NewValue[int]("seen")
)

// A run is a pipeline on real cores and a real clock.
type run struct {
	build    func(*weir.Pipeline)
	source   connect.Source
	runtime  spec.Runtime
	until    local.Until
	store    store.Memory
	out      bytes.Buffer
	letters  connect.Sink
	settings spec.Source
	// ahead is how far the clock is set forward.
	ahead time.Duration
	// onEpoch, if set, is called at each commit and each rollback, and onCommit at each commit.
	onEpoch, onCommit func()
}

type watchedStore struct {
	store.Store
	run *run
}

func (s watchedStore) View() store.View {
	if s.run.onEpoch != nil {
		s.run.onEpoch()
	}
	return s.Store.View()
}

func (s watchedStore) Commit(changes []*store.Changes) error {
	if s.run.onCommit != nil {
		s.run.onCommit()
	}
	return s.Store.Commit(changes)
}

func (r *run) toTheEnd(t *testing.T) (local.Status, error) {
	t.Helper()
	built, err := plan.Build(func(p *plan.Pipeline) { r.build((*weir.Pipeline)(p)) })
	if err != nil {
		t.Fatal(err)
	}
	pipeline, err := built.Bind(&spec.Spec{Runtime: r.runtime, Sources: map[string]spec.Source{"words": r.settings}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if r.letters == nil {
		r.letters = connect.Discard
	}
	cores := local.NewCores()
	defer cores.Close()
	engine, err := local.Open(context.Background(), local.Config{
		Pipeline: pipeline, Store: watchedStore{&r.store, r}, Until: r.until, Sources: map[string]connect.Source{"words": r.source},
		Sinks: map[string]connect.Sink{"lines": file.StreamSink("lines", &r.out), deadletter.Sink: r.letters},
		Now:   func() time.Time { return time.Now().Add(r.ahead) }, Scheduler: cores, Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return local.Status{}, err
	}
	err = errors.Join(engine.Run(nil), engine.Close())
	return engine.Status(), err
}

// numbered returns lines such as "w7 1234", in which the number is the line's.
func numbered(n, keys int) string {
	var text strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		fmt.Fprintf(&text, "w%d %d\n", random.IntN(keys), i)
	}
	return text.String()
}

func fileOf(t *testing.T, text string) connect.Source {
	path := filepath.Join(t.TempDir(), "words.txt")
	write(t, path, text)
	return file.Source(path)
}

func wordOf(line string) string { return line[:strings.IndexByte(line, ' ')] }

// counting appends each line's count to it, after two shuffles on its word.
func counting(fail func() error) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		passed := weir.ProcessFunc("pass", weir.KeyBy(weir.Read(p, words), wordOf), func(c *weir.Context[string, string], line string) error {
			c.Emit(line)
			return nil
		})
		longKeys := weir.KeyBy(passed, func(line string) string { return wordOf(line) + "'s other key" })
		weir.ProcessFunc("count", longKeys, func(c *weir.Context[string, string], line string) error {
			*seen.Mut(c)++
			c.Emit(fmt.Sprint(line, " ", *seen.Mut(c)))
			return fail()
		}, weir.Uses(seen)).To(lines)
	}
}

// wantCounted checks that each word's lines came out once, in order, with the counts 1 to n.
func wantCounted(t *testing.T, input, output string) {
	t.Helper()
	want := map[string][]string{}
	for line := range strings.Lines(input) {
		word := wordOf(line)
		want[word] = append(want[word], fmt.Sprintln(strings.TrimSpace(line), len(want[word])+1))
	}
	for line := range strings.Lines(output) {
		word := wordOf(line)
		if len(want[word]) == 0 || want[word][0] != line {
			t.Fatalf("got %q, want %.1q", line, want[word])
		}
		want[word] = want[word][1:]
	}
	if got, want := strings.Count(output, "\n"), strings.Count(input, "\n"); got != want {
		t.Errorf("got %d lines, want %d", got, want)
	}
}

func never() error { return nil }

func TestAKeyKeepsItsOrderOnAnyNumberOfTasks(t *testing.T) {
	input := numbered(60_000, 500)
	for _, tasks := range []int{1, 2, 7} {
		r := &run{build: counting(never), source: fileOf(t, input), runtime: spec.Runtime{Tasks: tasks, Epoch: time.Millisecond}}
		if _, err := r.toTheEnd(t); err != nil {
			t.Fatal(err)
		}
		wantCounted(t, input, r.out.String())
	}
}

func TestStateBeyondTheBudgetLivesInTheStore(t *testing.T) {
	input := numbered(60_000, 20_000)
	r := &run{build: counting(never), source: fileOf(t, input), runtime: spec.Runtime{StateBudget: 64 << 10}}
	status, err := r.toTheEnd(t)
	if err != nil || status.Epochs < 4 {
		t.Fatalf("got %v after %d epochs", err, status.Epochs)
	}
	wantCounted(t, input, r.out.String())
}

func TestOneFailureInAThousandCallsDoesNotStallARun(t *testing.T) {
	input := numbered(40_000, 500)
	for name, source := range map[string]connect.Source{"a file": fileOf(t, input), "a pipe": file.StreamSource("pipe", strings.NewReader(input))} {
		var calls atomic.Int64
		r := &run{source: source, build: counting(func() error {
			if rand.New(rand.NewPCG(uint64(calls.Add(1)), 0)).IntN(1000) == 0 {
				return errors.New("unlucky")
			}
			return nil
		})}
		status, err := r.toTheEnd(t)
		if err != nil || status.Retries < 20 || calls.Load() > 5*40_000 {
			t.Fatalf("from %s: got %v after %d retries and %d calls", name, err, status.Retries, calls.Load())
		}
		wantCounted(t, input, r.out.String())
	}
}

type brokenPipe struct{}

func (brokenPipe) Write([]byte) (int, error) { return 0, errors.New("broken pipe") }

func TestADeadLetterThatCannotBeWrittenStopsTheRunAndIsNotLost(t *testing.T) {
	r := &run{build: counting(never), source: fileOf(t, "a 1\n\xff\na 2\n"), letters: file.StreamSink("letters", brokenPipe{})}
	if _, err := r.toTheEnd(t); err == nil || !strings.Contains(err.Error(), "broken pipe") {
		t.Fatalf("got %v", err)
	}
	var letters bytes.Buffer
	r.letters = file.StreamSink("letters", &letters)
	if _, err := r.toTheEnd(t); err != nil || strings.Count(letters.String(), `"line":2`) != 1 {
		t.Fatalf("got %v, and the letters %q", err, &letters)
	}
	wantCounted(t, "a 1\na 2\n", r.out.String())
}

func TestMistakesInTheProgramAreNotRetried(t *testing.T) {
	type context = weir.Context[string, string]
	timer := weir.Timer{At: time.Unix(0, 0)}
	rearming := weir.OnTimer(func(c *context, t weir.Timer) error {
		c.SetTimer(weir.Timer{At: t.At.Add(time.Second)})
		return nil
	})
	for _, mistake := range []struct {
		want   string
		f      func(*context)
		option weir.Option
		until  local.Until
	}{
		{`it uses state "seen", which is not in its weir.Uses`, func(c *context) { seen.Mut(c) }, weir.Uses(), local.End},
		{`it emits to output "side", which goes nowhere`, func(c *context) { weir.NewOutput[int]("side").Emit(c, 1) }, weir.Uses(), local.End},
		{"has no handler", func(c *context) { c.SetTimer(timer) }, weir.Uses(), local.End},
		{"has set itself again 10000 times", func(c *context) { c.SetTimer(timer) }, rearming, local.End},
		{`would never fire: source "words" does not end`, func(c *context) { c.SetTimer(timer) }, rearming, local.CaughtUp},
	} {
		r := &run{source: fileOf(t, "a 1\n"), until: mistake.until, build: func(p *weir.Pipeline) {
			weir.ProcessFunc("step", weir.KeyBy(weir.Read(p, words), wordOf), func(c *context, _ string) error {
				mistake.f(c)
				return nil
			}, mistake.option).To(lines)
		}}
		if status, err := r.toTheEnd(t); err == nil || !strings.Contains(err.Error(), mistake.want) || status.Retries > 0 {
			t.Errorf("got %v after %d retries, want %q", err, status.Retries, mistake.want)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	r, newer := &run{build: counting(never), source: fileOf(t, "a 1\n")}, new(store.Changes)
	newer.Put(store.Manifest, nil, []byte{2})
	if err := r.store.Commit([]*store.Changes{newer}); err != nil {
		t.Fatal(err)
	}
	if _, err := r.toTheEnd(t); err == nil || !strings.Contains(err.Error(), "the state has format 2") {
		t.Errorf("got %v", err)
	}
}
