package file_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
)

func openStream(t testing.TB, stream io.Reader, follow bool) connect.Reader {
	t.Helper()
	r, err := file.StreamSource("stdin", stream).Open(t.Context(), "stdin", nil, follow)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

// awaitRecords reads until something comes.
func awaitRecords(t testing.TB, r connect.Reader) (records []string) {
	t.Helper()
	for len(records) == 0 {
		var err error
		records, err = readOnce(t, r, 10)
		check(t, err)
	}
	return records
}

func TestStreamReadsLikeAFile(t *testing.T) {
	noLeaks(t)
	text := numbered(50_000) + "last"
	want := readAll(t, openReader(t, tempFile(t, "in", text), nil, false))
	wantLines(t, readAll(t, openStream(t, iotest.DataErrReader(strings.NewReader(text)), false)), want...)
	for _, name := range []string{"marked", "big"} {
		stream := iotest.OneByteReader(strings.NewReader(forms(t, "a\n😀")[name]))
		wantLines(t, readAll(t, openStream(t, stream, false)), "1:a", "2:😀")
	}
}

func TestQuietStreamDoesNotBlock(t *testing.T) {
	noLeaks(t)
	out, in := io.Pipe()
	r := openStream(t, out, true)
	wantNext(t, r)
	_, err := io.WriteString(in, "a\nb")
	check(t, err)
	wantLines(t, awaitRecords(t, r), "1:a")
	wantNext(t, r)
	check(t, in.Close())
	wantLines(t, awaitRecords(t, r), "2:b")
	wantNext(t, r)
}

func TestStreamFailureComesAfterItsRecords(t *testing.T) {
	broken := errors.New("broken")
	got, err := readUntilError(t, openStream(t, io.MultiReader(strings.NewReader("a\nhalf"), iotest.ErrReader(broken)), false))
	wantLines(t, got, "1:a")
	wantError(t, err, "stdin", "broken")
}

func TestCloseEndsAPumpThatIsFull(t *testing.T) {
	noLeaks(t)
	awaitRecords(t, openStream(t, strings.NewReader(strings.Repeat("a\n", 2<<20)), false))
}

func TestStreamOpensOnceAtItsStart(t *testing.T) {
	source := file.StreamSource("stdin", strings.NewReader(""))
	_, err := source.Open(t.Context(), "stdin", []byte{}, false)
	wantError(t, err, "stdin", "only once")
	r, err := source.Open(t.Context(), "stdin", nil, false)
	check(t, err)
	check(t, r.Close())
	_, err = source.Open(t.Context(), "stdin", nil, false)
	wantError(t, err, "stdin", "only once")
}

type writeLog []string

func (l *writeLog) Write(p []byte) (int, error) {
	*l = append(*l, string(p))
	return len(p), nil
}

func TestWriterCoalescesWholePayloads(t *testing.T) {
	var log writeLog
	w := openWriter(t, file.StreamSink("stdout", &log), nil)
	large := numbered(20_000)
	check(t, publish(t, w))
	check(t, publish(t, w, "a\n", "", "b\n", large, "c\n"))
	wantLines(t, log, "a\nb\n", large, "c\n")
	if w.Position() == nil {
		t.Fatal("the position is nil")
	}
}

func TestFrame(t *testing.T) {
	for _, sink := range []connect.Sink{file.Sink("out", false), file.StreamSink("stdout", &bytes.Buffer{})} {
		payload, err := sink.Frame([]byte("a\n"), &connect.Record{Value: []byte("b")})
		check(t, err)
		payload, err = sink.Frame(payload, &connect.Record{Value: []byte("c\nd")})
		wantError(t, err, "newline")
		wantLines(t, []string{string(payload)}, "a\nb\n")
	}
}
