package connect_test

import (
	"context"
	"fmt"
	"io"
	"strconv"

	"github.com/weirstream/weir/connect"
)

// words is a source with one partition, whose records are the words.
type words []string

func (w words) Partitions(context.Context) ([]connect.Partition, error) {
	return []connect.Partition{{Name: "words", Size: int64(len(w))}}, nil
}

func (w words) Open(_ context.Context, _ string, position []byte, follow bool) (connect.Reader, error) {
	r := &wordReader{words: w, follow: follow}
	if position != nil {
		next, err := strconv.Atoi(string(position))
		if err != nil || next < 0 || next > len(w) {
			return nil, fmt.Errorf("position %q is not within these %d words; reset the state", position, len(w))
		}
		r.next = next
	}
	return r, nil
}

type wordReader struct {
	words  words
	next   int
	follow bool
}

func (r *wordReader) Read(_ context.Context, batch *connect.Batch, limit int) error {
	for r.next < len(r.words) && len(batch.Items) < limit && len(batch.Data) < connect.BatchBytes {
		batch.AddValue(int64(r.next), []byte(r.words[r.next]))
		r.next++
	}
	batch.Progress = int64(r.next)
	if r.next == len(r.words) && !r.follow {
		return io.EOF
	}
	return nil
}

func (r *wordReader) Position() []byte { return []byte(strconv.Itoa(r.next)) }

func (r *wordReader) Close() error { return nil }

// A source is resumable if a reader's position is enough to open the next one. This loop stands in
// for a runtime that restarts after every batch.
func ExampleSource() {
	ctx := context.Background()
	var source connect.Source = words{"spring", "brook", "river"}

	var position []byte
	for ended := false; !ended; {
		reader, err := source.Open(ctx, "words", position, false)
		if err != nil {
			panic(err)
		}
		var batch connect.Batch
		err = reader.Read(ctx, &batch, 2)
		if ended = err == io.EOF; err != nil && !ended {
			panic(err)
		}
		for i, item := range batch.Items {
			fmt.Printf("%d %s\n", item.Offset, batch.Value(i))
		}
		position = reader.Position()
		fmt.Printf("stopped at %s\n", position)
		if err := reader.Close(); err != nil {
			panic(err)
		}
	}
	// Output:
	// 0 spring
	// 1 brook
	// stopped at 2
	// 2 river
	// stopped at 3
}
