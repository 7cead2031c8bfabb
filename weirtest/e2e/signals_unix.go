//go:build unix

package e2e

import "syscall"

const hasSignals = true

var possibleFaults = []Fault{Kill, Pause, LoseDisk, Restart}

func (p *process) terminate() { _ = p.command.Process.Signal(syscall.SIGTERM) }
func (p *process) pause()     { _ = p.command.Process.Signal(syscall.SIGSTOP) }
func (p *process) resume()    { _ = p.command.Process.Signal(syscall.SIGCONT) }

// wasTerminated reports whether SIGTERM came before the program could catch it.
func (p *process) wasTerminated() bool {
	status, _ := p.command.ProcessState.Sys().(syscall.WaitStatus)
	return status.Signaled() && status.Signal() == syscall.SIGTERM
}
