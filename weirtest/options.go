package weirtest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/spec"
)

// An Option changes how a test runs.
type Option func(*testkit.Settings)

// SpecFile runs with the spec in a file, such as the one that production uses. What it binds sources
// and sinks to is passed over.
func SpecFile(path string) Option {
	return func(s *testkit.Settings) {
		s.Spec, s.SpecPath = func() (*spec.Spec, error) { return spec.Load(path) }, path
	}
}

// Spec is [SpecFile] for a spec that is built in code.
func Spec(given *spec.Spec) Option {
	return func(s *testkit.Settings) {
		s.Spec, s.SpecPath = func() (*spec.Spec, error) { return given.Clone(), nil }, ""
	}
}

// Set overrides one value of the spec, as --set does: Set("sources.logs.max_delay", time.Minute).
// The value can be text, or a Go value such as a number, a time, a slice or a map.
func Set(path string, value any) Option {
	text := spelled(value)
	return func(s *testkit.Settings) { s.Overrides = append(s.Overrides, [2]string{path, text}) }
}

// spelled writes a value as it would be on the command line.
func spelled(value any) string {
	switch value := value.(type) {
	case time.Time:
		return value.Format(time.RFC3339Nano)
	case fmt.Stringer:
		return value.String()
	}
	if kind := reflect.ValueOf(value).Kind(); kind == reflect.Slice || kind == reflect.Array || kind == reflect.Map {
		var node yaml.Node
		if node.Encode(value) == nil {
			node.Style = yaml.FlowStyle
			if text, err := yaml.Marshal(&node); err == nil {
				return strings.TrimSpace(string(text))
			}
		}
	}
	return fmt.Sprint(value)
}

// Params gives parameters a value, at every step that uses them and whatever the spec says.
func Params[T any](params *weir.Params[T], value T) Option {
	return func(s *testkit.Settings) {
		if s.Params == nil {
			s.Params = map[any]func() any{}
		}
		s.Params[params] = func() any { return new(value) }
	}
}

// Uses declares what the function given to [Function], [BatchFunction] or [Func] uses, as [weir.Uses] does.
func Uses(used ...weir.Usable) Option {
	return func(s *testkit.Settings) { s.Declarations = append(s.Declarations, weir.Uses(used...)) }
}

// OnTimer handles the timers of the function given to [Func], as [weir.OnTimer] does.
func OnTimer[K, O any](handle func(*weir.Context[K, O], weir.Timer) error) Option {
	return func(s *testkit.Settings) { s.Declarations = append(s.Declarations, weir.OnTimer(handle)) }
}

// VisitEvery gives the period of the OnVisit of a function on its own, as [weir.VisitEvery] does.
func VisitEvery(period time.Duration) Option {
	return func(s *testkit.Settings) { s.Declarations = append(s.Declarations, weir.VisitEvery(period)) }
}

// TickEvery gives the period of the OnTick of a function on its own, as [weir.TickEvery] does.
func TickEvery(period time.Duration) Option {
	return func(s *testkit.Settings) { s.Declarations = append(s.Declarations, weir.TickEvery(period)) }
}

// Faking is the first half of an option that fakes a resource.
type Faking[R any] struct{ resource *weir.Resource[R] }

// Fake starts an option that replaces a resource: Fake(Pager).With(&fakePager{}).
// The test fails if the pipeline has no such resource.
func Fake[R any](resource *weir.Resource[R]) Faking[R] { return Faking[R]{resource} }

// With gives the value that steps get instead. It lasts through crashes, and is never closed.
func (f Faking[R]) With(fake R) Option {
	return func(s *testkit.Settings) { s.Fakes = append(s.Fakes, plan.Provision(f.resource.Provide(fake))) }
}

// Real lets a resource be opened as it is in production.
func Real[R any](resource *weir.Resource[R]) Option {
	opened := (*plan.ResourceHandle[R])(resource).Resource()
	return func(s *testkit.Settings) {
		s.Fakes = slices.DeleteFunc(s.Fakes, func(p plan.Provision) bool { return p.Resource() == opened })
		s.Real = append(s.Real, opened)
	}
}

// An Endpoint is a [weir.Source] or a [weir.Sink].
type Endpoint interface{ Name() string }

// Partitions sets how many partitions a source or a sink has. The default is 3.
//
// The partitions of a source that is given this option all exist from the start, so one that is
// sent nothing holds time back, as it would in production. Otherwise each joins when it is first used.
func Partitions(of Endpoint, n int) Option {
	return changeEndpoint(of, func(e *testkit.Endpoint) { e.Partitions = &n })
}

// AllowLoss lets the codec of a source or a sink change values, as one that rounds is meant to.
func AllowLoss(of Endpoint) Option {
	return changeEndpoint(of, func(e *testkit.Endpoint) { e.IsLossy = true })
}

// changeEndpoint goes by kind and name, because WithKey and an upgrade both make new handles.
func changeEndpoint(of Endpoint, change func(*testkit.Endpoint)) Option {
	id := testkit.IDOf(of)
	return func(s *testkit.Settings) {
		if s.Endpoints == nil {
			s.Endpoints = map[testkit.EndpointID]testkit.Endpoint{}
		}
		e := s.Endpoints[id]
		change(&e)
		s.Endpoints[id] = e
	}
}

// AllowFailures treats errors and panics as production does: work is undone and retried. An error
// that ends the run is then for the test to take from Err, and fails the test only if it never does.
func AllowFailures() Option { return func(s *testkit.Settings) { s.AllowFailures = true } }

// Clock sets the time at which the clock starts. The default is the start of 2050, UTC, so that no
// likely event time is too far ahead of it.
func Clock(start time.Time) Option { return func(s *testkit.Settings) { s.Start = start } }

// Timeout sets how long, in real time, one call may take before the test fails. The default is 30 s.
func Timeout(d time.Duration) Option { return func(s *testkit.Settings) { s.Timeout = d } }

// Input gives a source records that are there before the pipeline starts, in partition 0.
func Input[T any](source *weir.Source[T], values ...T) Option { return InputTo(source, 0, values...) }

// InputTo is [Input] for any partition.
func InputTo[T any](source *weir.Source[T], partition int, values ...T) Option {
	return func(s *testkit.Settings) {
		s.Inputs = append(s.Inputs, func(r any) {
			r.(*Runner).t.Helper()
			queueValues(r.(*Runner), source, partition, values)
		})
	}
}

// InputRecords is [Input] for records as [SendRecords] takes them.
func InputRecords[T any](source *weir.Source[T], records ...Record[T]) Option {
	return func(s *testkit.Settings) {
		s.Inputs = append(s.Inputs, func(r any) {
			r.(*Runner).t.Helper()
			queueRecords(r.(*Runner), source, records)
		})
	}
}
