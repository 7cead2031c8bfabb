package file_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
)

func BenchmarkRead(b *testing.B) {
	for _, width := range []int{8, 150} {
		text := repeatedLines(width)
		path := tempFile(b, "in", text)
		for _, limit := range []int{1, 100, 4096} {
			b.Run(fmt.Sprintf("width=%d/limit=%d", width, limit), func(b *testing.B) {
				benchmarkRead(b, text, limit, func() (connect.Reader, error) {
					return file.Source(path).Open(b.Context(), path, nil, false)
				})
			})
		}
	}
}

func BenchmarkReadPipe(b *testing.B) {
	text := repeatedLines(150)
	benchmarkRead(b, text, 4096, func() (connect.Reader, error) {
		out, in, err := os.Pipe()
		check(b, err)
		b.Cleanup(func() { check(b, out.Close()) })
		go func() {
			// A failure here shows as missing lines.
			_, _ = in.WriteString(text)
			_ = in.Close()
		}()
		return file.StreamSource("pipe", out).Open(b.Context(), "pipe", nil, false)
	})
}

func repeatedLines(width int) string {
	return strings.Repeat(strings.Repeat("x", width-1)+"\n", 16<<20/width)
}

func benchmarkRead(b *testing.B, text string, limit int, open func() (connect.Reader, error)) {
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	var batch connect.Batch
	ctx, lines := b.Context(), 0
	for b.Loop() {
		r, err := open()
		for err == nil {
			batch.Reset()
			err = r.Read(ctx, &batch, limit)
			lines += len(batch.Items)
		}
		if err != io.EOF {
			b.Fatal(err)
		}
		check(b, r.Close())
	}
	if want := b.N * strings.Count(text, "\n"); lines != want {
		b.Fatalf("read %d lines, want %d", lines, want)
	}
	b.ReportMetric(float64(lines)/b.Elapsed().Seconds(), "lines/s")
}
