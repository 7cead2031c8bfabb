package task

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/weirstream/weir/internal/state"
)

// A Place is what a node is working on. The node keeps it up to date, so that a panic can be
// blamed on a record without a deferred call for each.
type Place struct {
	Node *Node
	// Hook names the function that is running, if it is not the one for records.
	Hook string
	Meta *Meta
	// Key is a routed key.
	Key []byte
	// Last is the node's latest record, for blame when the state that it left cannot be stored.
	Last    Meta
	LastKey []byte
	// lastOfKey is the same for each routed key of the epoch, in turns that are careful.
	lastOfKey map[string]Meta
}

func (p *Place) noteLast(routed []byte, meta *Meta) {
	if p.lastOfKey == nil {
		p.lastOfKey = map[string]Meta{}
	}
	p.lastOfKey[string(routed)] = *meta
}

// A Failure is an error or a panic in a task.
type Failure struct {
	// Where names the step and the hook, Key the key, and Origin the source record.
	Where, Key, Origin string
	// ID is that of the record, if one is to blame.
	ID string
	// Trace names the record's, if the run traces.
	Trace string
	Err   error
	// Fatal says that trying again cannot help.
	Fatal bool
	// GaveUp says that the step has done its own retrying.
	GaveUp bool
}

func (f *Failure) Error() string {
	var b strings.Builder
	b.WriteString(f.Where)
	for _, part := range [][2]string{{", key ", f.Key}, {", record ", f.ID}, {" from ", f.Origin}, {", ", f.Trace}} {
		if part[1] != "" {
			b.WriteString(part[0] + part[1])
		}
	}
	return b.String() + ": " + f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }

// A Panic is a panic in user code.
type Panic struct {
	Value any
	// Site is the file and line that panicked.
	Site  string
	Stack []byte
}

func (p *Panic) Error() string { return fmt.Sprintf("panic at %s: %v", p.Site, p.Value) }

// Unwrap returns the panic's value if that is an error.
func (p *Panic) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}

type (
	retryable struct{ error }
	fatal     struct{ error }
	blameless struct{ error }
	gaveUp    struct{ error }
	abort     struct{ error }
)

func (e retryable) Unwrap() error { return e.error }
func (e fatal) Unwrap() error     { return e.error }
func (e blameless) Unwrap() error { return e.error }

func (e gaveUp) Unwrap() error { return e.error }

// GaveUp marks an error that a step has already retried as often as it should.
func GaveUp(err error) error { return gaveUp{err} }

// IsFatal reports whether an error was marked by [Fatal].
func IsFatal(err error) bool { return has[fatal](err) }

// Retryable marks an error as one that is waited out.
func Retryable(err error) error { return retryable{err} }

// IsRetryable reports whether an error was marked by [Retryable].
func IsRetryable(err error) bool { return has[retryable](err) }

// Fatal marks an error as a mistake in the program, which no retry will mend.
func Fatal(err error) error { return fatal{err} }

// Blameless marks an error as one that the record in hand did not cause.
func Blameless(err error) error { return blameless{err} }

func has[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}

// Abort fails the task from inside a call that user code made and that cannot return an error.
func Abort(err error) { panic(abort{err}) }

// Recovered turns what recover returned into an error. The deferred function must call it itself.
func Recovered(value any) error {
	switch v := value.(type) {
	case abort:
		return v.error
	case *state.Error:
		return v
	}
	return &Panic{Value: value, Site: panicSite(), Stack: debug.Stack()}
}

// panicSite finds the first frame below the runtime's own handling of the panic.
func panicSite() string {
	var pcs [32]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(0, pcs[:])])
	for panicking, more := false, true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/runtime/")
		if panicking && !inRuntime {
			return site(frame)
		}
		panicking = panicking || frame.Function == "runtime.gopanic"
	}
	return "an unknown line"
}

func (t *Task) recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = t.failure(Recovered(value))
	}
}

// failure blames an error on the place where the task stands, unless it has been blamed already.
func (t *Task) failure(err error) error {
	if failure, ok := err.(*Failure); ok { // one that user code wraps is another pipeline's
		return failure
	}
	at := t.at
	stateErr, isState := errors.AsType[*state.Error](err)
	if isState && (at == nil || at.Meta == nil) {
		at = t.placeOf(stateErr)
	}
	if isState && stateErr.Key == nil {
		if err = Blameless(err); !IsRetryable(err) {
			err = Fatal(err)
		}
	}
	if at == nil {
		return &Failure{Where: "stage " + t.Stage.Name, Err: err, Fatal: has[fatal](err)}
	}
	failure := t.Env.blame(at, err)
	if isState {
		failure.Key = stateErr.KeyText
	}
	return failure
}

// placeOf finds the step, and if it can the record, behind state that failed between records.
func (t *Task) placeOf(err *state.Error) *Place {
	for i := range t.nodes {
		if at := t.nodes[i].place; at.Node != nil && at.Node.ID == err.Name.Step {
			if at.Key = nil; err.Key != nil && bytes.Equal(at.LastKey, err.Key) {
				at.Meta = &at.Last
			} else if last, found := at.lastOfKey[string(err.Key)]; found && err.Key != nil {
				at.Meta = &last
			}
			return &at
		}
	}
	return nil
}

func (e *Env) blame(at *Place, err error) *Failure {
	f := &Failure{Where: at.Node.Describe(), Err: err, Fatal: has[fatal](err), GaveUp: has[gaveUp](err)}
	if at.Hook != "" {
		f.Where += ", in " + at.Hook
	}
	if has[blameless](err) {
		return f
	}
	if at.Key != nil {
		f.Key = at.Node.Keys.Text(at.Key)
	}
	if at.Meta != nil {
		f.ID, f.Origin = e.ID(at.Meta), e.Origin(at.Meta.Source, at.Meta.Partition).at(at.Meta.Offset)
		f.Trace = e.describeTrace(at.Meta)
	}
	return f
}

func (p *Place) node() *Node {
	if p == nil {
		return nil
	}
	return p.Node
}
