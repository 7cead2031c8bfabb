package file

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strings"
	"testing"
)

// modelPosition decodes a position field by field.
func modelPosition(b []byte) (position, bool) {
	var stored struct {
		Version, Flags uint8
		Lines, Size    int64
		Head, Tail     uint64
	}
	var drained struct {
		Size       int64
		Head, Tail uint64
	}
	r := bytes.NewReader(b)
	if binary.Read(r, binary.LittleEndian, &stored) != nil || stored.Version != 1 || stored.Flags > 15 {
		return position{}, false
	}
	if stored.Flags&2 != 0 && (binary.Read(r, binary.LittleEndian, &drained) != nil || drained.Size <= 0) {
		return position{}, false
	}
	var sum uint64
	if stored.Flags&8 != 0 && (binary.Read(r, binary.LittleEndian, &sum) != nil || sum == 0 || sum>>32 != 0) {
		return position{}, false
	}
	unfinished := stored.Flags%2 == 1
	rest := string(b[len(b)-r.Len():])
	framing, header, isCut := strings.Cut(rest, "\x00")
	if stored.Flags&4 == 0 && rest != "" || stored.Flags&4 != 0 && (!isCut || framing == "") {
		return position{}, false
	}
	if stored.Lines < 0 || stored.Lines > stored.Size || unfinished && stored.Lines == 0 {
		return position{}, false
	}
	return position{
		text:       fingerprint{stored.Size, stored.Head, stored.Tail},
		lines:      stored.Lines,
		unfinished: unfinished,
		drained:    fingerprint{drained.Size, drained.Head, drained.Tail},
		checksum:   checksum(sum),
		framing:    framing,
		header:     header,
	}, true
}

func FuzzPosition(f *testing.F) {
	full := position{text: fingerprint{90, 1, 2}, lines: 7, unfinished: true, drained: fingerprint{40, 3, 4}, checksum: 5, framing: "csv", header: "a,b\n"}.encode()
	f.Add(position{}.encode())
	for i := range full {
		f.Add(full[:i+1])
		damaged := bytes.Clone(full)
		damaged[i] ^= 0x82
		f.Add(damaged)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		got, err := parsePosition(b)
		if want, ok := modelPosition(b); ok != (err == nil) || got != want {
			t.Fatalf("got %+v and %v, want %+v and success %t", got, err, want, ok)
		}
		if err == nil && !bytes.Equal(got.encode(), b) {
			t.Fatalf("%x encodes again as %x", b, got.encode())
		}
	})
}

func TestChecksumEndsWhereAResumeStopsReading(t *testing.T) {
	if got, want := checksum(0).with([]byte("123456789more"), summedBytes-9).with([]byte("later"), summedBytes+4), checksum(0xE3069283); got != want {
		t.Errorf("got %x, want %x", got, want)
	}
}

// Positions outlive the program that wrote them, so a change here needs a new version.
func TestPositionFormatIsFixed(t *testing.T) {
	var e edges
	e.add([]byte(strings.Repeat("some line\n", 100)))
	const want = "01006400000000000000e803000000000000adc16f10fce54b30c1ce8af1ed11868f"
	if got := hex.EncodeToString(position{text: e.fingerprint(), lines: 100}.encode()); got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
