package file

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// A disk is all that a sink does to a file system. Tests put one here that can fail and lose power.
type disk interface {
	// open is [os.OpenFile] for reading and writing. The flag may add os.O_CREATE and os.O_TRUNC.
	open(path string, flag int) (diskFile, error)
	stat(path string) (fs.FileInfo, error)
	sameFile(a, b fs.FileInfo) bool
	// syncFolderOf makes the file's name durable.
	syncFolderOf(path string) error
}

type diskFile interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Sync() error
}

type osDisk struct{}

func (osDisk) open(path string, flag int) (diskFile, error) {
	file, err := os.OpenFile(path, os.O_RDWR|flag, 0o666)
	if err != nil {
		return nil, err
	}
	return file, nil
}

func (osDisk) stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

func (osDisk) sameFile(a, b fs.FileInfo) bool { return os.SameFile(a, b) }

func (osDisk) syncFolderOf(path string) error {
	// Through a symbolic link, the new name is in the target's folder.
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return syncFolder(filepath.Dir(target))
}

// statInPlace describes an open file, and fails unless path still leads to it.
func statInPlace(d disk, path string, file diskFile) (fs.FileInfo, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	named, err := d.stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, errRemoved
	case err != nil:
		return nil, err
	case !d.sameFile(info, named):
		return nil, errReplaced
	default:
		return info, nil
	}
}
