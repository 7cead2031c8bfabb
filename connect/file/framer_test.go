package file

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/connect"
)

// A trickle gives out its text in pieces of random size, with pauses.
type trickle struct {
	text  string
	piece int
	rng   *rand.Rand
}

func (t *trickle) Read(p []byte) (int, error) {
	if t.text == "" {
		return 0, io.EOF
	}
	n := copy(p, t.text[:min(len(t.text), t.rng.IntN(t.piece+1))])
	t.text = t.text[n:]
	return n, nil
}

// modelLines frames text in the most obvious way.
func modelLines(text string, maxLine int, follow bool) []string {
	lines := strings.Split(text, "\n")
	if follow {
		lines = lines[:len(lines)-1]
	}
	var records []string
	for i, line := range lines {
		line = strings.TrimSuffix(line, "\r")
		switch {
		case strings.Trim(line, " \t\r\v\f") == "":
		case len(line) > maxLine:
			records = append(records, fmt.Sprintf("%d:%s (the line is too large: it has %d bytes, and the limit is %d)",
				i+1, line[:min(maxLine, previewBytes)], len(line), maxLine))
		default:
			records = append(records, fmt.Sprintf("%d:%s", i+1, line))
		}
	}
	return records
}

// checkFramer compares a framer with the model, now and then replacing it by one at its position.
func checkFramer(t *testing.T, text string, seed uint64, maxLine int) {
	rng := rand.New(rand.NewPCG(seed, 0))
	follow := rng.IntN(2) == 0
	piece := 1 + rng.IntN(len(text)+1)/(1+rng.IntN(20))
	resume := func(from *framer) *framer {
		f := newFramer(&trickle{text[from.taken.size:], piece, rng}, follow)
		f.maxLine, f.taken, f.lines, f.unfinished = maxLine, from.taken, from.lines, from.unfinished
		return f
	}

	var got []string
	var batch connect.Batch
	f := resume(&framer{})
	for done := false; !done; {
		batch.Reset()
		limit := 1 + rng.IntN(1<<rng.IntN(8))
		err := f.read(t.Context(), &batch, limit)
		if err != nil && (err != io.EOF || follow) || len(batch.Items) > limit {
			t.Fatalf("read(limit %d) gave %d records and %v", limit, len(batch.Items), err)
		}
		got = append(got, Describe(&batch)...)
		done = err == io.EOF || follow && f.atEnd && len(batch.Items) == 0

		var want edges
		if err := want.load(strings.NewReader(text), f.position().text); err != nil {
			t.Fatalf("the fingerprint at byte %d is not the text's: %v", f.taken.size, err)
		}
		if len(batch.Items) > 0 && rng.IntN(4) == 0 {
			f, done = resume(f), false
		}
	}
	if diff := cmp.Diff(modelLines(text, maxLine, follow), got); diff != "" {
		t.Fatalf("seed %d, follow %t, longest line %d (-want +got):\n%s", seed, follow, maxLine, diff)
	}
}

func FuzzFramer(f *testing.F) {
	f.Add("a\nb", uint64(1), uint8(9))
	f.Add("abcd\r\n \t\n\nabcde\r\n        \nabcdefghijkl\r", uint64(2), uint8(3))
	f.Add("         \n\r\r\nx\r\r\n", uint64(3), uint8(2))
	f.Fuzz(func(t *testing.T, text string, seed uint64, maxLine uint8) {
		checkFramer(t, text, seed, int(maxLine)+1)
	})
}

func TestFramerMatchesModel(t *testing.T) {
	for seed := range uint64(1500) {
		rng := rand.New(rand.NewPCG(seed, 1))
		// One text in ten has lines that outgrow every buffer.
		scale := 12
		if seed%10 == 0 {
			scale = 3 * maxReadBytes >> rng.IntN(5)
		}
		parts := []string{"\n", "\n", "\r\n", "\r", "ab", strings.Repeat(" ", scale/2), strings.Repeat("x", scale/3)}
		var text strings.Builder
		for range rng.IntN(30) {
			text.WriteString(parts[rng.IntN(len(parts))])
		}
		checkFramer(t, text.String(), seed, 1+rng.IntN(2*scale))
	}
}

func TestFramerHoldsLittleMemory(t *testing.T) {
	text := strings.Repeat("x", 1<<20) + "\n" + strings.Repeat("y\n", 1<<20)
	f := newFramer(strings.NewReader(text), false)
	var batch connect.Batch
	for _, limit := range []int{1, 1, 100, 1 << 30, 1} {
		batch.Reset()
		if err := f.read(t.Context(), &batch, limit); err != nil {
			t.Fatal(err)
		}
		if cap(f.buffer) > 2*maxReadBytes {
			t.Fatalf("after a read of %d records the framer holds %d bytes", limit, cap(f.buffer))
		}
		if len(batch.Items) > 1 && len(batch.Data) > connect.BatchBytes+maxReadBytes {
			t.Fatalf("a batch has %d bytes", len(batch.Data))
		}
	}
}

func TestFramerNeverHoldsAnOverlongLine(t *testing.T) {
	const maxLine = 1 << 20
	input := strings.NewReader(strings.Repeat("x", 8*maxLine) + "\n")
	var f *framer
	f = newFramer(readerFunc(func(p []byte) (int, error) {
		if cap(f.buffer) > maxLine+2*maxReadBytes {
			t.Fatalf("the framer holds %d bytes", cap(f.buffer))
		}
		return input.Read(p)
	}), false)
	f.maxLine = maxLine
	var batch connect.Batch
	if err := f.read(t.Context(), &batch, 10); err != io.EOF {
		t.Fatal(err)
	}
	if len(batch.Details) != 1 || !errors.Is(batch.Details[0].Problem, connect.ErrTooLarge) || len(batch.Data) != previewBytes {
		t.Fatalf("got %d bytes with details %v", len(batch.Data), batch.Details)
	}
}

func TestInputWithNoEndOfARecordIsGivenUp(t *testing.T) {
	const most = 1 << 20
	for _, name := range []string{"text", "yson"} {
		for _, filler := range []byte("x\n") {
			read := 0
			f := newFramer(readerFunc(func(p []byte) (int, error) {
				read += len(p)
				return copy(p, bytes.Repeat([]byte{filler}, len(p))), nil
			}), false)
			if f.maxLine, f.maxBarren = 1000, most; name != "text" {
				f.useFraming(FramingOf(t, name))
			}
			err := f.read(t.Context(), new(connect.Batch), 1)
			if err != errBarren || read > most+maxReadBytes {
				t.Errorf("%s of %q: got %v after %d bytes", name, filler, err, read)
			}
		}
	}

	f := newFramer(strings.NewReader(strings.Repeat("x\n", most)), false)
	f.maxBarren = most
	var err error
	for err == nil {
		err = f.read(t.Context(), new(connect.Batch), 4096)
	}
	if err != io.EOF {
		t.Errorf("a long input of short records gave %v", err)
	}
}
