package file_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirstream/weir/connect/file"
)

// A hookedFS calls before ahead of each write and sync of a file. If that gives an error, the sync
// fails, or the write stops halfway.
type hookedFS struct {
	vfs.FS
	before func(operation string) error
}

func (h hookedFS) OpenReadWrite(name string, c vfs.DiskWriteCategory, o ...vfs.OpenOption) (vfs.File, error) {
	f, err := h.FS.OpenReadWrite(name, c, o...)
	return hookedFile{f, h.before}, err
}

type hookedFile struct {
	vfs.File
	before func(operation string) error
}

func (h hookedFile) WriteAt(p []byte, offset int64) (int, error) {
	if err := h.before("write"); err != nil {
		n, _ := h.File.WriteAt(p[:len(p)/2], offset)
		return n, err
	}
	return h.File.WriteAt(p, offset)
}

func (h hookedFile) Sync() error {
	if err := h.before("sync"); err != nil {
		return err
	}
	return h.File.Sync()
}

func wantDurable(t *testing.T, mem *vfs.MemFS, want string) {
	t.Helper()
	f, err := mem.CrashClone(vfs.CrashCloneCfg{}).Open("out")
	check(t, err)
	got, err := io.ReadAll(f)
	check(t, err)
	if string(got) != want {
		t.Fatalf("the %d durable bytes are not the %d wanted", len(got), len(want))
	}
}

// recut groups whole lines into payloads at random.
func recut(text string, rng *rand.Rand) (payloads []string) {
	for group := range slices.Chunk(strings.SplitAfter(text, "\n"), 1+rng.IntN(5000)) {
		payloads = append(payloads, strings.Join(group, ""))
	}
	return payloads
}

func TestPowerLossAtEveryStep(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	mem := vfs.NewCrashableMem()
	var crashes []*vfs.MemFS
	crash := func(string) error {
		for _, percent := range []int{0, 30, 90, 100} {
			crashes = append(crashes, mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: percent, RNG: rng}))
		}
		return nil
	}
	w := openWriter(t, file.SinkOn(hookedFS{mem, crash}, "out"), nil)
	want := ""
	for _, epoch := range []string{numbered(300), numbered(1), numbered(22_000)} {
		crashes, want = nil, want+epoch
		position := w.Position()
		check(t, publish(t, w, recut(epoch, rng)...))
		wantDurable(t, mem, want)
		for _, crashed := range crashes {
			check(t, publish(t, openWriter(t, file.SinkOn(crashed, "out"), position), recut(epoch, rng)...))
			wantDurable(t, crashed, want)
		}
	}
}

func TestOverwriteIsDurable(t *testing.T) {
	mem := vfs.NewCrashableMem()
	check(t, publish(t, openWriter(t, file.SinkOn(mem, "out"), nil), "old\n"))
	openWriter(t, file.OverwritingSinkOn(mem, "out"), nil)
	wantDurable(t, mem, "")
}

func TestPublishDoesNoNeedlessWork(t *testing.T) {
	var log []string
	sink := file.SinkOn(hookedFS{vfs.NewMem(), func(operation string) error {
		log = append(log, operation)
		return nil
	}}, "out")
	expect := func(err error, want ...string) {
		t.Helper()
		check(t, err)
		wantLines(t, log, want...)
		log = nil
	}
	w := openWriter(t, sink, nil)
	expect(nil, "sync")
	position := w.Position()
	expect(publish(t, w))
	expect(publish(t, w, "a\n", "b\n", "c\n"), "write", "sync")
	expect(publish(t, openWriter(t, sink, position), "a\nb\nc\n"), "sync")
	expect(publish(t, openWriter(t, sink, w.Position())))
}

func TestFullDiskLosesNothing(t *testing.T) {
	for _, failing := range []string{"write", "sync"} {
		for _, reopen := range []bool{false, true} {
			mem, full := vfs.NewCrashableMem(), false
			sink := file.SinkOn(hookedFS{mem, func(operation string) error {
				if full && operation == failing {
					return syscall.ENOSPC
				}
				return nil
			}}, "out")
			w := openWriter(t, sink, nil)
			check(t, publish(t, w, "a\n"))
			full = true
			wantError(t, publish(t, w, "bb\n", "c\n"), "out", "disk is full")
			full = false
			if reopen {
				w = openWriter(t, sink, w.Position())
			}
			check(t, publish(t, w, "bb\nc\n"))
			wantDurable(t, mem, "a\nbb\nc\n")
		}
	}
}
