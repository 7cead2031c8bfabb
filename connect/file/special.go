package file

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// Replayable reports whether a path can be read again or resumed after a crash. It is false for a
// path that exists and is not a regular file, and for the names of open descriptors, such as
// /dev/stdin or /dev/fd/3, wherever they lead in this run.
func Replayable(path string) bool { return replayable(osDisk{}, path) }

func replayable(d disk, path string) bool {
	if isDescriptor(path) {
		return false
	}
	info, err := d.stat(path)
	return err != nil || info.Mode().IsRegular()
}

func isFolder(d disk, path string) bool {
	info, err := d.stat(path)
	return err == nil && info.IsDir()
}

func isDescriptor(path string) bool {
	folder := filepath.Dir(path)
	return standardStream(path) != nil || folder == "/dev/fd" || folder == "/proc/self/fd"
}

// standardStream returns the standard stream that a path names, or nil. Opening such a path anew
// would lose the place in a redirected file, and fails for a socket.
func standardStream(path string) *os.File {
	switch filepath.Clean(path) {
	case "/dev/stdin", "/dev/fd/0":
		return os.Stdin
	case "/dev/stdout", "/dev/fd/1":
		return os.Stdout
	case "/dev/stderr", "/dev/fd/2":
		return os.Stderr
	default:
		return nil
	}
}

// openSpecial opens a FIFO or a device. A FIFO makes it wait for the other end, until ctx is done.
func openSpecial(ctx context.Context, path string, flag int) (*os.File, error) {
	type result struct {
		file *os.File
		err  error
	}
	opened, returned := make(chan result), make(chan struct{})
	go func() {
		defer close(returned)
		file, err := os.OpenFile(path, flag, 0)
		select {
		case opened <- result{file, err}:
		case <-ctx.Done():
			if err == nil {
				_ = file.Close() // never used
			}
		}
	}()
	select {
	case r := <-opened:
		return r.file, r.err
	case <-ctx.Done():
		releaseFIFO(path, returned)
		return nil, ctx.Err()
	}
}

// releaseFIFO ends a wait for a FIFO's other end in the only way there is: by briefly being it.
func releaseFIFO(path string, released <-chan struct{}) {
	if info, err := os.Stat(path); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	if both, err := os.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK, 0); err == nil {
		waitBriefly(released)
		_ = both.Close() // never used
	}
}

// waitBriefly waits for a goroutine that was told to stop, but may be stuck in a system call.
func waitBriefly(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(time.Second):
	}
}
