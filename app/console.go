package app

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"golang.org/x/term"
)

// A console keeps apart all that may meet on one terminal: messages, logs, records and a footer.
// Each line is written whole, and the footer stays below them.
type console struct {
	stderr io.Writer

	mu sync.Mutex
	// isDrawn says that the footer is on the screen, with the cursor at its start.
	isDrawn bool
}

func newConsole(stderr io.Writer) *console { return &console{stderr: stderr} }

func (c *console) print(lines string) {
	_ = c.write(c.stderr, []byte(lines)) // there is nowhere else to say it
}

func (c *console) write(stream io.Writer, lines []byte) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draw("")
	_, err := stream.Write(lines)
	return err
}

// setFooter shows one line of text until the next write. Coming back only with the next call keeps
// it from flickering through a flood of output.
func (c *console) setFooter(text string) {
	// A write may be held up for long, as by Ctrl-S, and the caller has signals to attend to.
	if c.mu.TryLock() {
		defer c.mu.Unlock()
		c.draw(text)
	}
}

// draw pads with spaces, which needs no escape codes, and stays off the last column, where some
// terminals wrap.
func (c *console) draw(text string) {
	if text == "" && !c.isDrawn {
		return
	}
	width := widthOf(c.stderr) - 1
	line := []rune(text + strings.Repeat(" ", width))[:width]
	_, _ = io.WriteString(c.stderr, "\r"+string(line)+"\r")
	c.isDrawn = text != ""
}

// share returns a writer to the stream that takes turns with the console's others.
func (c *console) share(stream io.Writer) io.Writer { return &sharedStream{console: c, stream: stream} }

// A sharedStream is for one goroutine at a time, which must end its last line.
type sharedStream struct {
	console *console
	stream  io.Writer
	// partial is the start of a line whose end has not come.
	partial []byte
}

func (s *sharedStream) Write(data []byte) (int, error) {
	end := bytes.LastIndexByte(data, '\n') + 1
	if end > 0 {
		lines := data[:end]
		if len(s.partial) > 0 {
			lines, s.partial = append(s.partial, lines...), nil
		}
		if err := s.console.write(s.stream, lines); err != nil {
			return 0, err
		}
	}
	s.partial = append(s.partial, data[end:]...)
	return len(data), nil
}

// Stat shows the file that the stream is redirected to, for the checks of the bindings.
func (s *sharedStream) Stat() (fs.FileInfo, error) {
	if file, ok := s.stream.(*os.File); ok {
		return file.Stat()
	}
	return nil, errors.ErrUnsupported
}

// onDescriptor avoids [os.File.Fd], which would take away the file's deadlines.
func onDescriptor(stream any, use func(fd int)) {
	if file, ok := stream.(*os.File); ok {
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { use(int(fd)) }) // a closed file is no terminal
		}
	}
}

func isTerminal(stream any) (is bool) {
	onDescriptor(stream, func(fd int) { is = term.IsTerminal(fd) })
	return is
}

func widthOf(terminal any) int {
	width := 80
	onDescriptor(terminal, func(fd int) {
		if columns, _, err := term.GetSize(fd); err == nil && columns > 0 {
			width = columns
		}
	})
	return width
}

func isPipe(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0
}
