package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/spec"
)

// A tallyJob counts words into a file. Each word's last line, from a timer, repeats its total.
type tallyJob struct {
	input  string
	totals map[string]int
	// rejects is how many dead letters it makes.
	rejects int
}

func newTallyJob(t *testing.T) *tallyJob {
	job, random := &tallyJob{totals: map[string]int{}}, rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	for range 90 {
		word := fmt.Sprint("w", random.IntN(12))
		if text.WriteString(word + "\n"); word == "w0" {
			job.rejects++
		} else {
			job.totals[word]++
		}
	}
	job.input = tempFile(t, "words.txt", text.String())
	return job
}

func buildTally(p *plan.Pipeline) {
	seen := weir.NewValue[int]("seen")
	words := weir.KeyBy(weir.Read((*weir.Pipeline)(p), weir.NewSource("words", codec.Text())), func(word string) string { return word })
	weir.ProcessFunc("count", words, func(c *weir.Context[string, string], word string) error {
		if word == "w0" {
			c.Reject("not wanted")
			return nil
		}
		*seen.Mut(c)++
		c.Emit(fmt.Sprint(word, " ", *seen.Mut(c)))
		c.SetTimer(weir.Timer{At: time.Unix(0, 0)})
		return nil
	}, weir.Uses(seen), weir.OnTimer(func(c *weir.Context[string, string], _ weir.Timer) error {
		c.Emit(fmt.Sprint(c.Key(), " total ", *seen.Mut(c)))
		return nil
	})).To(weir.NewSink("counts", codec.Text()))
}

// run runs the job to its end, with the store and the outputs on one disk.
func (j *tallyJob) run(disk vfs.FS, tasks, ingestBytes int) (err error) {
	built, err := plan.Build(buildTally)
	if err != nil {
		return err
	}
	pipeline, err := built.Bind(&spec.Spec{Runtime: spec.Runtime{Tasks: tasks, EpochRecords: 25}}, nil)
	if err != nil {
		return err
	}
	store, err := pebblestore.Open("/state/store", pebblestore.Options{FS: disk, IngestBytes: ingestBytes})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	engine, err := local.Open(context.Background(), local.Config{
		Pipeline: pipeline, Store: store, Sources: map[string]connect.Source{"words": file.Source(j.input)},
		Sinks: map[string]connect.Sink{"counts": file.SinkOn(disk, "/counts"), deadletter.Sink: file.SinkOn(disk, "/letters")},
		Now:   time.Now, Scheduler: local.Serial{}, Logger: slog.New(slog.DiscardHandler), FirstBatch: 10,
	})
	if err != nil {
		return err
	}
	return errors.Join(engine.Run(nil), engine.Close())
}

func contentOf(t *testing.T, disk vfs.FS, path string) string {
	opened, err := disk.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	check(t, err)
	content, err := io.ReadAll(opened)
	check(t, errors.Join(err, opened.Close()))
	return string(content)
}

// verify checks a finished job's output, and that it starts with what was visible before the crash.
func (j *tallyJob) verify(t *testing.T, disk vfs.FS, visible string) {
	t.Helper()
	output := contentOf(t, disk, "/counts")
	if !strings.HasPrefix(output, visible) {
		t.Fatalf("output that was visible has changed:\n%s\nis now\n%s", visible, output)
	}
	byWord := map[string]string{}
	for line := range strings.Lines(output) {
		word, rest, _ := strings.Cut(line, " ")
		byWord[word] += rest
	}
	for word, total := range j.totals {
		want := ""
		for n := range total {
			want += fmt.Sprintln(n + 1)
		}
		if want += fmt.Sprintln("total", total); byWord[word] != want {
			t.Fatalf("%s has the lines %q, want %q", word, byWord[word], want)
		}
	}
	if letters := strings.Count(contentOf(t, disk, "/letters"), "\n"); letters != j.rejects || len(byWord) != len(j.totals) {
		t.Fatalf("got %d dead letters and %d words, want %d and %d", letters, len(byWord), j.rejects, len(j.totals))
	}
}

// onEachWrite returns a disk that calls a function before each operation that changes it.
func onEachWrite(disk vfs.FS, before func() error) vfs.FS {
	var mu sync.Mutex
	return errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind.ReadOrWrite() == errorfs.OpIsRead || op.Kind == errorfs.OpFileClose {
			return nil
		}
		mu.Lock()
		defer mu.Unlock()
		return before()
	}))
}

var commitPaths = map[string]int{"through the log": 1 << 30, "as tables": 1}

func TestAPowerCutAtEveryWriteRecoversExactly(t *testing.T) {
	for name, ingestBytes := range commitPaths {
		t.Run(name, func(t *testing.T) {
			type crash struct {
				disk    *vfs.MemFS
				visible string
			}
			var crashes []crash
			job, disk, random := newTallyJob(t), vfs.NewCrashableMem(), rand.New(rand.NewPCG(3, 4))
			check(t, job.run(onEachWrite(disk, func() error {
				visible := contentOf(t, disk, "/counts")
				for _, kept := range []int{0, 50} { // the percentage of unsynced data that reaches the disk
					crashes = append(crashes, crash{disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: kept, RNG: random}), visible})
				}
				return nil
			}), 2, ingestBytes))
			job.verify(t, disk, "")

			midway := 0
			for k, c := range crashes {
				if err := job.run(c.disk, 1+k%3, ingestBytes); err != nil {
					t.Fatalf("after a crash at write %d: %v", k/2, err)
				}
				if job.verify(t, c.disk, c.visible); c.visible != "" && !strings.Contains(c.visible, "total") {
					midway++
				}
			}
			if t.Logf("%d crashes, %d of them with part of the output written", len(crashes), midway); midway < 20 {
				t.Errorf("only %d crashes struck while work was in flight", midway)
			}
		})
	}
}

func TestADiskThatFillsAtEveryWriteLosesNothing(t *testing.T) {
	for name, ingestBytes := range commitPaths {
		t.Run(name, func(t *testing.T) {
			job := newTallyJob(t)
			for k := 0; ; k++ {
				disk, writes := vfs.NewCrashableMem(), 0
				err := job.run(onEachWrite(disk, func() error {
					if writes++; writes > k {
						return &fs.PathError{Op: "write", Path: "a file", Err: syscall.ENOSPC}
					}
					return nil
				}), 2, ingestBytes)
				if err == nil && k < 30 {
					t.Fatalf("the run ended well though the disk was full from write %d", k)
				} else if err == nil {
					return
				}
				if !errors.Is(err, syscall.ENOSPC) && !strings.Contains(err.Error(), syscall.ENOSPC.Error()) {
					t.Fatalf("a disk that is full from write %d gives: %v", k, err)
				}
				// The process ends, and what it wrote stays.
				after := disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(0, 0))})
				visible := contentOf(t, after, "/counts")
				if err := job.run(after, 2, ingestBytes); err != nil {
					t.Fatalf("after a disk that was full from write %d: %v", k, err)
				}
				job.verify(t, after, visible)
			}
		})
	}
}
