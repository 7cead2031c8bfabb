package file_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/weirstream/weir/connect/file"
)

// published returns a file that holds text, and the position after it.
func published(t *testing.T, text string) (path string, position []byte) {
	path = filepath.Join(t.TempDir(), "out")
	w := openWriter(t, file.Sink(path, false), nil)
	check(t, publish(t, w, text))
	return path, w.Position()
}

func TestFirstOpen(t *testing.T) {
	path := tempFile(t, "out", "old\n")
	_, err := file.Sink(path, false).Open(t.Context(), nil)
	wantError(t, err, path, "--overwrite")
	wantContent(t, path, "old\n")
	openWriter(t, file.Sink(path, true), nil)
	wantContent(t, path, "")
	openWriter(t, file.Sink(path, false), nil)
}

func TestBadSinkPaths(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, want := range map[string]string{
		"":            "path is empty",
		".":           "is a folder",
		"missing/out": "create its folder",
		"out.gz":      "compressed output is not supported",
	} {
		_, err := file.Sink(path, true).Open(t.Context(), nil)
		wantError(t, err, path, want)
	}
	if entries, _ := os.ReadDir("."); len(entries) > 0 {
		t.Fatalf("a refused sink left %v", entries)
	}
}

func TestReplayCompletesAnyCut(t *testing.T) {
	const epoch = "bb\ncc\ndd\n"
	path, position := published(t, "a\n")
	_, end := published(t, "a\n"+epoch)
	for cut := range len(epoch) + 1 {
		rewrite(t, path, "a\n"+epoch[:cut])
		w := openWriter(t, file.Sink(path, true), position)
		wantContent(t, path, "a\n"+epoch[:cut])
		check(t, publish(t, w, "bb\n", "", "cc\ndd\n"))
		wantContent(t, path, "a\n"+epoch)
		if string(w.Position()) != string(end) {
			t.Fatalf("after a cut at %d the position differs", cut)
		}
	}
}

func TestReplayRepairsHoles(t *testing.T) {
	path, position := published(t, "a\n")
	extend(t, path, "b\x00\x00\x00c\n\x00")
	check(t, publish(t, openWriter(t, file.Sink(path, false), position), "bb\n", "cc\n", "dd\n"))
	wantContent(t, path, "a\nbb\ncc\ndd\n")
}

func TestReplayRefusesForeignData(t *testing.T) {
	for _, test := range []struct{ tail, replay string }{
		{"x\n", ""},
		{"\x00", ""},
		{"bx", "bb\n"},
		{"\x00x", "bb\n"},
		{"bb\nx\n", "bb\n"},
	} {
		path, position := published(t, "a\n")
		extend(t, path, test.tail)
		wantError(t, publish(t, openWriter(t, file.Sink(path, true), position), test.replay), path, "did not write")
		wantContent(t, path, "a\n"+test.tail)
	}
}

func TestSinkNoticesChanges(t *testing.T) {
	for want, change := range map[string]func(path string){
		"truncated": func(path string) { rewrite(t, path, "a\n") },
		"rewritten": func(path string) { rewrite(t, path, "a\nx\n") },
		"removed":   func(path string) { check(t, os.Remove(path)) },
	} {
		path, position := published(t, "a\nb\n")
		w := openWriter(t, file.Sink(path, true), position)
		change(path)
		wantError(t, publish(t, w, "c\n"), path, want)
		_, err := file.Sink(path, true).Open(t.Context(), position)
		wantError(t, err, path, want)
	}
}

func TestOpenSinkNoticesOtherWriters(t *testing.T) {
	path, position := published(t, "a\n")
	w := openWriter(t, file.Sink(path, false), position)
	check(t, publish(t, w))
	extend(t, path, "b\n")
	wantError(t, publish(t, w, "b\n"), path, "did not write")

	check(t, os.Rename(tempFile(t, "copy", "a\n"), path))
	wantError(t, publish(t, w, "b\n"), path, "replaced")
}
