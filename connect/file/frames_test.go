package file

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/spec"
)

// FramingOf returns the framing of a codec, for records with the columns a and b.
func FramingOf(t testing.TB, name string) connect.Framing {
	if name == "json" { // only a source knows arrays
		framing, _ := formats.NewSource(codec.JSON[struct{ A, B string }]()).Framing("")
		return framing
	}
	format := formats.NewSink(codec.JSON[struct{ A, B string }]())
	err := format.Bind("out", spec.Sink{Codec: name})
	framing, fitErr := format.FitTo("")
	if err := errors.Join(err, fitErr); err != nil {
		t.Fatal(err)
	}
	return framing
}

// frameAll describes the records of a text and then its error. Unless rng is nil the text comes in
// pieces, and now and then the framer is replaced by one at its position.
func frameAll(t *testing.T, framing connect.Framing, text string, limit int, rng *rand.Rand) (got []string) {
	resume := func(from *framer) *framer {
		var input io.Reader = strings.NewReader(text[from.taken.size:])
		if rng != nil {
			input = &trickle{text[from.taken.size:], 1 + rng.IntN(1+len(text)/4), rng}
		}
		f := newFramer(input, false)
		f.maxLine, f.taken, f.lines, f.unfinished = limit, from.taken, from.lines, from.unfinished
		f.useFraming(framing)
		at, err := parsePosition(from.position().encode())
		if errors.Join(err, f.resumeFraming(at)) != nil {
			t.Fatalf("cannot resume at %+v", from.position())
		}
		return f
	}
	f := resume(&framer{})
	for {
		var batch connect.Batch
		most := 1000
		if rng != nil {
			most = 1 + rng.IntN(3)
		}
		err := f.read(t.Context(), &batch, most)
		if got = append(got, Describe(&batch)...); len(batch.Items) > most {
			t.Fatalf("got %d records, want %d at most", len(batch.Items), most)
		}
		if len(batch.Items) > 0 && len(batch.Header) == 0 != (framing.Header == nil) {
			t.Fatalf("a batch has the header %q", batch.Header)
		}
		if err == io.EOF {
			return got
		} else if err != nil {
			return append(got, err.Error())
		}
		if rng != nil && len(batch.Items) > 0 && rng.IntN(3) == 0 {
			f = resume(f)
		}
	}
}

func sameHoweverItComes(t *testing.T, name, text string, limit int, seed uint64) []string {
	framing := FramingOf(t, name)
	whole := frameAll(t, framing, text, limit, nil)
	if diff := cmp.Diff(whole, frameAll(t, framing, text, limit, rand.New(rand.NewPCG(seed, 0)))); diff != "" {
		t.Fatalf("seed %d (-whole +in pieces):\n%s", seed, diff)
	}
	return whole
}

func tooLarge(record string, size int) string {
	return fmt.Sprintf("%s (the record is too large: its frame has %d bytes, and the limit is 8)", record, size)
}

var framedTexts = []struct {
	codec, text string
	want        []string // how each record, and then any error, starts
}{
	{"csv", "Title\r\nb;a\r\n\r\n\"1\r\n\";2\r\n;\r\n3;4", []string{"4:\"1\r\n\";2", "7:3;4"}},
	{"csv", "a,b\n123456789,0123\n1,\"2\n3,4\n5,6\n7,8\"\n", []string{tooLarge("2:12345678", 15), `3:1,"2`, "4:3,4", "5:5,6", `6:7,8"`}},
	{"csv", "a,b\n123456,8\r\n123456789", []string{"2:123456,8", tooLarge("3:12345678", 9)}},
	{"csv", "a,b", nil},
	{"csv", "\n \n", nil},
	{"csv", "a\n1\n", []string{"csv: the header at line 1"}},
	{"cbor", "\x00\x01\n\x0812345678\x09123456789\x00", []string{"1:", "2:\n", "3:12345678", tooLarge("4:12345678", 10), "5:"}},
	{"cbor", "\x01a\x05abc", []string{"1:a", "record 2, which starts at byte 2: it is cut short by 2 bytes"}},
	{"cbor", "\x01a\x80", []string{"1:a", "record 2, which starts at byte 2: it is cut short inside its length"}},
	{"cbor", "\x20abc", []string{"record 1, which starts at byte 0: it is cut short by 29 bytes"}},
	{"cbor", "\xFF\xFF\xFF\xFF\x0F", []string{"record 1, which starts at byte 0: its length is not a varint"}},
	{"yson", "1; \";\";\r\n{a=\x01\x02;};x", []string{"1:1", `2:";"`, "3:{a=\x01\x02;}", "4:x"}},
	{"yson", "[\"\\\";]\";\x01\x04];;\x03]]]]]]]];\x02\x80;];1;", []string{tooLarge("1:[\"\\\";]\";", 28), "2:1"}},
	{"yson", "1;{a=1;b=2;c=3;", []string{"1:1", "record 2, which starts at byte 2: yson: the item is over the size limit and has no end"}},
	{"yson", "1;\x01\x01;", []string{"1:1", "record 2, which starts at byte 2: yson: invalid binary length"}},
	{"json", " \r\n[\r\n  {\"a\":\n1},\n  {} \n]\n\n", []string{"1:{\"a\":\n1}", "2:{}"}},
	{"json", `[{"],":1},"\"]\\",[1,2],NaN,]`, []string{`1:{"],":1}`, `2:"\"]\\"`, "3:[1,2]", "4:NaN"}},
	{"json", "[{}]\n[]\n[{},{}]", []string{"1:{}", "2:{}", "3:{}"}},
	{"json", `[{"a":["],",3]},{}]`, []string{tooLarge(`1:{"a":["]`, 15), "2:{}"}},
	{"json", " [ ] \n", nil},
	{"json", "[]\n{}\n", []string{"1:[]", "2:{}"}},
	{"json", "[INFO]\n\n{}", []string{"1:[INFO]", "3:{}"}},
	{"json", "[", []string{"record 1, which starts at byte 0: json: the array has no end"}},
	{"json", "[{},{}", []string{"1:{}", "record 2, which starts at byte 3: json: the array has no end"}},
	{"json", "[{},{12345678", []string{"1:{}", "record 2, which starts at byte 3: json: the array has no end"}},
	{"json", "[{}]\n{}", []string{"1:{}", "record 2, which starts at byte 3: json: something follows the end"}},
	{"json", "[{},{\"a\n},{}]", []string{"1:{}", "record 2, which starts at byte 3: json: a string runs past"}},
	{"json", "[{}},{}]", []string{"record 1, which starts at byte 0: json: a } closes nothing"}},
}

func TestFramesAreTheSameHoweverTheyCome(t *testing.T) {
	for _, c := range framedTexts {
		for seed := range uint64(50) {
			got := sameHoweverItComes(t, c.codec, c.text, 8, seed)
			isRight := len(got) == len(c.want)
			for i := 0; isRight && i < len(got); i++ {
				isRight = got[i] == c.want[i] || i == len(got)-1 && len(c.want[i]) > 20 && strings.HasPrefix(got[i], c.want[i])
			}
			if !isRight {
				t.Fatalf("%s %q gave %q, want %q", c.codec, c.text, got, c.want)
			}
		}
	}
}

func fuzzFrames(f *testing.F, name string, also func(t *testing.T, text string, got []string)) {
	for _, c := range framedTexts {
		if c.codec == name {
			f.Add(c.text, uint8(7), uint64(1))
		}
	}
	f.Fuzz(func(t *testing.T, text string, limit uint8, seed uint64) {
		also(t, text, sameHoweverItComes(t, name, text, 1+int(limit), seed))
	})
}

func FuzzRowFrames(f *testing.F) {
	fuzzFrames(f, "csv", func(t *testing.T, text string, got []string) {
		for _, record := range got {
			var line int
			if _, err := fmt.Sscanf(record, "%d:", &line); err != nil || strings.Contains(record, "too large") {
				continue
			}
			if _, row, _ := strings.Cut(record, ":"); !strings.HasPrefix(strings.SplitAfterN(text, "\n", line)[line-1], row) {
				t.Fatalf("%q is not at its line", record)
			}
		}
	})
}

func FuzzDelimitedFrames(f *testing.F) {
	fuzzFrames(f, "cbor", func(t *testing.T, text string, got []string) {
		want := 0
		for rest := []byte(text); len(rest) > 0; {
			length, width := binary.Uvarint(rest)
			if want++; width <= 0 || length > uint64(len(rest)-width) {
				break
			}
			rest = rest[width+int(length):]
		}
		if len(got) != want {
			t.Fatalf("got %q, want %d records and errors", got, want)
		}
	})
}

// FuzzFragmentFrames checks that passing over an item ends where holding it would.
func FuzzFragmentFrames(f *testing.F) {
	fuzzFrames(f, "yson", func(t *testing.T, text string, got []string) {
		want := 0
		for rest := []byte(text); len(rest) > 0; {
			size, item, err := yson.Split(rest, true)
			if item != nil || err != nil {
				want++
			}
			if rest = rest[size:]; err != nil {
				break
			}
		}
		if len(got) != want {
			t.Fatalf("got %q, want %d records and errors", got, want)
		}
	})
}

// FuzzArrayFrames checks that a sound array gives the elements that the JSON library finds.
func FuzzArrayFrames(f *testing.F) {
	fuzzFrames(f, "json", func(t *testing.T, text string, got []string) {
		var elements []json.RawMessage
		if json.Unmarshal([]byte(text), &elements) != nil || len(elements) == 0 || elements[0][0] != '{' {
			return
		}
		if len(got) != len(elements) {
			t.Fatalf("got %q, want %q", got, elements)
		}
		for i, element := range elements {
			if got[i] != fmt.Sprintf("%d:%s", i+1, element) && !strings.Contains(got[i], "too large") {
				t.Fatalf("got %q, want %q", got[i], element)
			}
		}
	})
}

func TestFramerNeverHoldsAnOverlongFrame(t *testing.T) {
	const limit = 1 << 18
	long := strings.Repeat("x", 16*limit)
	for name, value := range map[string]string{"csv": long, "cbor": long, "yson": `"` + long + `"`, "json": "[{" + long + "},next]"} {
		framing := FramingOf(t, name)
		input := bytes.NewReader([]byte(value))
		if framing.Append != nil {
			input.Reset(framing.Append(framing.Append(framing.Header, []byte(value)), []byte("next")))
		}
		var f *framer
		f = newFramer(readerFunc(func(p []byte) (int, error) {
			if cap(f.buffer) > limit+2*maxReadBytes {
				t.Fatalf("%s: the framer holds %d bytes", name, cap(f.buffer))
			}
			return input.Read(p)
		}), false)
		f.maxLine = limit
		f.useFraming(framing)
		var batch connect.Batch
		if err := f.read(t.Context(), &batch, 10); err != io.EOF {
			t.Fatal(err)
		}
		if len(batch.Items) != 2 || !errors.Is(batch.Details[0].Problem, connect.ErrTooLarge) || string(batch.Value(1)) != "next" {
			t.Fatalf("%s: got %d records with details %v", name, len(batch.Items), batch.Details)
		}
	}
}
