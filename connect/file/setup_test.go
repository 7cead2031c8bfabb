package file_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"go.uber.org/goleak"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
)

func noLeaks(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Cleanup(func() { goleak.VerifyNone(t, before) })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func wantLines(t testing.TB, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func tempFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	rewrite(t, path, content)
	return path
}

func rewrite(t testing.TB, path, content string) {
	t.Helper()
	check(t, os.WriteFile(path, []byte(content), 0o666))
}

func extend(t testing.TB, path, content string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	check(t, err)
	_, err = f.WriteString(content)
	check(t, err)
	check(t, f.Close())
}

func wantContent(t testing.TB, path, want string) {
	t.Helper()
	got, err := os.ReadFile(path)
	check(t, err)
	if string(got) != want {
		t.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

// pack makes an archive with one member for each text.
func pack(t testing.TB, texts ...string) string {
	t.Helper()
	var archive bytes.Buffer
	for _, text := range texts {
		member := gzip.NewWriter(&archive)
		_, err := io.WriteString(member, text)
		check(t, err)
		check(t, member.Close())
	}
	return archive.String()
}

// numbered returns n lines that differ and do not pack well.
func numbered(n int) string {
	var text strings.Builder
	for i := range uint64(n) {
		fmt.Fprintf(&text, "line %d %x\n", i+1, i*0x9E3779B97F4A7C15)
	}
	return text.String()
}

func openReader(t testing.TB, path string, position []byte, follow bool) connect.Reader {
	t.Helper()
	r, err := file.Source(path).Open(t.Context(), path, position, follow)
	check(t, err)
	t.Cleanup(func() { check(t, r.Close()) })
	return r
}

func readOnce(t testing.TB, r connect.Reader, limit int) ([]string, error) {
	var batch connect.Batch
	err := r.Read(t.Context(), &batch, limit)
	return file.Describe(&batch), err
}

// readUntilError returns io.EOF as nil.
func readUntilError(t testing.TB, r connect.Reader) (records []string, err error) {
	for err == nil {
		var more []string
		more, err = readOnce(t, r, 1000)
		records = append(records, more...)
	}
	if err == io.EOF {
		err = nil
	}
	return records, err
}

func readAll(t testing.TB, r connect.Reader) []string {
	t.Helper()
	records, err := readUntilError(t, r)
	check(t, err)
	return records
}

// wantNext reads once, and expects these records and no error.
func wantNext(t testing.TB, r connect.Reader, want ...string) {
	t.Helper()
	got, err := readOnce(t, r, 1000)
	check(t, err)
	wantLines(t, got, want...)
}

func endPosition(t testing.TB, path string) []byte {
	t.Helper()
	r := openReader(t, path, nil, false)
	readAll(t, r)
	return r.Position()
}

func openWriter(t testing.TB, sink connect.Sink, position []byte) connect.Writer {
	t.Helper()
	w, err := sink.Open(t.Context(), position)
	check(t, err)
	t.Cleanup(func() { check(t, w.Close()) })
	return w
}

func publish(t testing.TB, w connect.Writer, texts ...string) error {
	var payloads [][]byte
	for _, text := range texts {
		payloads = append(payloads, []byte(text))
	}
	return w.Publish(t.Context(), payloads)
}
