package file

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/zeebo/xxh3"
)

// edgeBytes is how much of each end a fingerprint covers. Stored positions depend on it.
const edgeBytes = 512

// The ways in which a file can stop being the one that a fingerprint describes.
var (
	errTruncated = errors.New("was truncated")
	errReplaced  = errors.New("was replaced or rewritten")
	errEdited    = errors.New("was edited")
	errRemoved   = errors.New("was removed or renamed")
)

func isChange(err error) bool {
	return errors.Is(err, errTruncated) || errors.Is(err, errReplaced) || errors.Is(err, errEdited) || errors.Is(err, errRemoved)
}

// A fingerprint recognises the first size bytes of a file without reading them all.
type fingerprint struct {
	size       int64
	head, tail uint64
}

// edges keeps both ends of the bytes that have passed, so a fingerprint needs no I/O, and describes
// what was really read or written even if the file has changed since.
type edges struct {
	size       int64
	head, tail [edgeBytes]byte
}

// width is how much of head and tail is in use.
func (e *edges) width() int { return int(min(e.size, edgeBytes)) }

func (e *edges) add(p []byte) {
	width := e.width()
	copy(e.head[width:], p)
	fresh := p[max(0, len(p)-edgeBytes):]
	kept := min(width, edgeBytes-len(fresh))
	copy(e.tail[:], e.tail[width-kept:width])
	copy(e.tail[kept:], fresh)
	e.size += int64(len(p))
}

func (e *edges) endsWith(c byte) bool { return e.size > 0 && e.tail[e.width()-1] == c }

func (e *edges) fingerprint() fingerprint {
	width := e.width()
	return fingerprint{size: e.size, head: xxh3.Hash(e.head[:width]), tail: xxh3.Hash(e.tail[:width])}
}

// load takes the edges from a file, and fails unless they are the wanted ones.
func (e *edges) load(file io.ReaderAt, want fingerprint) error {
	e.size = want.size
	width := e.width()
	if err := readAt(file, e.tail[:width], e.size-int64(width)); err != nil {
		return err
	}
	if e.size <= edgeBytes {
		e.head = e.tail
	} else if err := readAt(file, e.head[:], 0); err != nil {
		return err
	}
	if e.fingerprint() != want {
		return errReplaced
	}
	return nil
}

// summedBytes is how much of an output's start its checksum covers. It bounds what a resume reads.
// Stored positions depend on it.
const summedBytes = 256 << 20

// A checksum is the CRC-32C of an output. It shows an edit that keeps the length and both edges.
type checksum uint32

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// with adds the bytes at an offset, which is where those before them ended.
func (c checksum) with(p []byte, offset int64) checksum {
	return checksum(crc32.Update(uint32(c), castagnoli, p[:min(int64(len(p)), max(summedBytes-offset, 0))]))
}

func checksumOf(file io.ReaderAt, size int64) (sum checksum, err error) {
	size = min(size, summedBytes)
	buffer := make([]byte, min(size, 1<<20))
	for offset := int64(0); offset < size && err == nil; offset += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), size-offset)]
		err = readAt(file, buffer, offset)
		sum = sum.with(buffer, offset)
	}
	return sum, err
}

// readAt fills p with bytes that the file is known to have had.
func readAt(file io.ReaderAt, p []byte, offset int64) error {
	n, err := file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case err == io.EOF:
		return errTruncated
	default:
		return err
	}
}
