package local_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/window"
)

type lineContext = weir.Context[string, string]

func perWord(f func(*lineContext, string) error, options ...weir.Option) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.ProcessFunc("step", weir.KeyBy(weir.Read(p, words), wordOf), f, options...).To(lines)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestTimersThatKeepFiringDoNotHideARecordThatAlwaysFails(t *testing.T) {
	soon := func(c *lineContext) { c.SetTimer(weir.Timer{At: c.Now().Add(time.Millisecond), Clock: true}) }
	r := &run{source: fileOf(t, numbered(20, 20)+"bad line\n"), until: local.Stopped, build: perWord(func(c *lineContext, line string) error {
		if soon(c); c.Key() == "bad" {
			return errors.New("broken")
		}
		return nil
	}, weir.OnTimer(func(c *lineContext, _ weir.Timer) error {
		soon(c)
		return nil
	}))}
	if _, err := r.toTheEnd(t); err == nil || !strings.Contains(err.Error(), "--skip") {
		t.Errorf("got %v", err)
	}
}

func TestStateThatTurnsLargeIsCommittedBeforeItPilesUp(t *testing.T) {
	const small, large, largeBytes = 100_000, 1500, 200 << 10
	text, since := weir.NewValue[string]("text"), new(atomic.Int64)
	big := strings.Repeat("x", largeBytes)
	r := &run{source: fileOf(t, numbered(small, 50)+strings.ReplaceAll(numbered(large, 1e9), "w", "large"))}
	r.runtime = spec.Runtime{StateBudget: 8 << 20, Tasks: 1}
	var most int64
	r.onEpoch = func() { since.Store(0) }
	r.build = perWord(func(c *lineContext, line string) error {
		if text.Set(c, line); strings.HasPrefix(line, "large") {
			text.Set(c, big)
			most = max(most, since.Add(1))
		}
		return nil
	}, weir.Uses(text))
	if _, err := r.toTheEnd(t); err != nil || most > large/2 {
		t.Errorf("got %v, with %d large values changed at once", err, most)
	}
}

func TestAFunctionThatTurnsSlowDoesNotHoldUpCommits(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a round to run over")
	}
	// Were all that is in flight finished before the next commit, this would take minutes.
	input := numbered(300_000, 50) + strings.ReplaceAll(numbered(100_000, 50), "w", "slow")
	var hasCommittedSlow, sawSlow atomic.Bool
	r := &run{source: fileOf(t, input), build: perWord(func(c *lineContext, line string) error {
		if strings.HasPrefix(line, "slow") && !hasCommittedSlow.Load() {
			sawSlow.Store(true)
			time.Sleep(5 * time.Millisecond)
		}
		*seen.Mut(c)++
		c.Emit(fmt.Sprint(line, " ", *seen.Mut(c)))
		return nil
	}, weir.Uses(seen))}
	r.onCommit = func() { hasCommittedSlow.Store(sawSlow.Load()) }
	if _, err := r.toTheEnd(t); err != nil {
		t.Fatal(err)
	}
	wantCounted(t, input, r.out.String())
}

// A growing source has 1,000 records when it is listed, and always more when it is read.
type growing struct{ next int64 }

func (*growing) Partitions(context.Context) ([]connect.Partition, error) {
	return []connect.Partition{{Name: "only", Size: 1000}}, nil
}

func (g *growing) Open(context.Context, string, []byte, bool) (connect.Reader, error) { return g, nil }
func (*growing) Position() []byte                                                     { return []byte{} }
func (*growing) Close() error                                                         { return nil }

func (g *growing) Read(_ context.Context, batch *connect.Batch, limit int) error {
	for ; len(batch.Items) < limit; g.next++ {
		batch.AddValue(g.next, []byte("a b"))
	}
	batch.Progress = g.next
	return nil
}

func TestARunThatTakesWhatIsThereDoesNotChaseAGrowingSource(t *testing.T) {
	r := &run{source: new(growing), until: local.CaughtUp, build: counting(never)}
	if status, err := r.toTheEnd(t); err != nil || status.Run.Read["words"] < 1000 {
		t.Errorf("got %v after %v", err, status.Run.Read)
	}
}

func TestPartitionsGoIdleBetweenShortRuns(t *testing.T) {
	dir := t.TempDir()
	r := &run{source: file.Source(filepath.Join(dir, "*")), until: local.CaughtUp, settings: spec.Source{IdleAfter: time.Hour}}
	r.build = func(p *weir.Pipeline) {
		days := weir.Read(p, words, weir.EventTime(func(line string) time.Time {
			day, _ := time.Parse(time.DateOnly, line)
			return day
		}).MaxDelay(0))
		weir.Map(window.Count("daily", days, window.Tumbling(24*time.Hour)), func(r window.Result[weir.NoKey, int64]) string {
			return r.Start.Format(time.DateOnly)
		}).To(lines)
	}
	for day := 1; day <= 3; day++ {
		write(t, filepath.Join(dir, fmt.Sprint(day)), fmt.Sprintf("2001-01-0%d\n", day))
		r.ahead += 24 * time.Hour
		if _, err := r.toTheEnd(t); err != nil {
			t.Fatal(err)
		}
	}
	if got := r.out.String(); got != "2001-01-01\n2001-01-02\n" {
		t.Errorf("the closed days are %q", got)
	}
}

// countingOpen counts the readers that are open at once.
type countingOpen struct {
	connect.Source
	open, most atomic.Int64
}

type countedReader struct {
	connect.Reader
	source *countingOpen
}

func (s *countingOpen) Open(ctx context.Context, name string, position []byte, follow bool) (connect.Reader, error) {
	s.most.Store(max(s.most.Load(), s.open.Add(1)))
	reader, err := s.Source.Open(ctx, name, position, follow)
	return countedReader{reader, s}, err
}

func (r countedReader) Close() error {
	r.source.open.Add(-1)
	return r.Reader.Close()
}

func TestManyFilesAreNotAllKeptOpen(t *testing.T) {
	const files = 400
	dir := t.TempDir()
	source := &countingOpen{Source: file.Source(filepath.Join(dir, "*"))}
	r := &run{source: source, until: local.CaughtUp, build: counting(never)}
	for _, text := range []string{"w%d 1\n", "w%[1]d 1\nw%[1]d 2\n"} {
		for i := range files {
			write(t, filepath.Join(dir, fmt.Sprint(i)), fmt.Sprintf(text, i))
		}
		if status, err := r.toTheEnd(t); err != nil || status.Run.Read["words"] != files || source.most.Load() > 100 {
			t.Fatalf("got %v after %v, with %d files open", err, status.Run.Read, source.most.Load())
		}
	}
}

func TestFollowedFilesMayBeDeletedIfTheSpecAllowsIt(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "1"), filepath.Join(dir, "2")
	r := &run{source: file.Source(filepath.Join(dir, "*")), until: local.Stopped, settings: spec.Source{AllowMissing: true}}
	r.build = perWord(func(c *lineContext, line string) error {
		if c.Emit(line); c.Key() == "last" {
			c.RequestStop()
			return nil
		}
		// The folder is empty for a while, and then has another file.
		c.SetTimer(weir.Timer{At: c.Now().Add(1100 * time.Millisecond), Clock: true})
		return os.Remove(first)
	}, weir.OnTimer(func(*lineContext, weir.Timer) error { return os.WriteFile(second, []byte("last line\n"), 0o600) }))
	write(t, first, "first line\n")
	if _, err := r.toTheEnd(t); err != nil || r.out.String() != "first line\nlast line\n" {
		t.Errorf("got %v, and the output %q", err, &r.out)
	}
}
