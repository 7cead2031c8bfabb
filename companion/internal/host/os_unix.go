//go:build unix

package host

import "syscall"

// killGroup ends whatever a process has started and left running.
func killGroup(leader int) { _ = syscall.Kill(-leader, syscall.SIGKILL) }
