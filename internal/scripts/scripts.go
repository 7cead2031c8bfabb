// Package scripts lets tests run what is in the repository's scripts folder.
package scripts

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Run returns what a script has printed. A server that it starts ends with the test's process.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatalf("cannot find the module, which holds scripts/%s: %v", name, err)
	}
	command := exec.Command(filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "scripts", name), args...)
	command.Env = append(os.Environ(), fmt.Sprintf("WEIR_%s_OWNER=%d", strings.ToUpper(name), os.Getpid()))
	var complaint bytes.Buffer
	command.Stderr = &complaint
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("scripts/%s %s: %v\n%s", name, strings.Join(args, " "), err, &complaint)
	}
	return strings.TrimSpace(string(printed))
}
