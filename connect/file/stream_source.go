package file

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connect"
)

// quietAfter is how long a Read waits for a stream's next record. Without the wait, every short gap
// in a busy pipe would count as having caught up, and send the runtime to sleep.
const quietAfter = 10 * time.Millisecond

var errNoResume = errors.New("it is a stream, which can be read only once and from its start; " +
	"save it to a file to make the run resumable")

// StreamSource reads the lines of a stream such as standard input, as one sequential partition with the
// given name. It can be opened once, and only at its start.
//
// A goroutine reads up to 1 MiB ahead. Closing the partition's reader leaves r open. It ends that
// goroutine at once if r has read deadlines, and else when the read under way returns.
//
// A stream that has ended cannot finish its last line, so that line is a record even when following.
func StreamSource(name string, r io.Reader) connect.Source {
	return &streamSource{name: name, stream: r, opened: new(atomic.Bool)}
}

type streamSource struct {
	name    string
	stream  io.Reader
	opened  *atomic.Bool
	framing framingChoice
}

func (s *streamSource) Framed(framingOf func(string) (connect.Framing, error)) connect.Source {
	framed := *s
	framed.framing = framingOf
	return &framed
}

func streamPartition(name string) connect.Partition {
	return connect.Partition{Name: name, File: true, Sequential: true}
}

func (s *streamSource) Partitions(context.Context) ([]connect.Partition, error) {
	return []connect.Partition{streamPartition(s.name)}, nil
}

func (s *streamSource) Open(_ context.Context, _ string, position []byte, follow bool) (connect.Reader, error) {
	if position != nil || s.opened.Swap(true) {
		return nil, inputError(s.name, errNoResume)
	}
	framing, err := s.framing.of(s.name)
	if err != nil {
		return nil, inputError(s.name, err)
	}
	return newStreamReader(s.name, pumpReader(s.stream), framing, follow), nil
}

type streamReader struct {
	name   string
	follow bool
	pump   *pump
	framer *framer
}

func newStreamReader(name string, p *pump, framing connect.Framing, follow bool) *streamReader {
	f := newFramer(&textReader{input: p, decided: framing.Binary}, false)
	f.useFraming(framing)
	return &streamReader{name: name, follow: follow, pump: p, framer: f}
}

func (r *streamReader) Read(ctx context.Context, batch *connect.Batch, limit int) error {
	err := r.framer.read(ctx, batch, limit)
	if err == nil && len(batch.Items) == 0 && limit > 0 {
		timeout := time.After(quietAfter)
		for err == nil && len(batch.Items) == 0 && r.pump.wait(ctx, timeout) {
			err = r.framer.read(ctx, batch, limit)
		}
	}
	batch.Progress = r.framer.taken.size
	switch {
	case err == io.EOF && r.follow:
		return nil
	case err == io.EOF || err == nil:
		return err
	default:
		return inputError(r.name, err)
	}
}

func (r *streamReader) Position() []byte { return r.framer.position().encode() }

func (r *streamReader) Close() error {
	r.pump.stop()
	return nil
}
