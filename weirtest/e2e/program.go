package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weirstream/weir/internal/subprocess"
	"github.com/weirstream/weir/internal/testkit"
)

// built holds each program that this process has built. It is in memory because nothing is called
// after the last test, to remove a file that they all shared.
var built struct {
	sync.Mutex
	programs map[[2]string][]byte
}

// program returns the path of a main package's binary.
func (c *Cluster) program(mainPackage string) string {
	c.t.Helper()
	if c.programs[mainPackage] == "" {
		path := filepath.Join(c.t.TempDir(), "worker")
		if runtime.GOOS == "windows" {
			path += ".exe"
		}
		if err := provide(mainPackage, path); err != nil {
			c.t.Fatalf("cannot build the workers' program from %q, which e2e.Program sets: %v", mainPackage, err)
		}
		c.programs[mainPackage] = path
	}
	return c.programs[mainPackage]
}

func provide(mainPackage, path string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	built.Lock()
	defer built.Unlock()
	key := [2]string{dir, mainPackage}
	if content, ok := built.programs[key]; ok {
		// Linux will not run a file that a child, forked by another test just now, still has open for writing.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
		return os.WriteFile(path, content, 0o700)
	}
	var said bytes.Buffer
	command := exec.Command("go", buildArguments(mainPackage, path)...)
	command.Stdout, command.Stderr = &said, &said
	compiler, err := subprocess.Start(command)
	if err != nil {
		return err
	}
	if compiler.Wait(); !command.ProcessState.Success() {
		return fmt.Errorf("go build failed:\n%s", bytes.TrimSpace(said.Bytes()))
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if built.programs == nil {
		built.programs = map[[2]string][]byte{}
	}
	built.programs[key] = content
	return nil
}

// buildArguments builds as the test was built, which also lets the two share compiled packages.
func buildArguments(mainPackage, path string) []string {
	// The mode refuses a package that is not a program. Leaving out the debugger's tables halves the link.
	arguments := []string{"build", "-o", path, "-buildmode=exe", "-buildvcs=false", "-ldflags=-w"}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-race" || setting.Key == "-tags" || setting.Key == "-trimpath" {
				arguments = append(arguments, setting.Key+"="+setting.Value)
			}
		}
	}
	return append(arguments, mainPackage)
}

// A process is a run of the program.
type process struct {
	*subprocess.Process
	command *exec.Cmd
	log     string
}

// launch starts the program, with a log of its own.
func (c *Cluster) launch(name string, settings *testkit.Settings, arguments []string) *process {
	c.t.Helper()
	command := exec.Command(c.program(settings.Cluster.Program), arguments...)
	// A race ends the worker, so that it is seen even in one that would later have been killed.
	command.Env = append(append(os.Environ(), "GORACE=halt_on_error=1 atexit_sleep_ms=0 "+os.Getenv("GORACE")), settings.Cluster.Env...)
	log := c.files.newLog(name)
	defer func() { _ = log.Close() }()
	command.Stdout, command.Stderr = log, log
	started, err := subprocess.Start(command)
	if err != nil {
		c.t.Fatalf("cannot start %s: %v", name, err)
	}
	p := &process{started, command, log.Name()}
	c.files.note("%s is process %d: %q", filepath.Base(p.log), command.Process.Pid, withoutPassword(arguments))
	return p
}

func withoutPassword(arguments []string) []string {
	shown := slices.Clone(arguments)
	for i, argument := range shown {
		shown[i] = postgresURL.ReplaceAllLiteralString(argument, "postgres://(hidden)")
		if path, _, _ := strings.Cut(argument, "="); path == "kafka.sasl.password" {
			shown[i] = path + "=(hidden)"
		}
	}
	return shown
}

// call runs one of the program's commands to its end.
func (c *Cluster) call(settings *testkit.Settings, arguments []string) error {
	c.t.Helper()
	p := c.launch(arguments[0], settings, arguments)
	if !p.ExitsBy(time.Now().Add(c.settings.Timeout)) {
		p.Kill()
		c.t.Fatalf("the command %s is still running after %v", arguments[0], c.settings.Timeout)
	}
	if state := p.command.ProcessState; !state.Success() {
		said, _ := os.ReadFile(p.log)
		return fmt.Errorf("the command %s ended with %v:\n%s", arguments[0], state, bytes.TrimSpace(said))
	}
	return nil
}
