package codecs

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/protobuf"
	"github.com/weirstream/weir/spec"
)

// run runs a pipeline from its source "in" to its sink "out", with durable state.
func run(b *testing.B, records int, in spec.Source, out spec.Sink, build func(*weir.Pipeline)) {
	job, err := app.Start(b.Context(), "files", build, app.Config{
		State: b.TempDir(), Overwrite: true, Spec: &spec.Spec{Sources: map[string]spec.Source{"in": in}, Sinks: map[string]spec.Sink{"out": out}},
	})
	if err == nil {
		err = job.Wait()
	}
	if err != nil {
		b.Fatal(err)
	}
	if written := job.Status().Total.Written["out"]; written != int64(records) {
		b.Fatalf("%d of %d records were written", written, records)
	}
}

func compress(path string) error {
	plain, err := os.ReadFile(path)
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, writeErr := writer.Write(plain)
	return errors.Join(err, writeErr, writer.Close(), os.WriteFile(path+".gz", packed.Bytes(), 0o666))
}

func copyFiles[T any](b *testing.B, format string, own codec.Codec[T], at func(i int) T) {
	name, isPacked := strings.CutSuffix(format, "+gzip")
	source, sink := weir.NewSource("in", own), weir.NewSink("out", own)
	for _, records := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(format, "/", records), func(b *testing.B) {
			dir := b.TempDir()
			count, input := filepath.Join(dir, "count"), filepath.Join(dir, "input")
			var numbers []byte
			for i := range records {
				numbers = fmt.Appendln(numbers, i)
			}
			if err := os.WriteFile(count, numbers, 0o666); err != nil {
				b.Fatal(err)
			}
			run(b, records, spec.Source{From: count}, spec.Sink{To: input, Codec: name}, func(p *weir.Pipeline) {
				weir.Map(weir.Read(p, weir.NewSource("in", codec.JSON[int]())), at).To(sink)
			})
			if isPacked {
				if err := compress(input); err != nil {
					b.Fatal(err)
				}
				input += ".gz"
			}
			for b.Loop() {
				run(b, records, spec.Source{From: input, Codec: name}, spec.Sink{To: filepath.Join(dir, "output"), Codec: name},
					func(p *weir.Pipeline) { weir.Read(p, source).To(sink) })
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*records), "ns/record")
		})
	}
}

// BenchmarkFiles copies a file of each format through a pipeline. With gzip, only the input is packed.
func BenchmarkFiles(b *testing.B) {
	at := func(i int) order {
		o := sample
		o.ID, o.Time, o.Customer = o.ID+int64(i), o.Time.Add(time.Duration(i)*time.Second), "customer-"+strconv.Itoa(i*7919%1_000_000)
		return o
	}
	for _, format := range []string{"json", "json+gzip", "csv", "cbor", "yson", "yson-binary"} {
		copyFiles(b, format, codec.JSON[order](), at)
	}
	copyFiles(b, "protobuf", protobuf.Codec[*OrderMessage](), func(i int) *OrderMessage { return messageOf(at(i)) })
}
