package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/weirstream/weir/connect"
)

// Source reads the lines of a file, or of all files that match a glob in the syntax of
// [filepath.Match]. A pattern that is the name of an existing file means that file.
//
// Each file is a partition, named by its cleaned path. A file that matches under several names is
// read once, under a name that is not a symbolic link if it has one. A name that ends in .gz is
// unpacked. A path that is not [Replayable], such as a FIFO or /dev/stdin, is read as by [StreamSource].
//
// When a file is followed, its last line waits for its newline and an archive for its rest, and it
// is an error if the file is truncated, removed or replaced under its name.
func Source(pattern string) connect.Source { return &source{pattern: pattern} }

type source struct {
	pattern string
	framing framingChoice

	mu     sync.Mutex
	listed map[string]match // what the last call of Partitions gave
}

func (s *source) Framed(framingOf func(string) (connect.Framing, error)) connect.Source {
	return &source{pattern: s.pattern, framing: framingOf}
}

// A match is one name that the pattern stands for.
type match struct {
	connect.Partition
	info fs.FileInfo
	// rank decides among the names of one file. The lowest wins.
	rank int
}

func (s *source) Partitions(ctx context.Context) ([]connect.Partition, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	names, err := expand(s.pattern)
	if err != nil {
		return nil, err
	}
	matches := make([]match, len(names))
	for i, name := range names {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if matches[i], err = inspect(name, s.listed[name]); err == nil {
			_, err = s.framing.of(name)
		}
		if err != nil {
			return nil, inputError(name, err)
		}
		if _, isListed := s.listed[name]; isListed {
			matches[i].rank = -1 // a link that appears later must not rename the partition
		}
	}
	matches = distinct(matches)
	partitions := make([]connect.Partition, len(matches))
	s.listed = make(map[string]match, len(matches))
	for i, m := range matches {
		partitions[i], s.listed[m.Name] = m.Partition, m
	}
	return partitions, nil
}

func (s *source) Open(ctx context.Context, partition string, position []byte, follow bool) (connect.Reader, error) {
	framing, err := s.framing.of(partition)
	if err != nil {
		return nil, inputError(partition, err)
	}
	switch {
	case Replayable(partition):
		return openFile(ctx, partition, framing, position, follow)
	case isFolder(osDisk{}, partition):
		return nil, inputError(partition, errFolder)
	case position != nil:
		return nil, inputError(partition, errNoResume)
	}
	return newStreamReader(partition, pumpPath(partition), framing, follow), nil
}

// expand returns the cleaned names that a pattern stands for, at least one.
func expand(pattern string) ([]string, error) {
	if pattern == "" {
		return nil, errors.New("the input's path is empty; name a file or a glob")
	}
	pattern = filepath.Clean(pattern)
	if _, err := os.Lstat(pattern); err == nil || !strings.ContainsAny(pattern, "*?[") {
		return []string{pattern}, nil
	}
	names, err := filepath.Glob(pattern)
	if err != nil {
		return nil, fmt.Errorf("%s is neither a file nor a valid glob (%w); check its brackets", pattern, err)
	}
	if len(names) == 0 {
		return nil, goneError{fmt.Errorf("no file matches %s; check the pattern, and that its folders can be listed", pattern)}
	}
	return names, nil
}

// inspect describes a file, and makes sure that it can be read, unless it is as it was listed before.
func inspect(name string, before match) (match, error) {
	info, err := os.Lstat(name)
	isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
	if isLink {
		info, err = os.Stat(name)
	}
	if err != nil {
		return match{}, err
	}
	if info.IsDir() {
		return match{}, errFolder
	}
	m := match{Partition: streamPartition(name), info: info}
	if isLink {
		m.rank = 1
	}
	if !info.Mode().IsRegular() || isDescriptor(name) {
		return m, nil // opening a stream could block, and reading it would use it up
	}
	if was := before.info; was != nil && os.SameFile(was, info) && was.Size() == info.Size() && was.ModTime().Equal(info.ModTime()) {
		return before, nil
	}
	file, err := openRegular(name)
	if err != nil {
		return match{}, err
	}
	converted, err := isConvertedFile(file)
	m.Size, m.Sequential = info.Size(), converted || isGzipName(name)
	return m, cmp.Or(err, file.Close())
}

// openRegular spares package os the four system calls with which it would make the file non-blocking
// and undo that. The flag means nothing to a regular file.
func openRegular(name string) (*os.File, error) {
	return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// distinct keeps one name for each file, and sorts them.
func distinct(matches []match) []match {
	slices.SortFunc(matches, func(a, b match) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Name, b.Name))
	})
	var unique []match
	kept := make(map[uint64][]fs.FileInfo, len(matches))
	for _, m := range matches {
		key := identityHint(m.info)
		if !slices.ContainsFunc(kept[key], func(other fs.FileInfo) bool { return os.SameFile(m.info, other) }) {
			kept[key] = append(kept[key], m.info)
			unique = append(unique, m)
		}
	}
	slices.SortFunc(unique, func(a, b match) int { return cmp.Compare(a.Name, b.Name) })
	return unique
}
