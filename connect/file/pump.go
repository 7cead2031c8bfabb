package file

import (
	"context"
	"io"
	"os"
	"time"
)

// pumpChunks bounds how far a pump reads ahead: two batches' worth.
const pumpChunks = 16

// maxEmptyReads is how often in a row a stream may return neither bytes nor an error.
const maxEmptyReads = 100

// A pump reads a blocking stream in the background, and offers it as one that does not block.
type pump struct {
	filled chan []byte
	free   chan []byte
	err    error // set before filled is closed
	done   chan struct{}
	cancel context.CancelFunc
	// interrupt ends a read that is under way, if the stream has a way to.
	interrupt func()

	chunk, unread []byte
	ended         bool
}

// startPump runs feed, which calls [pump.drain] and returns its error.
func startPump(feed func(context.Context, *pump) error) *pump {
	ctx, cancel := context.WithCancel(context.Background())
	p := &pump{
		filled: make(chan []byte, pumpChunks),
		free:   make(chan []byte, pumpChunks),
		done:   make(chan struct{}),
		cancel: cancel,
	}
	for range pumpChunks {
		p.free <- nil
	}
	go func() {
		defer close(p.done)
		p.err = feed(ctx, p)
		close(p.filled)
	}()
	return p
}

// pumpReader pumps a stream that belongs to the caller, and so must stay open.
func pumpReader(r io.Reader) *pump {
	p := startPump(func(ctx context.Context, p *pump) error { return p.drain(ctx, r) })
	p.interrupt = func() {
		stream, ok := r.(interface{ SetReadDeadline(time.Time) error })
		if ok && stream.SetReadDeadline(time.Now()) == nil {
			waitBriefly(p.done)
			_ = stream.SetReadDeadline(time.Time{}) // fails only if the stream is closed by now
		}
	}
	return p
}

// pumpPath opens a FIFO or device, pumps it and closes it.
func pumpPath(path string) *pump {
	if standard := standardStream(path); standard != nil {
		return pumpReader(standard)
	}
	p := startPump(func(ctx context.Context, p *pump) error {
		file, err := openSpecial(ctx, path, os.O_RDONLY)
		if err != nil {
			return err
		}
		closeFile := func() { _ = file.Close() } // only read
		defer closeFile()
		defer context.AfterFunc(ctx, closeFile)()
		if isGzipName(path) {
			return p.drain(ctx, newUnpacker(file, false))
		}
		return p.drain(ctx, file)
	})
	p.interrupt = func() { waitBriefly(p.done) }
	return p
}

// drain passes on the bytes of r until an error, which may be io.EOF.
func (p *pump) drain(ctx context.Context, r io.Reader) error {
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case chunk := <-p.free:
			if chunk == nil {
				chunk = make([]byte, maxReadBytes)
			}
			n, err := readSome(r, chunk[:maxReadBytes])
			if n > 0 {
				p.filled <- chunk[:n] // there is room for every chunk
			}
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func readSome(r io.Reader, p []byte) (int, error) {
	for range maxEmptyReads {
		if n, err := r.Read(p); n > 0 || err != nil {
			return n, err
		}
	}
	return 0, io.ErrNoProgress
}

// Read returns 0 and nil if nothing has arrived.
func (p *pump) Read(b []byte) (int, error) {
	if len(p.unread) == 0 {
		select {
		case chunk, ok := <-p.filled:
			p.accept(chunk, ok)
		default:
		}
	}
	if p.ended {
		return 0, p.err
	}
	n := copy(b, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

// wait reports whether Read has something new to say before the timeout or the end of ctx.
func (p *pump) wait(ctx context.Context, timeout <-chan time.Time) bool {
	if len(p.unread) > 0 {
		return true
	}
	select {
	case chunk, ok := <-p.filled:
		p.accept(chunk, ok)
		return true
	case <-timeout:
		return false
	case <-ctx.Done():
		return false
	}
}

func (p *pump) accept(chunk []byte, ok bool) {
	if p.chunk != nil {
		p.free <- p.chunk
	}
	p.chunk, p.unread, p.ended = chunk, chunk, !ok
}

// stop ends the goroutine: at once if its read can be interrupted, else when that read returns.
func (p *pump) stop() {
	p.cancel()
	select {
	case <-p.done:
	default:
		p.interrupt()
	}
}
