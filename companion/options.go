package companion

import (
	"fmt"
	"reflect"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/companion/internal/row"
)

// An Option tells a Python step what its function uses, and by which names.
type Option func(*settings)

type settings struct {
	computation, input, output string
	keyColumn, valueColumn     string
	ignoresEventTimes          bool
	hasInputPerField           bool
	clockTimers                []string
	visitEvery                 *time.Duration

	states  []state
	outputs []output
	params  []func(weir.Scope) ([]byte, error)

	options  []weir.Option
	mistakes []error
}

// check notes a wiring mistake, unless err is nil.
func (s *settings) check(what string, err error) {
	if err != nil {
		s.mistakes = append(s.mistakes, fmt.Errorf("%s: %w", what, err))
	}
}

// Computation names the function in the script. The default is the step's name.
func Computation(id string) Option { return func(s *settings) { s.computation = id } }

// Streams names the step's input and its main output for Python. The defaults are "input" and "output".
func Streams(input, output string) Option {
	return func(s *settings) { s.input, s.output = input, output }
}

// Columns names the one column of a key, and of a record or external state, that is not a struct.
// The defaults are "key" and "value".
func Columns(key, value string) Option {
	return func(s *settings) { s.keyColumn, s.valueColumn = key, value }
}

// InputPerField gives Python several input streams. The step's records are structs of pointers, with
// one set in each. What that points to is the message, and the field's name is that of its stream.
// All the streams have the step's watermark.
func InputPerField() Option { return func(s *settings) { s.hasInputPerField = true } }

// Output sends the messages that Python makes for a stream to a second output.
func Output[T any](stream string, to *weir.Output[T]) Option {
	return func(s *settings) {
		s.outputs = append(s.outputs, outputOf(stream, to.Emit))
	}
}

// Params gives Python the step's parameters, as both ctx.parameters and ctx.dynamic_parameters.
// Each field needs a json tag, which then names it in the spec and in Python alike.
func Params[T any](params *weir.Params[T]) Option {
	return func(s *settings) {
		encoder, t := yson.Text[T](), reflect.TypeFor[T]()
		what := fmt.Sprintf("the parameters %v", t)
		s.check(what, encoder.(codec.Checker).Check())
		s.check(what, checkTagged(t))
		s.options = append(s.options, weir.Uses(params))
		s.params = append(s.params, func(c weir.Scope) ([]byte, error) { return encoder.Encode(nil, new(params.Get(c))) })
	}
}

// checkTagged keeps a function from taking its default for min_length while it is sent MinLength.
func checkTagged(t reflect.Type) error {
	if t.Kind() != reflect.Struct {
		return nil // which the step reports itself
	}
	fields, err := row.Fields(t)
	for _, f := range fields {
		if !f.IsTagged {
			return fmt.Errorf("field %s has no json tag to name it in Python", f.Name)
		}
	}
	return err
}

// ClockTimers makes the timers of these streams follow the clock. All others follow event time.
// A timer that Python sets with no stream is in the stream "timer".
func ClockTimers(streams ...string) Option {
	return func(s *settings) { s.clockTimers = append(s.clockTimers, streams...) }
}

// IgnoreEventTimes lets the function set event times on its messages, which have their parents' all the
// same. Without it, a message with another time stops the run.
func IgnoreEventTimes() Option { return func(s *settings) { s.ignoresEventTimes = true } }

// VisitEvery calls the function's on_visit or on_visits, as [weir.VisitEvery] calls OnVisit.
func VisitEvery(period time.Duration) Option { return func(s *settings) { s.visitEvery = &period } }

// OrderDependent is [weir.OrderDependent] for a Python step.
func OrderDependent() Option {
	return func(s *settings) { s.options = append(s.options, weir.OrderDependent()) }
}
