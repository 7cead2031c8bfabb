package workload

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/bench/internal/seeded"
)

// A Digest stands for a set of output records, whatever their order. Digest.java computes the same.
type Digest struct {
	Count int64  `json:"count"`
	Sum   uint64 `json:"sum"`
}

func (d Digest) String() string { return fmt.Sprintf("%d records with checksum %016x", d.Count, d.Sum) }

func (d *Digest) add(checksum uint64) {
	d.Count++
	d.Sum += checksum
}

// AddBytes adds an encoded record.
func (d *Digest) AddBytes(record []byte) {
	hash := uint64(0)
	for _, b := range record {
		hash = hash*131 + uint64(b)
	}
	d.add(seeded.Scramble(hash))
}

// checksum is one record's share of a digest. It is timed, so it looks only at the ends of the text.
func checksum(text string, numbers ...int64) uint64 {
	sum := uint64(text[0])<<8 | uint64(text[len(text)-1])
	for _, n := range numbers {
		sum = seeded.Scramble(sum + uint64(n)<<16)
	}
	return sum
}

// DigestOfFiles returns the digest of the lines in a folder. It passes over files whose names start
// with a dot, which is how Flink marks those that it has not committed.
func DigestOfFiles(dir string) (digest Digest, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return digest, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		file, err := os.Open(filepath.Join(dir, entry.Name()))
		if err != nil {
			return digest, err
		}
		lines := bufio.NewScanner(bufio.NewReaderSize(file, 1<<20))
		for lines.Scan() {
			digest.AddBytes(lines.Bytes())
		}
		if err := errors.Join(lines.Err(), file.Close()); err != nil {
			return digest, err
		}
	}
	return digest, nil
}

// A sharedDigest gathers those of several goroutines.
type sharedDigest struct {
	mu    sync.Mutex
	total Digest
}

func (s *sharedDigest) merge(part Digest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.total = Digest{s.total.Count + part.Count, s.total.Sum + part.Sum}
}

// A summer adds a pipeline's output up in counters, which hold only what has committed.
type summer[T any] struct {
	of     func(T) uint64
	bundle Digest
}

func (s *summer[T]) Process(_ *weir.Context[weir.NoKey, weir.None], record T) error {
	s.bundle.add(s.of(record))
	return nil
}

func (s *summer[T]) FinishBundle(c *weir.TaskContext[weir.None]) error {
	c.Count("count", s.bundle.Count)
	c.Count("sum", int64(s.bundle.Sum))
	s.bundle = Digest{}
	return nil
}

func sumUp[T any](in weir.Stream[T], of func(T) uint64) {
	weir.Process("check", in, func() *summer[T] { return &summer[T]{of: of} })
}
