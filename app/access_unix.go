//go:build unix

package app

import "syscall"

// mayWrite asks whether a file can be written, or a file made in a folder, without trying it.
func mayWrite(path string) error {
	const write = 2
	return syscall.Access(path, write)
}
