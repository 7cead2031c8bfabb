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
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
)

// A Request is a line of a web server's log, of about 150 bytes.
type Request struct {
	Time    string  `json:"time"`
	User    string  `json:"user"`
	Method  string  `json:"method"`
	Path    string  `json:"path"`
	Status  int     `json:"status"`
	Bytes   int     `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

func (r Request) user() string    { return r.User }
func (r Request) succeeded() bool { return r.Status < 400 }

// WriteRequests writes a request for each event, dealt out to so many files in a folder.
// One in ten has failed.
func WriteRequests(events *Events, dir string, files int) error {
	for file := range files {
		out, err := os.Create(filepath.Join(dir, fmt.Sprintf("requests-%04d.jsonl", file)))
		if err != nil {
			return err
		}
		buffer := bufio.NewWriterSize(out, 1<<20)
		lines := jsontext.NewEncoder(buffer)
		for i := file; i < events.Count && err == nil; i += files {
			event, random := events.At(i), scramble(^uint64(i))
			err = json.MarshalEncode(lines, Request{
				Time: event.time().UTC().Format(time.RFC3339Nano), User: event.Key, Method: "GET",
				Path: fmt.Sprintf("/catalog/items/%d", random>>8%100_000), Status: [...]int{500, 200}[min(random%10, 1)],
				Bytes: int(random >> 32 % 100_000), Seconds: float64(random>>48%1000) / 1000,
			})
		}
		if err := errors.Join(err, buffer.Flush(), out.Close()); err != nil {
			return err
		}
	}
	return nil
}

// JSONLines is workload C: it decodes the requests in a folder, keeps those that succeeded, and
// writes a running count for each user as JSON Lines.
func JSONLines(inputDir string, records int) Workload {
	pattern := filepath.Join(inputDir, "requests-*.jsonl")
	return Workload{
		Name: "C", Records: records,
		Weir: func(dir string) (Check, error) {
			output := filepath.Join(dir, "counts.jsonl")
			_, err := run(dir, func(p *weir.Pipeline) {
				requests := weir.Read(p, weir.NewSource("requests", codec.JSON[Request]())).Filter(Request.succeeded)
				countByKey(weir.KeyBy(requests, Request.user)).To(weir.NewSink("counts", codec.JSON[Count]()))
			}, app.Config{Spec: &spec.Spec{
				Sources: map[string]spec.Source{"requests": {From: pattern}}, Sinks: map[string]spec.Sink{"counts": {To: output}},
			}})
			return sumOfFile(output), err
		},
		Loop: func(dir string) (Check, error) {
			output := filepath.Join(dir, "counts.jsonl")
			return sumOfFile(output), countRequests(pattern, output)
		},
	}
}

func sumOfFile(path string) Check {
	return func() (sum uint64, _ error) {
		content, err := os.ReadFile(path)
		for line := range bytes.Lines(content) {
			hash := uint64(0)
			for _, b := range line {
				hash = hash*131 + uint64(b)
			}
			sum += scramble(hash)
		}
		return sum, err
	}
}

// countRequests is the loop. It keeps no order between blocks of its input, which Weir must.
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
				if note(json.Unmarshal(line, &request)); request.succeeded() {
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
