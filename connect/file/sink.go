package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/weirstream/weir/connect"
)

var (
	errPackedOutput = errors.New("compressed output is not supported; drop the .gz and compress the finished file, " +
		"or write to standard output and pipe it through gzip")
	errNowStream = errors.New("it was a regular file when the pipeline began to write it, and is now a stream; " +
		"put the original back, or start over with the reset command")
)

// Sink writes each record to a file as a line, exactly once. The file's folder must exist.
//
// At the first start, a file that already holds data is emptied if overwrite is set, and refused if
// not. At later starts overwrite has no effect: the file must be as the pipeline left it. A name that
// ends in .gz is refused. A path that is not [Replayable], such as /dev/null or a FIFO, is written as
// by [StreamSink].
func Sink(path string, overwrite bool) connect.Sink {
	return &sink{disk: osDisk{}, path: path, overwrite: overwrite}
}

type sink struct {
	frames
	disk      disk
	path      string
	overwrite bool
}

// DropsHeaders spares the runtime the making of trace headers.
func (*sink) DropsHeaders() {}

func (s *sink) Framed(framing connect.Framing) connect.Sink {
	framed := *s
	framed.framing = framing
	return &framed
}

func (s *sink) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	if s.path == "" {
		return nil, errors.New("the output's path is empty; name a file")
	}
	w, err := s.open(ctx, position)
	if err != nil {
		return nil, outputError(s.path, err)
	}
	return s.begin(ctx, w, position)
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
	return &fileWriter{disk: s.disk, path: s.path, file: file, framing: s.framing, replaying: len(s.framing.Header) > 0}, nil
}

// claim makes sure that the file exists and is unused, even after a power loss. The first position
// promises both.
func (s *sink) claim(file diskFile) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !isUnused(file, info.Size(), s.framing.Header) {
		return fmt.Errorf("it already holds %d bytes that this state did not write; "+
			"pass --overwrite to replace them, or choose another path", info.Size())
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return s.disk.syncFolderOf(s.path)
}

// IsUnused reports whether the sink can start on its existing file without overwrite.
func (s *sink) IsUnused() bool {
	info, err := os.Stat(s.path)
	if err != nil || info.Size() == 0 {
		return err == nil
	}
	file, err := os.Open(s.path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // only read
	return isUnused(file, info.Size(), s.framing.Header)
}

// isUnused lets a file hold the header or what a crash left of it, since the header is written
// before any commit that could remember it.
func isUnused(file io.ReaderAt, size int64, header []byte) bool {
	if size == 0 || size > int64(len(header)) {
		return size == 0
	}
	found := make([]byte, size)
	if readAt(file, found, 0) != nil {
		return false
	}
	_, foreign := differences(found, header[:size])
	return foreign < 0
}

func (s *sink) resume(stored []byte) (connect.Writer, error) {
	at, err := parsePosition(stored)
	if err == nil {
		err = at.checkFraming(s.framing)
	}
	if err != nil {
		return nil, err
	}
	if header := string(s.framing.Header); at.header != header {
		return nil, fmt.Errorf("its header is %q, and the pipeline now writes %q; change the type back, "+
			"or start over with the reset command and then --overwrite", at.header, header)
	}
	file, err := s.disk.open(s.path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errRemoved
	} else if err != nil {
		return nil, err
	}
	w := &fileWriter{disk: s.disk, path: s.path, file: file, framing: s.framing, replaying: true}
	if err := w.moveTo(at); err != nil {
		_ = file.Close() // nothing was written
		return nil, err
	}
	return w, nil
}
