//go:build linux

package file_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirstream/weir/connect/file"
)

func tempFIFO(t *testing.T, name string) string {
	path := filepath.Join(t.TempDir(), name)
	check(t, syscall.Mkfifo(path, 0o666))
	return path
}

func TestFIFOFromSinkToSource(t *testing.T) {
	noLeaks(t)
	path := tempFIFO(t, "fifo")
	partitions, err := file.Source(path).Partitions(t.Context())
	check(t, err)
	if len(partitions) != 1 || !partitions[0].Sequential || file.Replayable(path) {
		t.Fatalf("%+v is not taken for a stream", partitions)
	}
	r := openReader(t, path, nil, false)
	wantNext(t, r)
	w, err := file.Sink(path, false).Open(t.Context(), nil)
	check(t, err)
	check(t, publish(t, w, "a\n", "b\n"))
	check(t, w.Close())
	wantLines(t, readAll(t, r), "1:a", "2:b")

	_, err = file.Source(path).Open(t.Context(), path, r.Position(), false)
	wantError(t, err, path, "stream")
}

func TestPackedFIFO(t *testing.T) {
	path := tempFIFO(t, "fifo.gz")
	r := openReader(t, path, nil, false)
	extend(t, path, pack(t, "a\n"))
	wantLines(t, readAll(t, r), "1:a")
}

func TestWaitForAFIFOCanBeEnded(t *testing.T) {
	noLeaks(t)
	wantNext(t, openReader(t, tempFIFO(t, "no-writer"), nil, false))

	silent := tempFIFO(t, "silent")
	both, err := os.OpenFile(silent, os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() { check(t, both.Close()) })
	wantNext(t, openReader(t, silent, nil, false))

	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := file.Sink(tempFIFO(t, "no-reader"), false).Open(cancelled, nil); !errors.Is(err, context.Canceled) {
		t.Fatalf("Open gave %v", err)
	}
	// More than the pipe and the reader's pump can hold.
	err = openWriter(t, file.Sink(silent, false), nil).Publish(cancelled, [][]byte{make([]byte, 4<<20)})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("Publish gave %v", err)
	}
}

func TestCloseLeavesAPipeUsable(t *testing.T) {
	noLeaks(t)
	out, in, err := os.Pipe()
	check(t, err)
	r := openStream(t, out, false)
	wantNext(t, r)
	check(t, r.Close())
	_, err = in.WriteString("kept")
	check(t, errors.Join(err, in.Close()))
	rest, err := io.ReadAll(out)
	check(t, errors.Join(err, out.Close()))
	wantLines(t, []string{string(rest)}, "kept")
}

func TestClosedPipe(t *testing.T) {
	out, in, err := os.Pipe()
	check(t, errors.Join(err, out.Close()))
	wantError(t, publish(t, openWriter(t, file.StreamSink("stdout", in), nil), "a\n"), "stdout", "closed the pipe")
	check(t, in.Close())
}

func TestDevices(t *testing.T) {
	null := openWriter(t, file.Sink("/dev/null", false), nil)
	check(t, publish(t, null, "a\n"))
	check(t, publish(t, openWriter(t, file.Sink("/dev/null", false), null.Position()), "a\n"))
	if _, err := os.Stat("/dev/full"); err == nil {
		wantError(t, publish(t, openWriter(t, file.Sink("/dev/full", false), nil), "a\n"), "/dev/full", "disk is full")
	}
}

func TestRedirectedStandardStreamsAreStreams(t *testing.T) {
	path := tempFile(t, "redirected", "old\n")
	redirected, err := os.OpenFile(path, os.O_RDWR|os.O_APPEND, 0)
	check(t, err)
	defer func(stdin, stderr *os.File) {
		os.Stdin, os.Stderr = stdin, stderr
		check(t, redirected.Close())
	}(os.Stdin, os.Stderr)
	os.Stdin, os.Stderr = redirected, redirected

	wantLines(t, readAll(t, openReader(t, "/dev/stdin", nil, false)), "1:old")
	check(t, publish(t, openWriter(t, file.Sink("/dev/stderr", true), nil), "new\n"))
	wantContent(t, path, "old\nnew\n")
	if file.Replayable("/dev/stdin") {
		t.Fatal("/dev/stdin counts as replayable")
	}
}

func TestUnreadableFile(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root can read any file")
	}
	path := tempFile(t, "in", "a\n")
	check(t, os.Chmod(path, 0))
	_, err := file.Source(path).Partitions(t.Context())
	wantError(t, err, "permission denied")
	if strings.Count(err.Error(), path) != 1 {
		t.Fatalf("%q does not name the file once", err)
	}
}
