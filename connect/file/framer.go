package file

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/weirstream/weir/connect"
)

const (
	// Reads are sized to what the batch still wants, within these bounds. The lower one spreads a
	// system call over many small batches; the upper one bounds what a reader holds between them.
	minReadBytes = 8 << 10
	maxReadBytes = 64 << 10

	// trimmedBytes is the most by which a line, without its newline, can exceed its record.
	trimmedBytes = len("\r")

	// maxBarrenBytes bounds the time that goes into passing over one record, or blank lines. A small
	// archive can unpack to much more, and a device can have no end.
	maxBarrenBytes = 2 << 30
	// lineCostBytes is what a line adds to that besides its length, so that short ones take no longer.
	lineCostBytes = 64
)

var (
	errLineExtended = errors.New("has grown in the middle of a line that was already read as a record")
	errBarren       = errors.New("it goes on for 2 GiB, or for millions of blank lines, with no end of a record, so it is damaged " +
		"or in another format; mend it, or choose the codec that wrote it")
)

// A framer cuts its input into records. Lines it reads into the batch itself, and copies only what is
// left over. Any other framing it leaves to a splitter.
type framer struct {
	// input returns 0 and nil if it has nothing now. It may go on after io.EOF, and must repeat an
	// error that it returned together with bytes.
	input   io.Reader
	follow  bool
	maxLine int
	// barren counts the bytes read since the last record, up to maxBarren.
	barren, maxBarren int64

	framing  connect.Framing
	splitter connect.Splitter // nil for lines
	// looking says that the framing has yet to see enough of the input's start.
	looking bool

	// The position: all that has been handed over or passed by.
	taken      edges
	lines      int64
	unfinished bool
	header     []byte

	buffer   []byte
	pending  []byte    // the part of buffer that was read and is not yet taken
	searched int       // pending[:searched] has no end of a record
	long     *longLine // set while passing over a line that is too long
	meanLine int       // in bytes, of recent lines

	starved bool  // the last call of read gave all the records that there are now
	atEnd   bool  // the last read met io.EOF
	err     error // final; io.EOF once everything is taken
}

func newFramer(input io.Reader, follow bool) *framer {
	return &framer{input: input, follow: follow, maxLine: connect.MaxRecordBytes, maxBarren: maxBarrenBytes}
}

func (f *framer) position() position {
	return position{
		text: f.taken.fingerprint(), lines: f.lines, unfinished: f.unfinished, framing: f.framing.Name, header: string(f.header),
	}
}

// drained says that the input, as it is now, holds no further record, followed or not.
func (f *framer) drained() bool {
	return f.err == io.EOF || f.err == nil && f.atEnd && len(f.pending) == 0 && f.long == nil
}

// read is [connect.Reader.Read]. A failure waits until the records before it have been handed over.
func (f *framer) read(ctx context.Context, batch *connect.Batch, limit int) error {
	f.starved = false
	for f.err == nil && len(batch.Items) < limit && len(batch.Data) < connect.BatchBytes {
		if err := ctx.Err(); err != nil {
			if len(batch.Items) == 0 {
				return err
			}
			break
		}
		if f.step(batch, limit) {
			continue
		}
		if f.starved = f.err == nil; f.starved && f.atEnd && !f.follow {
			f.takeLast(batch)
		}
		break
	}
	if f.shrink(); len(batch.Items) > 0 {
		f.barren = 0
	}
	if f.err != io.EOF && len(batch.Items) > 0 {
		return nil
	}
	return f.err
}

// step does a bounded amount of work. It reports false if it needs input and there is none.
func (f *framer) step(batch *connect.Batch, limit int) bool {
	switch {
	case f.looking:
		return f.look()
	case f.unfinished:
		return f.finishLine()
	case f.splitter != nil:
		return f.stepFrames(batch, limit)
	case f.long != nil:
		return f.passLongLine(batch)
	case f.searched < len(f.pending):
		used, end := f.split(f.pending, batch, limit)
		batch.Data = append(batch.Data, f.pending[:end]...)
		f.pending = f.pending[used:]
		return true
	case len(f.pending) > f.maxLine+trimmedBytes:
		f.startLongLine(f.pending)
		return true
	case len(f.pending) > minReadBytes:
		// Moving this much to the batch and back at every try would take quadratic time.
		return f.readPending(maxReadBytes)
	default:
		return f.readDirect(batch, limit)
	}
}

// readDirect reads into the batch, behind a copy of the line that the last read left open.
func (f *framer) readDirect(batch *connect.Batch, limit int) bool {
	wanted := int64(min(limit-len(batch.Items), maxReadBytes)) * int64(f.meanLine)
	size := max(minReadBytes, int(min(wanted, maxReadBytes, int64(connect.BatchBytes-len(batch.Data)))))

	base, carried := len(batch.Data), len(f.pending)
	batch.Data = slices.Grow(batch.Data, carried+size)
	text := batch.Data[base : base+carried+size]
	n := f.fill(text[carried:])
	if n == 0 {
		return false
	}
	copy(text, f.pending)
	text = text[:carried+n]

	used, end := f.split(text, batch, limit)
	batch.Data = batch.Data[:base+end]
	f.buffer = append(f.buffer[:0], text[used:]...)
	f.pending = f.buffer
	return true
}

// readPending adds up to size bytes to pending.
func (f *framer) readPending(size int) bool {
	held := len(f.pending)
	if cap(f.pending) < held+size {
		if cap(f.buffer) < held+size {
			f.buffer = make([]byte, 0, max(held, min(2*held, f.maxLine+trimmedBytes))+size)
		}
		f.pending = append(f.buffer[:0], f.pending...)
	}
	n := f.fill(f.pending[held : held+size])
	f.pending = f.pending[:held+n]
	return n > 0
}

func (f *framer) fill(p []byte) int {
	if f.barren > f.maxBarren {
		f.err = errBarren
		return 0
	}
	n, err := f.input.Read(p)
	f.barren += int64(n)
	f.atEnd = n == 0 && err == io.EOF
	if n == 0 && !f.atEnd {
		f.err = err
	}
	return n
}

// split takes the complete lines of text, and adds items for them as if text came next in
// batch.Data. It returns how many bytes it took, and where the last item ends.
func (f *framer) split(text []byte, batch *connect.Batch, limit int) (used, end int) {
	base, items, lines := len(batch.Data), batch.Items, f.lines
	from := f.searched
	f.searched = 0
	tooLong := false
	for len(items) < limit {
		i := bytes.IndexByte(text[from:], '\n')
		if i < 0 {
			f.searched = len(text) - used
			break
		}
		start, stop := used, withoutCR(text, used, from+i)
		if tooLong = stop-start > f.maxLine; tooLong {
			break
		}
		lines++
		if !isBlank(text[start:stop]) {
			items = append(items, connect.Item{Start: uint32(base + start), End: uint32(base + stop), Offset: lines})
			end = stop
		}
		used = from + i + 1
		from = used
	}
	if used > 0 {
		f.meanLine = used/int(lines-f.lines) + 1
		f.barren += (lines - f.lines) * lineCostBytes
		f.taken.add(text[:used])
	}
	batch.Items, f.lines = items, lines
	if tooLong {
		f.startLongLine(text[used:])
	}
	return used, end
}

// takeLast ends the input, whose last line may have no newline. If that line is blank the position
// stays before it, since it may yet turn out to be the start of a record.
func (f *framer) takeLast(batch *connect.Batch) {
	last := f.pending[:withoutCR(f.pending, 0, len(f.pending))]
	if len(last) > f.maxLine {
		f.startLongLine(f.pending)
		f.long.add(f.pending)
	}
	switch {
	case f.long != nil && !f.long.blank:
		f.endLongLine(batch)
		f.unfinished = true
	case f.long == nil && !isBlank(last):
		f.lines++
		batch.AddValue(f.lines, last)
		f.taken.add(f.pending)
		f.unfinished = true
	}
	f.buffer, f.pending, f.searched, f.long = nil, nil, 0, nil
	f.err = io.EOF
}

// finishLine takes the ending of a line that became a record without one. Anything else there means
// that the record was only a part of its line.
func (f *framer) finishLine() bool {
	ending := f.pending
	if !f.taken.endsWith('\r') {
		ending = bytes.TrimPrefix(ending, []byte("\r"))
	}
	switch {
	case len(ending) == 0:
		return f.readPending(minReadBytes)
	case ending[0] != '\n':
		f.err = errLineExtended
		return false
	}
	used := len(f.pending) - len(ending) + 1
	f.taken.add(f.pending[:used])
	f.pending, f.unfinished = f.pending[used:], false
	return true
}

// shrink lets go of the memory that a long line needed.
func (f *framer) shrink() {
	if cap(f.buffer) > 4*maxReadBytes && len(f.pending) <= maxReadBytes {
		f.buffer = append([]byte(nil), f.pending...)
		f.pending = f.buffer
	}
}

// withoutCR returns where the record in the line text[start:stop] ends.
func withoutCR(text []byte, start, stop int) int {
	if stop > start && text[stop-1] == '\r' {
		return stop - 1
	}
	return stop
}

// isBlank knows only ASCII white space, since the text need not be UTF-8.
func isBlank(text []byte) bool {
	for _, c := range text {
		if c != ' ' && (c < '\t' || c > '\r') {
			return false
		}
	}
	return true
}
