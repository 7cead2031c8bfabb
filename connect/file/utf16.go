package file

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const utf16MarkBytes = 2

func isUTF16Mark(start []byte) bool {
	return string(start) == "\xFF\xFE" || string(start) == "\xFE\xFF"
}

// startsAsUTF16 reports whether a file begins with a UTF-16 byte-order mark.
func startsAsUTF16(file io.ReaderAt) (bool, error) {
	var start [utf16MarkBytes]byte
	n, err := file.ReadAt(start[:], 0)
	if err != nil && err != io.EOF {
		return false, err
	}
	return isUTF16Mark(start[:n]), nil
}

// A textReader converts its input to UTF-8 if it starts with a UTF-16 byte-order mark, and else
// passes it on. Unlike a [transform.Reader] it can go on after the input has paused or ended, even
// in the middle of a character.
type textReader struct {
	input  io.Reader
	follow bool

	decided bool
	utf16   transform.Transformer // nil unless the input is UTF-16
	buffer  []byte
	held    []byte // read from the input and not yet passed on
}

func (t *textReader) Read(p []byte) (int, error) {
	for !t.decided {
		n, err := t.hold(utf16MarkBytes)
		if n == 0 && (err != io.EOF || t.follow) {
			return 0, err
		}
		t.decided = n == 0 || len(t.held) == utf16MarkBytes
		if isUTF16Mark(t.held) {
			t.utf16 = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder()
		}
	}
	switch {
	case t.utf16 != nil:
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
		n, used, err := t.utf16.Transform(p, t.held, ended)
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
