package file

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/weirstream/weir/connect"
)

// A watchedFile reads a regular file in order, and fails if what it has read is no longer there.
type watchedFile struct {
	file    *os.File
	follow  bool
	seen    edges
	scratch edges
}

func (w *watchedFile) Read(p []byte) (int, error) {
	n, err := w.file.ReadAt(p, w.seen.size)
	if err != nil && err != io.EOF {
		return 0, err
	}
	// The size alone would miss a file that was emptied and has grown back. Checking after the read
	// leaves no moment at which that could slip through.
	if err := w.scratch.load(w.file, w.seen.fingerprint()); err != nil {
		return 0, err
	}
	if n > 0 {
		w.seen.add(p[:n])
		return n, nil
	}
	if w.follow {
		// Only now, so that a rotated file is read to its end first.
		if _, err := statInPlace(osDisk{}, w.file.Name(), w.file); err != nil {
			return 0, err
		}
	}
	return 0, io.EOF
}

// A fileReader reads a regular file.
type fileReader struct {
	raw     watchedFile
	text    textReader
	framer  *framer
	archive *unpacker // nil unless the file is packed
	// parked is the position of a reader that was opened at the end of a sequential file. Working
	// through that file again is put off until it grows.
	parked *position
}

func openFile(ctx context.Context, path string, framing connect.Framing, stored []byte, follow bool) (connect.Reader, error) {
	file, err := openRegular(path)
	if err != nil {
		if stored != nil && errors.Is(err, fs.ErrNotExist) {
			err = errRemoved
		}
		return nil, inputError(path, err)
	}
	r := &fileReader{raw: watchedFile{file: file, follow: follow}}
	r.text = textReader{input: &r.raw, follow: follow, decided: framing.Binary}
	if isGzipName(path) {
		r.archive = newUnpacker(&r.raw, follow)
		r.text.input = r.archive
	}
	r.framer = newFramer(&r.text, follow)
	r.framer.useFraming(framing)
	if stored != nil {
		if err := r.resume(ctx, stored); err != nil {
			_ = r.Close() // nothing was written
			return nil, inputError(path, err)
		}
	}
	return r, nil
}

func (r *fileReader) resume(ctx context.Context, stored []byte) error {
	at, err := parsePosition(stored)
	if err == nil {
		err = r.framer.resumeFraming(at)
	}
	if err != nil {
		return err
	}
	if at.drained.size == 0 {
		return r.seek(ctx, at)
	}
	r.parked = &at
	if err := r.raw.seen.load(r.raw.file, at.drained); isChange(err) {
		// The same text may have been packed again.
		return r.unpark(ctx)
	} else if err != nil {
		return err
	}
	return r.unparkIfGrown(ctx)
}

func (r *fileReader) unparkIfGrown(ctx context.Context) error {
	var probe [1]byte
	if _, err := r.raw.Read(probe[:]); err == io.EOF {
		return nil
	} else if err != nil {
		return err
	}
	return r.unpark(ctx)
}

func (r *fileReader) unpark(ctx context.Context) error {
	r.raw.seen = edges{}
	if err := r.seek(ctx, *r.parked); err != nil {
		return err
	}
	r.parked = nil
	return nil
}

// seek moves a reader that has read nothing to a position, and checks that it is this file's.
func (r *fileReader) seek(ctx context.Context, at position) error {
	converted, err := isConvertedFile(r.raw.file)
	if err != nil {
		return err
	}
	if r.archive != nil || converted && !r.framer.framing.Binary {
		err = r.discard(ctx, at.text)
	} else {
		err = r.raw.seen.load(r.raw.file, at.text)
		r.framer.taken = r.raw.seen
		r.text.decided = r.text.decided || at.text.size > 0
	}
	if err != nil {
		return err
	}
	r.framer.lines, r.framer.unfinished = at.lines, at.unfinished
	for r.framer.unfinished && r.framer.finishLine() {
	}
	return r.framer.err
}

// discard reads past the text that a fingerprint covers.
func (r *fileReader) discard(ctx context.Context, want fingerprint) error {
	taken := &r.framer.taken
	buffer := make([]byte, min(want.size, maxReadBytes))
	for taken.size < want.size {
		if err := ctx.Err(); err != nil {
			return err
		}
		n, err := r.text.Read(buffer[:min(want.size-taken.size, maxReadBytes)])
		switch {
		case n > 0:
			taken.add(buffer[:n])
		case err == io.EOF:
			return errTruncated
		case err != nil:
			return err
		default:
			return errReplaced // the position is inside a character
		}
	}
	if taken.fingerprint() != want {
		return errReplaced
	}
	return nil
}

func (r *fileReader) sequential() bool { return r.archive != nil || r.text.decoder != nil }

func (r *fileReader) Read(ctx context.Context, batch *connect.Batch, limit int) error {
	err := r.read(ctx, batch, limit)
	switch {
	case r.parked != nil || err == io.EOF || r.sequential() && r.framer.starved:
		batch.Progress = r.raw.seen.size
	case r.sequential():
		// All of the file may be in buffers, but progress that reaches its size says that no record is left.
		batch.Progress = max(r.raw.seen.size-1, 0)
	default:
		batch.Progress = r.framer.taken.size
	}
	if err != nil && err != io.EOF {
		return inputError(r.raw.file.Name(), err)
	}
	return err
}

func (r *fileReader) read(ctx context.Context, batch *connect.Batch, limit int) error {
	if r.parked != nil && r.framer.err == nil {
		if !r.raw.follow {
			return io.EOF
		}
		// A seek that stopped halfway cannot be taken up again, so its error is final.
		r.framer.err = r.unparkIfGrown(ctx)
	}
	if r.parked != nil {
		return r.framer.err
	}
	return r.framer.read(ctx, batch, limit)
}

func (r *fileReader) Position() []byte {
	if r.parked != nil {
		return r.parked.encode()
	}
	at := r.framer.position()
	if r.sequential() && r.framer.drained() && len(r.text.held) == 0 {
		at.drained = r.raw.seen.fingerprint()
	}
	return at.encode()
}

func (r *fileReader) Close() error {
	if r.archive != nil {
		r.archive.close()
	}
	return r.raw.file.Close()
}
