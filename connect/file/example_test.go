package file_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
)

// Line endings and blank lines are not part of any record, and offsets are line numbers.
func ExampleStreamSource() {
	ctx := context.Background()
	source := file.StreamSource("colours", strings.NewReader("red\r\n\r\ngreen"))
	reader, err := source.Open(ctx, "colours", nil, false)
	if err != nil {
		panic(err)
	}
	defer func() { _ = reader.Close() }()

	var batch connect.Batch
	for err == nil {
		batch.Reset()
		err = reader.Read(ctx, &batch, 100)
		for i, item := range batch.Items {
			fmt.Printf("%d %s\n", item.Offset, batch.Value(i))
		}
	}
	if err != io.EOF {
		panic(err)
	}
	// Output:
	// 1 red
	// 3 green
}

// Publishing an epoch again, as the runtime does after a crash, adds nothing to the file.
func ExampleSink() {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "weir")
	must(err)
	defer func() { must(os.RemoveAll(folder)) }()
	path := filepath.Join(folder, "out.txt")

	sink := file.Sink(path, false)
	payload, err := sink.Frame(nil, &connect.Record{Value: []byte("once")})
	must(err)

	writer, err := sink.Open(ctx, nil)
	must(err)
	before := writer.Position()
	must(writer.Publish(ctx, [][]byte{payload}))
	must(writer.Close())

	writer, err = sink.Open(ctx, before)
	must(err)
	must(writer.Publish(ctx, [][]byte{payload}))
	must(writer.Close())

	content, err := os.ReadFile(path)
	must(err)
	fmt.Print(string(content))
	// Output: once
}
