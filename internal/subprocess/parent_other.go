//go:build !linux

package subprocess

import "os/exec"

// endWithParent can do nothing here, so only the test's cleanup ends a child.
func endWithParent(*exec.Cmd) {}
