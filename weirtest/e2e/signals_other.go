//go:build !unix

package e2e

// Without signals a process cannot be paused, and the only way to stop it is to kill it.
const hasSignals = false

var possibleFaults = []Fault{Kill, LoseDisk}

func (p *process) terminate()        { p.Kill() }
func (*process) pause()              {}
func (*process) resume()             {}
func (*process) wasTerminated() bool { return true }
