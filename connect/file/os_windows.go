package file

import (
	"errors"
	"io"
	"io/fs"
	"syscall"
)

// Windows error codes that package syscall has no names for.
const (
	errorHandleDiskFull syscall.Errno = 39
	errorDiskFull       syscall.Errno = 112
	errorNoData         syscall.Errno = 232
)

// identityHint is equal for the names of one file. Windows shows nothing that would narrow it down.
func identityHint(fs.FileInfo) uint64 { return 0 }

// syncFolder does nothing: Windows cannot sync a folder that is open for reading.
func syncFolder(string) error { return nil }

func isDiskFull(err error) bool {
	return errors.Is(err, errorDiskFull) || errors.Is(err, errorHandleDiskFull) || errors.Is(err, syscall.ENOSPC)
}

func isClosedPipe(err error) bool {
	return errors.Is(err, syscall.ERROR_BROKEN_PIPE) || errors.Is(err, errorNoData) || errors.Is(err, io.ErrClosedPipe)
}
