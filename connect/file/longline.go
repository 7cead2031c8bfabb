package file

import (
	"bytes"
	"fmt"

	"github.com/weirstream/weir/connect"
)

// previewBytes is how much of an overlong line its dead letter shows.
const previewBytes = 4 << 10

// A longLine is what a framer keeps of a line that is over the limit.
type longLine struct {
	preview []byte
	// seen runs ahead of the framer's position, which must stay before the line until it ends.
	seen  edges
	blank bool
}

func (l *longLine) add(text []byte) {
	l.blank = l.blank && isBlank(text)
	l.seen.add(text)
}

// startLongLine notes that text begins with an overlong line. It takes none of it.
func (f *framer) startLongLine(text []byte) {
	f.long = &longLine{
		preview: bytes.Clone(text[:min(previewBytes, f.maxLine)]),
		seen:    f.taken,
		blank:   true,
	}
	f.searched = 0
}

// passLongLine drops the next piece of the overlong line. It reports false if there is none yet.
func (f *framer) passLongLine(batch *connect.Batch) bool {
	piece, rest, ended := bytes.Cut(f.pending, []byte("\n"))
	f.long.add(piece)
	f.pending = rest
	if !ended {
		f.shrink()
		return f.readPending(maxReadBytes)
	}
	f.endLongLine(batch)
	f.taken.add([]byte("\n"))
	return true
}

func (f *framer) endLongLine(batch *connect.Batch) {
	line, size := f.long, f.long.seen.size-f.taken.size
	f.long, f.taken = nil, line.seen
	f.lines++
	if line.blank {
		return
	}
	if line.seen.endsWith('\r') {
		size--
	}
	batch.AddBad(f.lines, line.preview,
		fmt.Errorf("the line is %w: it has %d bytes, and the limit is %d", connect.ErrTooLarge, size, f.maxLine))
}
