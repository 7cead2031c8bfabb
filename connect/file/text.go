package file

import (
	"bytes"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// newDecoder is all that turns bytes into text: it obeys and drops a byte-order mark, and passes on
// whatever has none.
func newDecoder() transform.Transformer { return unicode.BOMOverride(transform.Nop) }

// markBytes is how much of its input the decoder looks at.
const markBytes = 3

// firstReadBytes takes in a tiny file at once.
const firstReadBytes = 512

// isConverted reports whether the decoder changes an input with this start. One that it does not can
// be read straight into batches, and resumed at an offset.
func isConverted(start []byte) bool {
	text, _, _ := transform.Bytes(newDecoder(), start)
	return !bytes.Equal(text, start)
}

func isConvertedFile(file io.ReaderAt) (bool, error) {
	var start [markBytes]byte
	n, err := file.ReadAt(start[:], 0)
	if err != nil && err != io.EOF {
		return false, err
	}
	return isConverted(start[:n]), nil
}

// A textReader applies the decoder. Unlike a [transform.Reader] it can go on after the input has
// paused or ended, even in the middle of a character.
type textReader struct {
	input  io.Reader
	follow bool

	decided bool
	decoder transform.Transformer // nil unless the input is converted
	buffer  []byte
	held    []byte // read from the input and not yet passed on
}

func (t *textReader) Read(p []byte) (int, error) {
	for !t.decided {
		n, err := t.hold(firstReadBytes)
		if n == 0 && (err != io.EOF || t.follow) {
			return 0, err
		}
		// A line that is shorter than a mark must not wait for the next.
		t.decided = n == 0 || len(t.held) >= markBytes || bytes.Contains(t.held, []byte("\n"))
		if t.decided && isConverted(t.held[:min(len(t.held), markBytes)]) {
			t.decoder = newDecoder()
		}
	}
	switch {
	case t.decoder != nil:
		return t.convert(p)
	case len(t.held) > 0:
		n := copy(p, t.held)
		t.held = t.held[n:]
		return n, nil
	default:
		return t.input.Read(p)
	}
}

func (t *textReader) convert(p []byte) (int, error) {
	for ended := false; ; {
		n, used, err := t.decoder.Transform(p, t.held, ended)
		t.held = t.held[used:]
		switch {
		case n > 0 || err == transform.ErrShortDst:
			return n, nil
		case ended:
			return 0, io.EOF
		}
		n, err = t.hold(2 * minReadBytes)
		ended = n == 0 && err == io.EOF && !t.follow
		if n == 0 && !ended {
			return 0, err
		}
	}
}

// hold reads once, so that at most size bytes are held.
func (t *textReader) hold(size int) (int, error) {
	if len(t.buffer) < size {
		t.buffer = make([]byte, size)
	}
	kept := copy(t.buffer, t.held)
	n, err := t.input.Read(t.buffer[kept:size])
	t.held = t.buffer[:kept+n]
	return n, err
}
