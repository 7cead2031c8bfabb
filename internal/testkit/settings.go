// Package testkit holds what the options of package weirtest set, so that other packages can offer
// options too.
package testkit

import (
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/spec"
)

// Settings are the options of one test.
type Settings struct {
	// Spec is nil until an option sets it, and Overrides are applied on top of it.
	Spec      func() (*spec.Spec, error)
	Overrides [][2]string
	// Params holds typed parameters, by their handles.
	Params map[any]func() any
	Uses   []weir.Usable

	Fakes []plan.Provision
	Real  []*plan.Resource

	// Partitions and Lossy are by the handles of sources and sinks.
	Partitions map[any]int
	Lossy      []any
	// Inputs each queue records for a source, given the runner.
	Inputs []func(runner any)

	Start         time.Time
	Timeout       time.Duration
	AllowFailures bool
	// Store returns what opens the test's store, at the start and after each crash.
	Store func(testing.TB) func() (store.Store, error)
}
