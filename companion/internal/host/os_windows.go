package host

import "syscall"

// attributes keeps Ctrl-C from the process, which must answer until the last commit.
func attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func killGroup(int) {}
