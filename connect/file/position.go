package file

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weirstream/weir/connect"
)

// A position is stored as its version, a byte of flags, the line count and one or two fingerprints.
// An output's has its checksum next. Every number takes eight bytes, least significant first. Unless
// the records are lines, the framing's name, a zero byte and the header follow.
const (
	positionVersion  = 1
	fingerprintBytes = 24
	positionBytes    = 2 + 8 + fingerprintBytes

	flagUnfinished = 1 << 0
	flagDrained    = 1 << 1
	flagFramed     = 1 << 2
	flagSummed     = 1 << 3
)

var errBadPosition = errors.New("the stored position is damaged or comes from another connector; " +
	"bind the name as before, or start over with the reset command")

// A position says how far a file was read or written.
type position struct {
	// text covers the bytes before the position, after any unpacking and conversion.
	text  fingerprint
	lines int64
	// unfinished says that the last line was taken as a record although it had no newline.
	unfinished bool
	// drained, unless zero, covers the whole of a packed or converted file that has no more records.
	drained fingerprint
	// checksum, unless zero, is that of an output.
	checksum checksum
	// framing is empty for lines. header is kept here so that a resume need not look for it again.
	framing, header string
}

func (p position) checkFraming(now connect.Framing) error {
	if p.framing == now.Name {
		return nil
	}
	return fmt.Errorf("its format was %s and is now %s; use the codec that it had, or start over with the reset command",
		cmp.Or(p.framing, "lines"), cmp.Or(now.Name, "lines"))
}

func (p position) encode() []byte {
	b := make([]byte, 2, positionBytes+fingerprintBytes)
	b[0] = positionVersion
	b = binary.LittleEndian.AppendUint64(b, uint64(p.lines))
	b = appendFingerprint(b, p.text)
	if p.unfinished {
		b[1] |= flagUnfinished
	}
	if p.drained.size > 0 {
		b[1] |= flagDrained
		b = appendFingerprint(b, p.drained)
	}
	if p.checksum != 0 {
		b[1] |= flagSummed
		b = binary.LittleEndian.AppendUint64(b, uint64(p.checksum))
	}
	if p.framing != "" {
		b[1] |= flagFramed
		b = append(append(append(b, p.framing...), 0), p.header...)
	}
	return b
}

func parsePosition(b []byte) (position, error) {
	if len(b) < positionBytes || b[0] == 0 {
		return position{}, errBadPosition
	}
	if b[0] > positionVersion {
		return position{}, fmt.Errorf("the stored position has version %d, and this program knows only %d; "+
			"run the newer program that wrote it, or start over with the reset command", b[0], positionVersion)
	}
	flags, rest := b[1], b[positionBytes:]
	p := position{
		lines:      int64(binary.LittleEndian.Uint64(b[2:])),
		text:       parseFingerprint(b[10:]),
		unfinished: flags&flagUnfinished != 0,
	}
	if flags&flagDrained != 0 && len(rest) >= fingerprintBytes {
		p.drained, rest = parseFingerprint(rest), rest[fingerprintBytes:]
	}
	if flags&flagSummed != 0 && len(rest) >= 8 {
		p.checksum, rest = checksum(binary.LittleEndian.Uint64(rest)), rest[8:]
	}
	if name, header, found := bytes.Cut(rest, []byte{0}); found {
		p.framing, p.header = string(name), string(header)
	}
	wellFormed := bytes.Equal(p.encode(), b)
	possible := p.lines >= 0 && p.lines <= p.text.size && (p.lines > 0 || !p.unfinished)
	if !wellFormed || !possible {
		return position{}, errBadPosition
	}
	return p, nil
}

func appendFingerprint(b []byte, f fingerprint) []byte {
	b = binary.LittleEndian.AppendUint64(b, uint64(f.size))
	b = binary.LittleEndian.AppendUint64(b, f.head)
	return binary.LittleEndian.AppendUint64(b, f.tail)
}

func parseFingerprint(b []byte) fingerprint {
	return fingerprint{
		size: int64(binary.LittleEndian.Uint64(b)),
		head: binary.LittleEndian.Uint64(b[8:]),
		tail: binary.LittleEndian.Uint64(b[16:]),
	}
}
