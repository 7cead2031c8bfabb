package file

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
)

func isGzipName(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }

// An unpacker reads the members of a gzip archive. After io.EOF it looks for members added since.
type unpacker struct {
	input  io.Reader
	follow bool

	archive *gzip.Reader // nil before the start and at the end, when its memory is not needed
	started bool
	err     error
}

func (u *unpacker) Read(p []byte) (int, error) {
	if u.err != nil {
		return 0, u.err
	}
	n, err := u.unpack(p)
	if err == io.EOF {
		u.archive = nil
	} else if err != nil {
		u.err = explainGzip(err)
		return n, u.err
	}
	return n, err
}

func (u *unpacker) unpack(p []byte) (int, error) {
	if u.archive == nil {
		// Probing with one byte keeps the polling of a finished archive cheap.
		var first [1]byte
		if _, err := io.ReadFull(u.input, first[:]); err != nil {
			if err == io.EOF && !u.started && !u.follow {
				err = io.ErrUnexpectedEOF
			}
			return 0, err
		}
		packed := io.MultiReader(strings.NewReader(string(first[:])), u.input)
		archive, err := gzip.NewReader(bufio.NewReaderSize(packed, 2*minReadBytes))
		if err != nil {
			return 0, err
		}
		u.archive, u.started = archive, true
	}
	return u.archive.Read(p)
}

func explainGzip(err error) error {
	var corrupt flate.CorruptInputError
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("the gzip archive is cut short (%w); wait until it is complete, or fetch it again", err)
	case errors.Is(err, gzip.ErrHeader):
		return fmt.Errorf("it holds data that is not gzip (%w); fetch it again, or drop the .gz if it is plain text", err)
	case errors.Is(err, gzip.ErrChecksum), errors.As(err, &corrupt):
		return fmt.Errorf("the gzip archive is corrupt (%w); fetch it again, and start with new state", err)
	default:
		return err
	}
}
