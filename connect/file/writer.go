package file

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/weirstream/weir/connect"
)

// A fileWriter publishes to a regular file.
//
// Its position moves only after a sync, so what a position covers survives any crash, and what lies
// beyond can only be part of the one Publish that came next. The runtime repeats that Publish, which
// is therefore safe to complete. What remains is the risk of a second program that writes to the
// file at the same time: there is no lock, so it is noticed but not kept out.
type fileWriter struct {
	disk      disk
	path      string
	file      diskFile
	framing   connect.Framing
	published edges
	checksum  checksum
	coalescer coalescer

	// replaying says that an attempt at the next Publish may have left bytes beyond the position.
	replaying bool
	// syncFailed says that those bytes must be written again even if they read back well, since a
	// kernel may keep them in its cache and never store them.
	syncFailed bool
}

// moveTo checks that the file still holds what a position says, and takes that position.
func (w *fileWriter) moveTo(at position) (err error) {
	if err := w.published.load(w.file, at.text); err != nil {
		return err
	}
	if w.checksum, err = checksumOf(w.file, at.text.size); err == nil && at.checksum != 0 && w.checksum != at.checksum {
		return errEdited
	}
	return err
}

func (w *fileWriter) Publish(_ context.Context, payloads [][]byte) error {
	if err := w.publish(payloads); err != nil {
		return outputError(w.path, err)
	}
	return nil
}

func (w *fileWriter) publish(payloads [][]byte) error {
	start, total := w.published.size, totalBytes(payloads)
	var leftover int64
	if w.replaying {
		leftover = total
	}
	size, err := w.checkSize(start, start+leftover)
	if err != nil {
		return err
	}
	if err := new(edges).load(w.file, w.published.fingerprint()); err != nil {
		return err
	}
	if total == 0 {
		w.replaying = false
		return nil
	}

	intact, err := w.compare(payloads, size)
	if err != nil {
		return err
	}
	if w.syncFailed {
		intact = 0
	}
	w.replaying = true
	if err := w.coalescer.write(io.NewOffsetWriter(w.file, start+intact), payloads, intact); err != nil {
		return err
	}
	// Even if all was there: the process that wrote it may have died before its sync.
	if err := w.file.Sync(); err != nil {
		w.syncFailed = true
		return err
	}
	if _, err := w.checkSize(start+total, start+total); err != nil {
		return err
	}
	for _, payload := range payloads {
		w.checksum = w.checksum.with(payload, w.published.size)
		w.published.add(payload)
	}
	w.replaying, w.syncFailed = false, false
	return nil
}

// checkSize returns the size of the file, which must be within bounds and still have its name.
func (w *fileWriter) checkSize(least, most int64) (int64, error) {
	info, err := statInPlace(w.disk, w.path, w.file)
	switch {
	case err != nil:
		return 0, err
	case info.Size() < least:
		return 0, errTruncated
	case info.Size() > most:
		return 0, foreignData(most)
	default:
		return info.Size(), nil
	}
}

// compare checks the file from the position up to size against the payloads, and returns how many of
// their leading bytes it has. A power loss leaves zeros where it lost data, so those may differ.
func (w *fileWriter) compare(payloads [][]byte, size int64) (intact int64, err error) {
	start := w.published.size
	intact = size - start
	buffer := make([]byte, min(intact, coalesceBytes))
	offset := start
	for _, payload := range payloads {
		for len(payload) > 0 && offset < size {
			found := buffer[:min(int64(len(payload)), size-offset, coalesceBytes)]
			if err := readAt(w.file, found, offset); err != nil {
				return 0, err
			}
			hole, foreign := differences(found, payload[:len(found)])
			if foreign >= 0 {
				return 0, foreignData(offset + int64(foreign))
			}
			if hole >= 0 {
				intact = min(intact, offset+int64(hole)-start)
			}
			payload, offset = payload[len(found):], offset+int64(len(found))
		}
	}
	return intact, nil
}

// differences returns the indexes, or -1, of the first wrong byte that is zero and the first that is not.
func differences(found, want []byte) (hole, foreign int) {
	hole = -1
	if bytes.Equal(found, want) {
		return hole, -1
	}
	for i, c := range found {
		switch {
		case c == want[i]:
		case c != 0:
			return hole, i
		case hole < 0:
			hole = i
		}
	}
	return hole, -1
}

func foreignData(offset int64) error {
	return fmt.Errorf("after its first %d bytes it holds data that this state did not write; "+
		"cut it back to that size, or start over with the reset command and then --overwrite", offset)
}

func (w *fileWriter) Position() []byte {
	return position{text: w.published.fingerprint(), checksum: w.checksum, framing: w.framing.Name, header: string(w.framing.Header)}.encode()
}

func (w *fileWriter) Close() error {
	if err := w.file.Close(); err != nil {
		return outputError(w.path, err)
	}
	return nil
}
