package file

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/weirstream/weir/connect"
)

// coalesceBytes is the size up to which payloads are gathered into one write.
const coalesceBytes = 256 << 10

var errNewline = errors.New("the value contains a newline, so it cannot be written as one line; " +
	"use a codec that escapes newlines, such as JSON")

// frames is the Frame method of every sink in this package.
type frames struct{ framing connect.Framing }

func (f *frames) Frame(payload []byte, r *connect.Record) ([]byte, error) {
	if f.framing.Append != nil {
		return f.framing.Append(payload, r.Value), nil
	}
	if bytes.IndexByte(r.Value, '\n') >= 0 {
		return payload, errNewline
	}
	return append(append(payload, r.Value...), '\n'), nil
}

// begin writes the header, if there is one and the writer is the sink's first.
func (f *frames) begin(ctx context.Context, w connect.Writer, position []byte) (connect.Writer, error) {
	if position != nil || len(f.framing.Header) == 0 {
		return w, nil
	}
	if err := w.Publish(ctx, [][]byte{f.framing.Header}); err != nil {
		_ = w.Close() // the first error says more
		return nil, err
	}
	return w, nil
}

func totalBytes(payloads [][]byte) (n int64) {
	for _, payload := range payloads {
		n += int64(len(payload))
	}
	return n
}

// A coalescer writes payloads in few calls. Unlike a [bufio.Writer] it never cuts one, so log
// messages on the same stream fall between lines.
type coalescer struct{ gathered []byte }

// write writes all but the first skip bytes of the payloads.
func (c *coalescer) write(w io.Writer, payloads [][]byte, skip int64) error {
	c.gathered = c.gathered[:0]
	for _, payload := range payloads {
		skipped := min(skip, int64(len(payload)))
		payload, skip = payload[skipped:], skip-skipped
		if len(c.gathered)+len(payload) > coalesceBytes {
			if err := writeAll(w, c.gathered); err != nil {
				return err
			}
			c.gathered = c.gathered[:0]
		}
		if len(payload) < coalesceBytes {
			c.gathered = append(c.gathered, payload...)
		} else if err := writeAll(w, payload); err != nil {
			return err
		}
	}
	return writeAll(w, c.gathered)
}

func writeAll(w io.Writer, p []byte) error {
	if len(p) == 0 {
		return nil
	}
	n, err := w.Write(p)
	if err == nil && n < len(p) {
		return io.ErrShortWrite
	}
	return err
}
