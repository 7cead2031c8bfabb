// Package subprocess starts, watches and kills the children of a test.
package subprocess

import (
	"os/exec"
	"runtime"
	"time"
)

// A Process is a child of the test's.
type Process struct {
	command *exec.Cmd
	exited  chan struct{}
}

// Start starts a command. On Linux the child ends with the test's process, even if that is killed.
func Start(command *exec.Cmd) (*Process, error) {
	p := &Process{command: command, exited: make(chan struct{})}
	endWithParent(command)
	started := make(chan error)
	go func() {
		// To Linux the parent is the thread that forked, so that thread must last as long as the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := command.Start()
		if started <- err; err == nil {
			_ = command.Wait()
			close(p.exited)
		}
	}()
	return p, <-started
}

// Wait returns once the command has its ProcessState.
func (p *Process) Wait() { <-p.exited }

// HasExited reports whether the command has its ProcessState.
func (p *Process) HasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// ExitsBy waits until a deadline at most.
func (p *Process) ExitsBy(deadline time.Time) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(time.Until(deadline)):
		return p.HasExited()
	}
}

// Kill returns once the process is gone.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // it may be gone already
	p.Wait()
}
