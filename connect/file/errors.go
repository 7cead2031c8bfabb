package file

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/weirstream/weir/connect"
)

var errFolder = errors.New("it is a folder")

// A goneError is a [connect.ErrGone] that keeps its own words.
type goneError struct{ error }

func (e goneError) Unwrap() []error { return []error{e.error, connect.ErrGone} }

// inputError names the input that failed, and says what to do about it.
func inputError(name string, err error) error {
	if err = withoutPath(err); errors.Is(err, errRemoved) || errors.Is(err, fs.ErrNotExist) {
		err = goneError{err}
	}
	switch {
	case isChange(err):
		return fmt.Errorf("input %s %w after the pipeline began to read it; "+
			"put the original back, or start over with the reset command", name, err)
	case errors.Is(err, errLineExtended):
		return fmt.Errorf("input %s %w, because the file ended there with no newline; "+
			"start over with the reset command", name, err)
	case errors.Is(err, errFolder):
		return fmt.Errorf("cannot read %s: %w; name a file, or a glob that matches only files", name, err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot read %s: %w; check the path", name, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot read %s: %w; give this user the right to read it", name, err)
	default:
		return fmt.Errorf("cannot read %s: %w", name, err)
	}
}

// outputError names the output that failed, and says what to do about it.
func outputError(name string, err error) error {
	err = withoutPath(err)
	switch {
	case isChange(err):
		return fmt.Errorf("output %s %w after the pipeline began to write it; "+
			"put the original back, or start over with the reset command and then --overwrite", name, err)
	case isDiskFull(err):
		return fmt.Errorf("cannot write %s: the disk is full (%w); free some space and run again", name, err)
	case isClosedPipe(err):
		return fmt.Errorf("cannot write %s: the program that was reading it has closed the pipe (%w); "+
			"write to a file to get all of the output", name, err)
	case errors.Is(err, errFolder):
		return fmt.Errorf("cannot write %s: %w; name a file in it", name, err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("cannot write %s: %w; create its folder first", name, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("cannot write %s: %w; give this user the right to write there, or choose another path", name, err)
	default:
		return fmt.Errorf("cannot write %s: %w", name, err)
	}
}

// withoutPath keeps a message from naming its file twice.
func withoutPath(err error) error {
	if pathErr, ok := err.(*fs.PathError); ok {
		return pathErr.Err
	}
	return err
}
