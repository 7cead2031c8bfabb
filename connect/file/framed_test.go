package file_test

import (
	"strings"
	"testing"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
)

func openFramed(t *testing.T, codec, path string, position []byte, follow bool) (connect.Reader, error) {
	source := file.Source(path).(connect.FramedSource).Framed(func(string) (connect.Framing, error) { return file.FramingOf(t, codec), nil })
	r, err := source.Open(t.Context(), path, position, follow)
	if err == nil {
		t.Cleanup(func() { check(t, r.Close()) })
	}
	return r, err
}

func TestFollowedRowWaitsForItsClosingQuote(t *testing.T) {
	path := tempFile(t, "in", "Title\na,")
	r, err := openFramed(t, "csv", path, nil, true)
	check(t, err)
	wantNext(t, r)
	extend(t, path, "b\n1,\"two\n")
	wantNext(t, r)
	r, err = openFramed(t, "csv", path, r.Position(), true)
	check(t, err)
	extend(t, path, "lines\"\n3,4")
	wantNext(t, r, "3:1,\"two\nlines\"")
}

func TestBinaryFramesAreNeverTakenForText(t *testing.T) {
	for _, length := range []int{0x7F | 0x7E<<7 | 1<<14, 0x6F | 0x3B<<7 | 0x3F<<14 | 1<<21} { // these start as the marks do
		framing, value := file.FramingOf(t, "cbor"), strings.Repeat("x", length)
		path := tempFile(t, "in", string(framing.Append(framing.Append(nil, []byte(value)), []byte("next"))))
		var position []byte
		for _, want := range []string{"1:" + value, "2:next"} {
			r, err := openFramed(t, "cbor", path, position, false)
			check(t, err)
			if got, _ := readOnce(t, r, 1); len(got) != 1 || got[0] != want {
				t.Fatalf("got %.20q, want %.20q", got, want)
			}
			position = r.Position()
		}
	}
}

func framedSink(path string, framing connect.Framing) connect.Sink {
	return file.Sink(path, false).(connect.FramedSink).Framed(framing)
}

func TestHeaderIsWrittenOnceWhateverACrashLeft(t *testing.T) {
	const header, row = "A,B\n", "1,2\n"
	framing := file.FramingOf(t, "csv")
	isUnused := func(path string) bool { return framedSink(path, framing).(interface{ IsUnused() bool }).IsUnused() }
	for _, left := range []string{"", "A,", "A\x00\x00", header} {
		path := tempFile(t, "out", left)
		if !isUnused(path) {
			t.Errorf("%q counts as foreign data", left)
		}
		first := openWriter(t, framedSink(path, framing), nil).Position()
		wantContent(t, path, header)
		for written := range len(row) + 1 {
			rewrite(t, path, header+row[:written])
			check(t, publish(t, openWriter(t, framedSink(path, framing), first), row))
			wantContent(t, path, header+row)
		}
	}
	for _, foreign := range []string{"A;", header + row} {
		path := tempFile(t, "out", foreign)
		_, err := framedSink(path, framing).Open(t.Context(), nil)
		if wantError(t, err, "--overwrite"); isUnused(path) {
			t.Errorf("%q does not count as foreign data", foreign)
		}
	}
}

func TestFileIsNotResumedInAnotherFormat(t *testing.T) {
	path, framing := tempFile(t, "out", ""), file.FramingOf(t, "csv")
	position := openWriter(t, framedSink(path, framing), nil).Position()
	_, err := file.Sink(path, false).Open(t.Context(), position)
	wantError(t, err, "its format was csv and is now lines")
	framing.Header = []byte("A,B,C\n")
	_, err = framedSink(path, framing).Open(t.Context(), position)
	wantError(t, err, `its header is "A,B\n", and the pipeline now writes "A,B,C\n"`)
	_, err = openFramed(t, "yson", path, endPosition(t, path), false)
	wantError(t, err, "its format was lines and is now yson")
}
