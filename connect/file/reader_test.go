package file_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
)

func utf16(t testing.TB, order unicode.Endianness, text string) string {
	encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	check(t, err)
	return encoded
}

// forms holds a text in each way that a file can, by file name.
func forms(t testing.TB, text string) map[string]string {
	return map[string]string{
		"plain":    text,
		"marked":   "\uFEFF" + text,
		"crlf":     strings.ReplaceAll(text, "\n", "\r\n"),
		"little":   utf16(t, unicode.LittleEndian, text),
		"big":      utf16(t, unicode.BigEndian, text),
		"one.gz":   pack(t, text),
		"many.gz":  pack(t, text[:1], "", text[1:]),
		"utf16.gz": pack(t, utf16(t, unicode.LittleEndian, text)),
	}
}

func TestEveryFormResumesAtEveryRecord(t *testing.T) {
	for name, content := range forms(t, "a\n\n \t\né😀\n b \nlast") {
		t.Run(name, func(t *testing.T) {
			path := tempFile(t, name, content)
			want := []string{"1:a", "4:é😀", "5: b ", "6:last"}
			r := openReader(t, path, nil, false)
			for i := range want {
				wantLines(t, readAll(t, openReader(t, path, r.Position(), false)), want[i:]...)
				got, _ := readOnce(t, r, 1)
				wantLines(t, got, want[i])
			}
			for _, r := range []connect.Reader{r, openReader(t, path, r.Position(), false)} {
				var batch connect.Batch
				err := r.Read(t.Context(), &batch, 1)
				if err != io.EOF || len(batch.Items) > 0 || batch.Progress != int64(len(content)) {
					t.Fatalf("at the end: %v, %+v", err, batch)
				}
			}
		})
	}
}

func TestLargeFilesResume(t *testing.T) {
	text := numbered(20_000)
	want := readAll(t, openReader(t, tempFile(t, "in", text), nil, false))
	if len(want) != 20_000 {
		t.Fatalf("got %d records", len(want))
	}
	for name, content := range forms(t, text) {
		path := tempFile(t, name, content)
		r := openReader(t, path, nil, false)
		first, err := readOnce(t, r, 7777)
		check(t, err)
		wantLines(t, append(first, readAll(t, openReader(t, path, r.Position(), false))...), want...)
	}
}

func TestOtherBytesPassUnchanged(t *testing.T) {
	wantLines(t, readAll(t, openReader(t, tempFile(t, "in", "\xFF\x00\xE9\n"), nil, false)), "1:\xFF\x00\xE9")
	wantLines(t, readAll(t, openReader(t, tempFile(t, "in", "\xFF"), nil, false)), "1:\xFF")
	wantLines(t, readAll(t, openReader(t, tempFile(t, "in", ""), nil, false)))
}

func TestLineAtAndOverTheLimit(t *testing.T) {
	longest := strings.Repeat("x", connect.MaxRecordBytes)
	got := readAll(t, openReader(t, tempFile(t, "in", longest+"\r\n"+longest+"y\nnext\n"), nil, false))
	if len(got) != 3 || got[0] != "1:"+longest {
		t.Fatalf("got %d records, or not the longest line", len(got))
	}
	wantLines(t, got[1:], "2:"+longest[:4096]+" (the line is too large: it has 16777217 bytes, and the limit is 16777216)", "3:next")
}

func TestBlankLinesAreNoPause(t *testing.T) {
	r := openReader(t, tempFile(t, "in", strings.Repeat("\n", 2<<20)+"a\n"), nil, true)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := r.Read(cancelled, &connect.Batch{}, 1); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	wantNext(t, r, "2097153:a")
}

func TestChangedFileIsRefused(t *testing.T) {
	text := numbered(200)
	for want, changes := range map[string][]string{
		"truncated": {text[:len(text)-1], text[:10]},
		"replaced":  {"X" + text[1:], text[:len(text)-2] + "X\n", "new\n" + text},
	} {
		for _, changed := range changes {
			for _, name := range []string{"plain", "little", "one.gz"} {
				path := tempFile(t, name, forms(t, text)[name])
				position := endPosition(t, path)
				rewrite(t, path, forms(t, changed)[name])
				_, err := file.Source(path).Open(t.Context(), path, position, false)
				wantError(t, err, path, want)
			}
		}
	}
	path := tempFile(t, "in", text)
	_, err := file.Source(path).Open(t.Context(), path+".gone", endPosition(t, path), false)
	wantError(t, err, path+".gone", "removed")
	_, err = file.Source(path).Open(t.Context(), path, []byte("junk"), false)
	wantError(t, err, path, "position")
}

func TestExtendedFile(t *testing.T) {
	for _, test := range []struct {
		before, added string
		want          []string
		refused       bool
	}{
		{before: "a\n", added: "b\n", want: []string{"2:b"}},
		{before: "a", added: "\n"},
		{before: "a", added: "\r"},
		{before: "a", added: "\r\nb", want: []string{"2:b"}},
		{before: "a\r", added: "\nb", want: []string{"2:b"}},
		{before: "a\n ", added: "b\n", want: []string{"2: b"}},
		{before: "", added: "\uFEFFa", want: []string{"1:a"}},
		{before: "a", added: "b\n", refused: true},
		{before: "a", added: "\rb\n", refused: true},
		{before: "a\r", added: "\r\n", refused: true},
	} {
		for name, form := range map[string]func(string) string{
			"in":    func(text string) string { return text },
			"in.gz": func(text string) string { return pack(t, text) },
		} {
			t.Run(fmt.Sprintf("%s %q %q", name, test.before, test.added), func(t *testing.T) {
				path := tempFile(t, name, form(test.before))
				position := endPosition(t, path)
				extend(t, path, form(test.added))
				if test.refused {
					_, err := file.Source(path).Open(t.Context(), path, position, false)
					wantError(t, err, path, "middle of a line")
					return
				}
				wantLines(t, readAll(t, openReader(t, path, position, false)), test.want...)
			})
		}
	}
}

func TestFollowByteByByte(t *testing.T) {
	for name, content := range forms(t, "a\n😀\n\nb\nunfinished") {
		path := tempFile(t, name, "")
		r := openReader(t, path, nil, true)
		var got []string
		for i := range len(content) {
			extend(t, path, content[i:i+1])
			more, err := readOnce(t, r, 10)
			check(t, err)
			got = append(got, more...)
		}
		wantLines(t, got, "1:a", "2:😀", "4:b")
		wantLines(t, readAll(t, openReader(t, path, r.Position(), false)), "5:unfinished")
	}
}

func TestFollowArchive(t *testing.T) {
	path := tempFile(t, "in.gz", pack(t, "a\n"))
	r := openReader(t, path, nil, true)
	wantNext(t, r, "1:a")
	reopened := openReader(t, path, r.Position(), true)
	wantNext(t, reopened)
	extend(t, path, pack(t, "b\nc"))
	wantNext(t, r, "2:b")
	wantNext(t, reopened, "2:b")
	wantLines(t, readAll(t, openReader(t, path, r.Position(), false)), "3:c")
}

func TestHalfCopiedArchiveIsWaitedFor(t *testing.T) {
	noLeaks(t)
	text := numbered(10_000)
	want, archive := readAll(t, openReader(t, tempFile(t, "in", text), nil, false)), pack(t, text)
	for _, reopens := range []bool{false, true} {
		path := tempFile(t, "in.gz", "")
		r := openReader(t, path, nil, true)
		var got []string
		for piece := range slices.Chunk([]byte(archive), len(archive)/7) {
			if extend(t, path, string(piece)); reopens {
				r = openReader(t, path, r.Position(), true)
			}
			for isBehind := true; isBehind; {
				more, err := readOnce(t, r, 1000)
				check(t, err)
				got, isBehind = append(got, more...), len(more) > 0
			}
		}
		wantLines(t, got, want...)
	}
}

func TestProgressReachesTheSizeOnlyWithTheLastRecord(t *testing.T) {
	for name, content := range forms(t, "a\nb\n") {
		r := openReader(t, tempFile(t, name, content), nil, true)
		for _, limit := range []int{1, 2} {
			var batch connect.Batch
			if check(t, r.Read(t.Context(), &batch, limit)); (batch.Progress == int64(len(content))) != (limit == 2) {
				t.Errorf("%s: after record %d the progress is %d of %d", name, limit, batch.Progress, len(content))
			}
		}
	}
}

func TestLineShorterThanAMarkDoesNotWait(t *testing.T) {
	wantNext(t, openReader(t, tempFile(t, "in", "a\n"), nil, true), "1:a")
}

func TestFollowNoticesChanges(t *testing.T) {
	for want, change := range map[string]func(path string){
		"truncated": func(path string) { rewrite(t, path, "a\n") },
		"rewritten": func(path string) { rewrite(t, path, "c\nd\ne\nf\n") },
		"removed":   func(path string) { check(t, os.Remove(path)) },
	} {
		path := tempFile(t, "in", "a\nb\n")
		r := openReader(t, path, nil, true)
		wantNext(t, r, "1:a", "2:b")
		change(path)
		got, err := readOnce(t, r, 10)
		wantLines(t, got)
		wantError(t, err, path, want)
	}
}

func TestRotatedFileIsReadToItsEndFirst(t *testing.T) {
	path := tempFile(t, "in", "a\n")
	r := openReader(t, path, nil, true)
	check(t, os.Rename(path, path+".1"))
	rewrite(t, path, "a\n")
	wantNext(t, r, "1:a")
	_, err := readOnce(t, r, 10)
	wantError(t, err, path, "replaced")
}

func TestDamagedArchive(t *testing.T) {
	first := pack(t, numbered(5))
	archive := first + pack(t, numbered(5))
	path := tempFile(t, "in.gz", "")
	readArchive := func(content string) error {
		rewrite(t, path, content)
		_, err := readUntilError(t, openReader(t, path, nil, false))
		return err
	}
	for cut := range len(archive) {
		if cut != len(first) {
			wantError(t, readArchive(archive[:cut]), path, "cut short")
		}
	}
	wantError(t, readArchive(first[:len(first)-8]+"12345678"), path, "corrupt")
	wantError(t, readArchive(numbered(5)), path, "not gzip")
	wantError(t, readArchive(archive+numbered(5)), path, "not gzip")
}

func TestFinishedArchiveIsNotUnpackedAgain(t *testing.T) {
	archive := pack(t, numbered(2000))
	path := tempFile(t, "in.gz", archive)
	position := endPosition(t, path)
	// Only unpacking would notice this.
	rewrite(t, path, archive[:1000]+"damage"+archive[1006:])
	r := openReader(t, path, position, false)
	wantLines(t, readAll(t, r))
	if string(r.Position()) != string(position) {
		t.Fatal("the position has moved")
	}
}

func TestReadDoesNotAllocate(t *testing.T) {
	r := openReader(t, tempFile(t, "in", numbered(50_000)), nil, false)
	var batch connect.Batch
	ctx := t.Context()
	allocations := testing.AllocsPerRun(40, func() {
		batch.Reset()
		check(t, r.Read(ctx, &batch, 1000))
	})
	if allocations > 0 {
		t.Fatalf("a Read allocates %v times", allocations)
	}
}
