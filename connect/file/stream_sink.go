package file

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"github.com/weirstream/weir/connect"
)

// StreamSink writes each record as a line to a stream such as standard output. The name is for error
// messages. It neither syncs nor closes w, and cannot tell a replay from new output.
//
// A closed pipe is an error. On standard output and error, though, Go ends the process first,
// unless the program ignores or handles SIGPIPE: see [os/signal].
func StreamSink(name string, w io.Writer) connect.Sink { return &streamSink{name: name, stream: w} }

type streamSink struct {
	frames
	name   string
	stream io.Writer
}

// DropsHeaders spares the runtime the making of trace headers.
func (*streamSink) DropsHeaders() {}

func (s *streamSink) Framed(framing connect.Framing) connect.Sink {
	return &streamSink{frames: frames{framing}, name: s.name, stream: s.stream}
}

func (s *streamSink) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	return s.begin(ctx, &streamWriter{name: s.name, stream: s.stream}, position)
}

type streamWriter struct {
	name      string
	stream    io.Writer
	owned     *os.File // the stream, if it is this writer's to close
	coalescer coalescer
	// err is final, since another try would repeat the lines that did get through.
	err error
}

func openStreamWriter(ctx context.Context, path string) (connect.Writer, error) {
	if standard := standardStream(path); standard != nil {
		return &streamWriter{name: path, stream: standard}, nil
	}
	file, err := openSpecial(ctx, path, os.O_WRONLY|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	return &streamWriter{name: path, stream: file, owned: file}, nil
}

func (w *streamWriter) Publish(ctx context.Context, payloads [][]byte) error {
	if w.err != nil {
		return w.err
	}
	if w.owned != nil {
		// A FIFO that nobody empties must not hold up a stop. Devices have no deadlines, and need none.
		defer context.AfterFunc(ctx, func() { _ = w.owned.SetWriteDeadline(time.Now()) })()
	}
	if err := w.coalescer.write(w.stream, payloads, 0); err != nil {
		if errors.Is(err, os.ErrDeadlineExceeded) && ctx.Err() != nil {
			err = ctx.Err()
		}
		w.err = outputError(w.name, err)
	}
	return w.err
}

func (w *streamWriter) Position() []byte { return []byte{} }

func (w *streamWriter) Close() error {
	if w.owned == nil {
		return nil
	}
	if err := w.owned.Close(); err != nil {
		return outputError(w.name, err)
	}
	return nil
}
