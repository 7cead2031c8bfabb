// Package testkit holds what the options of package weirtest set, so that other packages can offer
// options too.
package testkit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/spec"
)

// Settings are the options of one test.
type Settings struct {
	// Spec is nil until an option sets it, and Overrides are applied on top of it.
	Spec      func() (*spec.Spec, error)
	Overrides [][2]string
	// SpecPath is the file that Spec reads, if it reads one.
	SpecPath string
	// Params holds typed parameters, by their handles.
	Params map[any]func() any
	// Declarations are the step options of a function that is tested on its own.
	Declarations []weir.Option

	Fakes []plan.Provision
	Real  []*plan.Resource

	Endpoints map[EndpointID]Endpoint
	// Inputs each queue records for a source, given the runner.
	Inputs []func(runner any)

	// Seeds and EachRun are for a simulation. EachRun's functions are given its trial.
	Seeds   int
	EachRun []func(trial any)

	Start         time.Time
	Timeout       time.Duration
	AllowFailures bool
	// Store returns what opens the test's store, at the start and after each crash.
	Store func(testing.TB) func() (store.Store, error)
	// Tracer, unless nil, returns one that reads the test's clock.
	Tracer func(now func() time.Time) *span.Tracer

	// Cluster is nil unless there is an option of package e2e, and Remote unless that package runs the test.
	Cluster *Cluster
	Remote  Remote
}

// Clone returns settings that options can change without changing these.
func (s Settings) Clone() Settings {
	s.Overrides, s.Fakes, s.Real = slices.Clone(s.Overrides), slices.Clone(s.Fakes), slices.Clone(s.Real)
	s.Params, s.Endpoints = maps.Clone(s.Params), maps.Clone(s.Endpoints)
	return s
}

// LoadSpec returns the spec with its overrides.
func (s Settings) LoadSpec() (given *spec.Spec, err error) {
	if given = new(spec.Spec); s.Spec != nil {
		if given, err = s.Spec(); err != nil {
			return nil, err
		}
	}
	for _, override := range s.Overrides {
		if err := given.Set(override[0], override[1]); err != nil {
			return nil, err
		}
	}
	return given, nil
}

// An EndpointID names a source or a sink. Its Kind is one of those two words.
type EndpointID struct{ Kind, Name string }

// IDOf returns the ID of a [weir.Source] or a [weir.Sink].
func IDOf(endpoint interface{ Name() string }) EndpointID {
	typeName, _, _ := strings.Cut(fmt.Sprintf("%T", endpoint), "[")
	return EndpointID{Kind: strings.ToLower(strings.TrimPrefix(typeName, "*weir.")), Name: endpoint.Name()}
}

// DefaultPartitions is how many a source or a sink has in a test.
const DefaultPartitions = 3

// An Endpoint is the options of a source or a sink.
type Endpoint struct {
	// Partitions is nil unless the test has chosen a number.
	Partitions *int
	IsLossy    bool
}

// PartitionsOr returns the number that the test has chosen, or else the given one.
func (e Endpoint) PartitionsOr(otherwise int) int {
	if e.Partitions == nil {
		return otherwise
	}
	return *e.Partitions
}
