package e2e

import (
	"os/exec"
	"runtime"
	"time"
)

// A process is a child of the test's.
type process struct {
	command *exec.Cmd
	log     string
	// exited is closed once the command has its ProcessState.
	exited chan struct{}
}

func startProcess(command *exec.Cmd) (*process, error) {
	p := &process{command: command, exited: make(chan struct{})}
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

func (p *process) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) exitsBy(deadline time.Time) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(time.Until(deadline)):
		return p.hasExited()
	}
}

// kill returns once the process is gone. Like the other signals, it can fail only if that is so already.
func (p *process) kill() {
	_ = p.command.Process.Kill()
	<-p.exited
}
