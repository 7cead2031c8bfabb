package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
)

// WriteRequests writes a request for each of the job's events, dealt out to so many files in its Input.
func (j Job) WriteRequests(files int) error {
	if err := os.MkdirAll(j.Input, 0o777); err != nil {
		return err
	}
	events := j.Events()
	for file := range files {
		out, err := os.Create(filepath.Join(j.Input, fmt.Sprintf("requests-%04d.jsonl", file)))
		if err != nil {
			return err
		}
		buffer := bufio.NewWriterSize(out, 1<<20)
		lines := jsontext.NewEncoder(buffer)
		for i := file; i < j.Records && err == nil; i += files {
			err = json.MarshalEncode(lines, events.RequestAt(i))
		}
		// Without the sync, the first side to run would pay for writing these pages back.
		if err := errors.Join(err, buffer.Flush(), out.Sync(), out.Close()); err != nil {
			return err
		}
	}
	return nil
}

var (
	requestSource = weir.NewSource("input", codec.JSON[Request]())
	countSink     = weir.NewSink("output", codec.JSON[Count]()).WithKey(func(c Count) string { return c.Key })
)

// countSuccesses shuffles only the user, which matters where a shuffle is a topic.
func countSuccesses(p *weir.Pipeline) {
	users := weir.Map(weir.Read(p, requestSource).Filter(Request.Succeeded), Request.user)
	countByKey(weir.KeyBy(users, func(user string) string { return user })).To(countSink)
}

func bindings(from, to string) *spec.Spec {
	return &spec.Spec{Sources: map[string]spec.Source{"input": {From: from}}, Sinks: map[string]spec.Sink{"output": {To: to}}}
}

// jsonLines is workload C: it decodes the requests in a folder, keeps those that succeeded, and
// writes a running count for each user as JSON Lines.
func jsonLines(j Job) (Sides, error) {
	pattern, output := filepath.Join(j.Input, "requests-*.jsonl"), filepath.Join(j.Output(), "counts.jsonl")
	return Sides{
		Weir:  func() (Digest, error) { return j.run(countSuccesses, app.Config{Spec: bindings(pattern, output)}) },
		Floor: func() (Digest, error) { return Digest{}, countRequests(pattern, output) },
	}, os.Mkdir(j.Output(), 0o777)
}

// countRequests is the floor. It keeps no order between blocks of its input, which Weir must.
func countRequests(pattern, outputPath string) error {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return err
	}
	output, err := os.Create(outputPath)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	var errs []error
	note := func(err error) {
		if err != nil {
			mu.Lock()
			defer mu.Unlock()
			errs = append(errs, err)
		}
	}
	blocks, spare := make(chan []byte, 2*cores()), make(chan []byte, 4*cores())
	go func() {
		defer close(blocks)
		for _, path := range paths {
			note(readBlocks(path, blocks, spare))
		}
	}()
	exchange(func(_ int, send func(string)) {
		var request Request
		for block := range blocks {
			for line := range bytes.Lines(block) {
				request = Request{}
				if note(json.Unmarshal(line, &request)); request.Succeeded() {
					send(request.User)
				}
			}
			select {
			case spare <- block:
			default:
			}
		}
	}, func(batches <-chan []string, reuse func([]string)) {
		var text bytes.Buffer
		var count Count
		counts, lines := map[string]*int64{}, jsontext.NewEncoder(&text)
		for batch := range batches {
			for _, user := range batch {
				count = Count{user, increment(counts, user)}
				note(json.MarshalEncode(lines, &count))
			}
			_, err := output.Write(text.Bytes())
			note(err)
			text.Reset()
			reuse(batch)
		}
	})
	return errors.Join(append(errs, output.Close())...)
}

// readBlocks sends a file in blocks of whole lines.
func readBlocks(path string, blocks chan<- []byte, spare <-chan []byte) (err error) {
	const blockBytes = 256 << 10
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	for offset := int64(0); ; {
		var block []byte
		select {
		case block = <-spare:
		default:
			block = make([]byte, blockBytes)
		}
		n, err := file.ReadAt(block[:blockBytes], offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n = bytes.LastIndexByte(block[:n], '\n') + 1; n == 0 {
			return nil
		}
		blocks <- block[:n]
		offset += int64(n)
	}
}
