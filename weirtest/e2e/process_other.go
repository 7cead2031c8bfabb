//go:build !linux

package e2e

import "os/exec"

// endWithParent can do nothing here, so only the test's cleanup ends a child.
func endWithParent(*exec.Cmd) {}
