package companion

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/companion/internal/host"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Config is what the spec may set under resources.NAME. A zero field has its default.
type Config struct {
	// Interpreter is a path, or a name to find on PATH. The default is python3.
	Interpreter string
	// Script takes the place of the one that [Python] was given.
	Script string
	// Processes is the most that run at once. The default is one for each core.
	Processes int
	// Timeout bounds one call, after which its process is killed. The default is a minute.
	Timeout time.Duration
}

// Validate is called before the run starts.
func (c Config) Validate() error {
	if c.Processes < 0 || c.Timeout < 0 {
		return errors.New("processes and timeout cannot be negative")
	}
	return nil
}

// A Script is the running processes of a Python program.
type Script struct{ pool *host.Pool }

// Close ends the processes.
func (s *Script) Close() { s.pool.Close() }

// Python declares a Python program, which any number of steps can use. The script adds its functions
// to a Pipeline and calls run on that. A relative path starts at the folder that Weir is run in.
//
// Its processes start when a step first needs them and end with the run, or soon after the Go process
// if that is killed. Each listens on loopback, and answers only the process that started it.
func Python(name, script string) *weir.Resource[*Script] {
	resource := weir.NewResource(name, func(_ context.Context, c Config) (*Script, error) {
		pool, err := host.NewPool(host.Config{
			Interpreter: cmp.Or(c.Interpreter, "python3"), Script: cmp.Or(c.Script, script),
			Processes: cmp.Or(c.Processes, runtime.GOMAXPROCS(0)), Timeout: cmp.Or(c.Timeout, time.Minute),
		})
		if err != nil {
			return nil, task.Fatal(err)
		}
		return &Script{pool}, nil
	})
	(*plan.ResourceHandle[*Script])(resource).Resource().Site = task.Calling()
	return resource
}
