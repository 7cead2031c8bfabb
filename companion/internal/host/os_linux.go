package host

import "syscall"

// attributes keeps Ctrl-C from the process, which must answer until the last commit. The signal ends
// one that is too stuck to see its standard input close.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
