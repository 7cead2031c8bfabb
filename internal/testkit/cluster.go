package testkit

import (
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/plan"
)

// A Remote runs a pipeline outside the test's process. A runner that has one starts no engine: it
// encodes what the test sends and checks what comes back, just as it does for its own.
type Remote interface {
	// Open is called first, once the pipeline and the options have been checked.
	Open(*plan.Bound)
	// Send writes records to a source, each to the partition that it names.
	Send(source string, records []connect.Record)
	// Written returns what a sink has committed since the last call.
	Written(sink string) []connect.Record
}

// Cluster is the options of package e2e.
type Cluster struct {
	// Workers is nil unless the test has chosen a number.
	Workers      *int
	Program      string
	Env, Brokers []string
	// Faults is nil unless the test has asked for some, which are of the Kinds.
	Faults  *int
	Kinds   []string
	Actions []Action
}

// An Action is something to do, to a cluster of package e2e, when a part of the work is done.
type Action struct {
	At float64
	Do func(cluster any)
}
