package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/weirstream/weir/connect"
)

var (
	errPackedOutput = errors.New("compressed output is not supported; drop the .gz and compress the finished file, " +
		"or write to standard output and pipe it through gzip")
	errNowStream = errors.New("it was a regular file when the pipeline began to write it, and is now a stream; " +
		"put the original back, or reset the pipeline's state")
)

// Sink writes each record to a file as a line, exactly once. The file's folder must exist.
//
// At the first start, a file that already holds data is emptied if overwrite is set, and refused if
// not. At later starts overwrite has no effect: the file must be as the pipeline left it. A name that
// ends in .gz is refused. A path that is not [Replayable], such as /dev/null or a FIFO, is written as
// by [Writer].
func Sink(path string, overwrite bool) connect.Sink {
	return &sink{disk: osDisk{}, path: path, overwrite: overwrite}
}

type sink struct {
	lineFrames
	disk      disk
	path      string
	overwrite bool
}

func (s *sink) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	if s.path == "" {
		return nil, errors.New("the output's path is empty; name a file")
	}
	w, err := s.open(ctx, position)
	if err != nil {
		return nil, outputError(s.path, err)
	}
	return w, nil
}

func (s *sink) open(ctx context.Context, position []byte) (connect.Writer, error) {
	stream := !replayable(s.disk, s.path)
	switch {
	case isGzipName(s.path):
		return nil, errPackedOutput
	case isFolder(s.disk, s.path):
		return nil, errFolder
	case stream && len(position) > 0:
		return nil, errNowStream
	case stream:
		return openStreamWriter(ctx, s.path)
	case position == nil:
		return s.create()
	default:
		return s.resume(position)
	}
}

func (s *sink) create() (connect.Writer, error) {
	flag := os.O_CREATE
	if s.overwrite {
		flag |= os.O_TRUNC
	}
	file, err := s.disk.open(s.path, flag)
	if err != nil {
		return nil, err
	}
	if err := s.claim(file); err != nil {
		_ = file.Close() // the first error says more
		return nil, err
	}
	return &fileWriter{disk: s.disk, path: s.path, file: file}, nil
}

// claim makes sure that the file exists and is empty, even after a power loss. The first position
// promises both.
func (s *sink) claim(file diskFile) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() > 0 {
		return fmt.Errorf("it already holds %d bytes that this state did not write; "+
			"pass --overwrite to replace them, or choose another path", info.Size())
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return s.disk.syncFolderOf(s.path)
}

func (s *sink) resume(stored []byte) (connect.Writer, error) {
	at, err := parsePosition(stored)
	if err != nil {
		return nil, err
	}
	file, err := s.disk.open(s.path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errRemoved
	} else if err != nil {
		return nil, err
	}
	w := &fileWriter{disk: s.disk, path: s.path, file: file, replaying: true}
	if err := w.published.load(file, at.text); err != nil {
		_ = file.Close() // nothing was written
		return nil, err
	}
	return w, nil
}
