package file

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

func isGzipName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }

// An unpacker reads the members of a gzip archive. After io.EOF it looks for members added since.
//
// When it follows, a member that is not all there yet gives 0 and nil. A decompressor cannot go on
// after its input has ended, so it runs as a coroutine, which is suspended in the middle of its read.
type unpacker struct {
	input  io.Reader
	follow bool

	packed  *bufio.Reader
	archive *gzip.Reader // nil before the start and at the end, when its memory is not needed
	// inMember says that the input cannot rightly end here.
	inMember, started bool
	err               error

	resume  func() ([]byte, error, bool)
	suspend func([]byte, error) bool
	stop    func()
	unread  []byte
}

func newUnpacker(input io.Reader, follow bool) *unpacker {
	u := &unpacker{input: input, follow: follow}
	u.packed = bufio.NewReaderSize(readerFunc(u.readPacked), 2*minReadBytes)
	return u
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (u *unpacker) Read(p []byte) (n int, err error) {
	switch {
	case u.err != nil:
		return 0, u.err
	case u.follow:
		n, err = u.unpackWhatIsThere(p)
	default:
		n, err = u.unpack(p)
	}
	if err != nil && err != io.EOF {
		u.err = explainGzip(err)
		return n, u.err
	}
	return n, err
}

// unpack returns bytes or an error, and io.EOF only between members.
func (u *unpacker) unpack(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if !u.inMember {
			if err := u.startMember(); err != nil {
				return 0, err
			}
		}
		if n, err = u.archive.Read(p); err == io.EOF {
			u.inMember, err = false, nil
		}
	}
	return n, err
}

func (u *unpacker) startMember() error {
	if _, err := u.packed.Peek(1); err != nil {
		if u.archive = nil; err == io.EOF && !u.started && !u.follow {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	if u.archive == nil {
		u.archive = new(gzip.Reader)
	}
	u.inMember, u.started = true, true
	err := u.archive.Reset(u.packed)
	u.archive.Multistream(false)
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (u *unpacker) unpackWhatIsThere(p []byte) (n int, err error) {
	if u.resume == nil {
		// Probing first keeps the polling of a finished archive cheap.
		if _, err := u.packed.Peek(1); err != nil {
			return 0, err
		}
		u.resume, u.stop = iter.Pull2(u.unpackAll)
	}
	if len(u.unread) == 0 {
		if u.unread, err, _ = u.resume(); err != nil {
			u.close()
			return 0, err
		}
	}
	n = copy(p, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

// unpackAll is the coroutine. It has a buffer of its own, since each Read may bring another.
func (u *unpacker) unpackAll(yield func([]byte, error) bool) {
	u.suspend = yield
	for buffer := make([]byte, maxReadBytes); ; {
		n, err := u.unpack(buffer)
		if n > 0 && !yield(buffer[:n], nil) || err != nil && !yield(nil, err) {
			return
		}
	}
}

func (u *unpacker) readPacked(p []byte) (int, error) {
	for {
		n, err := u.input.Read(p)
		if n > 0 || err != io.EOF || !u.follow || !u.inMember {
			return n, err
		}
		if !u.suspend(nil, nil) {
			return 0, fs.ErrClosed
		}
	}
}

// close ends the coroutine, if there is one.
func (u *unpacker) close() {
	if u.resume != nil {
		u.stop()
		u.resume = nil
	}
}

func explainGzip(err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the gzip archive is cut short (%w); wait until it is complete, or fetch it again", err)
	case errors.Is(err, gzip.ErrHeader):
		return fmt.Errorf("it holds data that is not gzip (%w); fetch it again, or drop the .gz if it is plain text", err)
	case errors.Is(err, gzip.ErrChecksum), errors.As(err, &corrupt):
		return fmt.Errorf("the gzip archive is corrupt (%w); fetch it again, and start over with the reset command", err)
	default:
		return err
	}
}
