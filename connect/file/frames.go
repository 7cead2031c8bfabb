package file

import (
	"bytes"
	"cmp"
	"fmt"
	"io"

	"github.com/weirstream/weir/connect"
)

// A framingChoice gives the framing of each partition. Nil means lines.
type framingChoice func(partition string) (connect.Framing, error)

func (choose framingChoice) of(partition string) (connect.Framing, error) {
	if choose == nil {
		return connect.Framing{}, nil
	}
	return choose(partition)
}

// useFraming sets the framing of a framer that has taken nothing.
func (f *framer) useFraming(framing connect.Framing) {
	if f.framing, f.splitter, f.looking = framing, nil, framing.Look != nil; framing.NewSplitter != nil {
		f.splitter = framing.NewSplitter(f.maxLine)
	}
}

// look lets the framing judge the input by its start. It reports false if it needs input and there is none.
func (f *framer) look() bool {
	verdict, err := f.framing.Look(f.pending, f.atEnd && !f.follow)
	switch {
	case err != nil:
		f.err = err
		return false
	case verdict == connect.Unsure:
		return f.readPending(max(minReadBytes, len(f.pending))) || f.err == nil && f.atEnd && !f.follow
	case verdict == connect.IsVariant:
		f.useFraming(*f.framing.Variant)
	}
	f.looking = false
	return true
}

// resumeFraming takes up the framing that a position has, and shows its splitter the header.
func (f *framer) resumeFraming(at position) error {
	if at.text.size == 0 {
		return nil // nothing was taken, so the start is looked at again
	}
	if variant := f.framing.Variant; variant != nil && variant.Name == at.framing {
		f.useFraming(*variant)
	}
	f.looking = false
	if err := at.checkFraming(f.framing); err != nil || at.header == "" {
		return err
	}
	f.header = []byte(at.header)
	_, err := f.splitter.Split(f.header, true)
	return err
}

// stepFrames is [framer.step] for records that are not lines.
func (f *framer) stepFrames(batch *connect.Batch, limit int) bool {
	isFinal := f.atEnd && !f.follow
	if f.searched < len(f.pending) || isFinal {
		if f.takeFrames(batch, limit, isFinal) {
			return true
		}
		if f.searched = len(f.pending); isFinal {
			f.err = cmp.Or(f.err, io.EOF)
		}
		if f.err != nil {
			return false
		}
	}
	// A splitter starts each try from the frame's first byte, so doubling keeps its work linear.
	held := len(f.pending)
	for f.readPending(maxReadBytes) && len(f.pending) < min(2*held, f.maxLine) {
	}
	return len(f.pending) > held || f.atEnd && !f.follow
}

// takeFrames moves frames from pending to the batch. It reports false if it stopped for want of one.
func (f *framer) takeFrames(batch *connect.Batch, limit int, isFinal bool) bool {
	f.searched = 0
	used := 0
	// Moving the position costs more than a small frame does, so it is done for many at once.
	settle := func() {
		f.taken.add(f.pending[:used])
		f.pending, used = f.pending[used:], 0
	}
	defer settle()
	for f.err == nil && len(batch.Items) < limit && len(batch.Data) < connect.BatchBytes {
		frame, err := f.splitter.Split(f.pending[used:], isFinal)
		if err != nil {
			f.err = f.damaged(f.taken.size+int64(used), err)
			return false
		}
		whole := f.pending[used : used+frame.Size]
		switch frame.Kind {
		case connect.NoFrame:
			return false
		case connect.PieceFrame, connect.LastPiece:
			settle()
			f.passPiece(frame, batch)
		case connect.RecordFrame:
			batch.AddValue(f.lines+1, frame.Value)
			used += frame.Size
		case connect.HeaderFrame:
			f.header = bytes.Clone(frame.Value)
			used += frame.Size
		case connect.FillerFrame:
			used, f.barren = used+frame.Size, f.barren+lineCostBytes
		}
		batch.Header = f.header
		f.count(frame.Kind, whole)
	}
	return true
}

// count moves the line or record number past a frame.
func (f *framer) count(kind connect.FrameKind, frame []byte) {
	switch {
	case kind == connect.PieceFrame:
	case f.framing.ByLine:
		f.lines += int64(bytes.Count(frame, []byte("\n")))
		if !bytes.HasSuffix(frame, []byte("\n")) { // only the input's last frame can end so
			f.lines, f.unfinished, f.err = f.lines+1, true, io.EOF
		}
	case kind == connect.RecordFrame || kind == connect.LastPiece:
		f.lines++
	}
}

// passPiece drops a piece of an overlong record. The position stays before the record until it ends.
func (f *framer) passPiece(piece connect.Frame, batch *connect.Batch) {
	if f.long == nil {
		f.long = &longLine{seen: f.taken}
	}
	long := f.long
	long.preview = append(long.preview, piece.Value[:min(len(piece.Value), min(previewBytes, f.maxLine)-len(long.preview))]...)
	long.seen.add(f.pending[:piece.Size])
	if f.pending = f.pending[piece.Size:]; piece.Kind == connect.PieceFrame {
		return
	}
	batch.AddBad(f.lines+1, long.preview, fmt.Errorf("the record is %w: its frame has %d bytes, and the limit is %d",
		connect.ErrTooLarge, long.seen.size-f.taken.size, f.maxLine))
	f.long, f.taken = nil, long.seen
}

func (f *framer) damaged(at int64, err error) error {
	if f.framing.ByLine {
		return err // it names its own line
	}
	return fmt.Errorf("record %d, which starts at byte %d: %w", f.lines+1, at, err)
}
