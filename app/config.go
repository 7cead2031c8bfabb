package app

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/tracing"
)

// Config says how a pipeline is run. [Start] and [Validate] change nothing in it.
type Config struct {
	// Spec binds the sources and sinks, and holds all other settings. It may be nil.
	// With brokers in it, the run is one worker of a cluster.
	Spec *spec.Spec
	// State is the folder that makes the run resumable. It is made if need be, and serves one run at
	// a time. Without it the state is temporary, which only [UntilEnd] allows. On Kafka it only
	// holds a copy of the state, which saves restoring all of that at a restart.
	State string
	// Until says when the run is over.
	Until Until
	// Overwrite lets a sink's first run empty a file that already holds data.
	Overwrite bool
	// Skip lists the IDs of records to make dead letters of, as the error of a failed run gives them.
	Skip []string

	// Sources and Sinks are connectors, by name, that take the place of the spec's from and to.
	// What they read or write is not checked against the other bindings.
	Sources map[string]connect.Source
	Sinks   map[string]connect.Sink
	// Resources are values to use for resources instead of opening them. They are not closed.
	Resources []weir.Provision

	// Registry, unless nil, has the job's metrics until it is done. They have the pipeline's ID as
	// a label, so pipelines can share one.
	Registry prometheus.Registerer
	// Token is what callers of [Job.ServeHTTP] must give for more than the probes and the metrics,
	// as a bearer token or a password. Without one, only this machine's callers get more.
	Token string

	// Logger gets the messages of the engine and of user code. By default there are none.
	Logger *slog.Logger
	// Tracer, unless nil, traces the run. It is not closed.
	Tracer *tracing.Tracer
	// Stdin and Stdout are what "-" stands for. Stdout also takes a pipeline's only sink if that is
	// unbound, and Stderr the dead letters of a run with no State. Nil means the process's own.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

func (c Config) withDefaults() Config {
	if c.Stdin == nil {
		c.Stdin = os.Stdin
	}
	if c.Stdout == nil {
		c.Stdout = os.Stdout
	}
	if c.Stderr == nil {
		c.Stderr = os.Stderr
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	return c
}

// Until says when a run is over.
type Until int

// The ways for a run to end.
const (
	// UntilDefault is UntilStopped on Kafka, and otherwise UntilEnd.
	UntilDefault Until = iota
	// UntilEnd reads every source to its end and closes all windows and timers. The pipeline is
	// then complete for good.
	UntilEnd
	// UntilCaughtUp takes what is there, commits it and closes nothing, so a later run can go on.
	UntilCaughtUp
	// UntilStopped follows the sources until the job is stopped.
	UntilStopped
)

var untils = [...]struct {
	word   string
	engine local.Until
}{
	UntilDefault:  {"", local.End},
	UntilEnd:      {"end", local.End},
	UntilCaughtUp: {"caught-up", local.CaughtUp},
	UntilStopped:  {"stopped", local.Stopped},
}

func (u Until) isValid() bool { return u >= 0 && int(u) < len(untils) }

// String returns the word that --until takes.
func (u Until) String() string {
	if !u.isValid() {
		return fmt.Sprintf("Until(%d)", int(u))
	}
	return untils[u].word
}

// A UsageError is a mistake in a pipeline's wiring, its spec or the call, found before anything was
// read or written. Running again as it is cannot help. [Main] exits with 2 for one, and with 1 for
// any other error.
type UsageError struct {
	// Err lists the mistakes, one to a line.
	Err error
}

func (e *UsageError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *UsageError) Unwrap() error { return e.Err }
