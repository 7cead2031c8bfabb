package weirtest

import (
	"bytes"
	"encoding/base64"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"unicode"
	"unicode/utf8"
)

var update = flag.Bool("weirtest.update", false, "write golden files instead of checking them")

var (
	base64Mark    = []byte("base64:")
	byteOrderMark = []byte("\uFEFF")
)

// Golden checks the records, in order, against a file that has one to a line, as the sink's codec
// encodes them. With the flag -weirtest.update, it writes the file instead.
func (r Records[T]) Golden(path string) {
	t := r.rig.t
	t.Helper()
	if *update {
		if err := r.writeGolden(path); err != nil {
			t.Fatalf("%s: cannot write the golden file: %v", r.what, err)
		}
		return
	}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("%s: there is no golden file %s: write it with go test -weirtest.update", r.what, path)
	} else if err != nil {
		t.Fatalf("%s: %v", r.what, err)
	}
	var want []T
	number := 0
	for line := range bytes.Lines(bytes.TrimPrefix(content, byteOrderMark)) {
		number++
		if line = bytes.TrimRight(line, "\r\n"); len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if encoded, ok := bytes.CutPrefix(line, base64Mark); ok {
			line, err = base64.StdEncoding.AppendDecode(nil, encoded)
		}
		var value T
		if err == nil {
			err = r.codec.Decode(line, &value)
		}
		if want = append(want, value); err != nil {
			t.Fatalf("%s: %s:%d: %v", r.what, path, number, err)
		}
	}
	if difference := r.inOrder(r.values, want); difference != "" {
		r.report("not as in " + path + " (-weirtest.update rewrites it): " + difference)
	}
}

func (r Records[T]) writeGolden(path string) error {
	var content []byte
	for i := range r.values {
		line, err := r.codec.Encode(nil, &r.values[i])
		if err != nil {
			return err
		}
		// What would not read back as the same line is written in base64.
		if !utf8.Valid(line) || bytes.ContainsFunc(line, unicode.IsControl) || len(bytes.TrimSpace(line)) == 0 ||
			bytes.HasPrefix(line, base64Mark) || bytes.HasPrefix(line, byteOrderMark) {
			line = base64.StdEncoding.AppendEncode(bytes.Clone(base64Mark), line)
		}
		content = append(append(content, line...), '\n')
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o666)
}
