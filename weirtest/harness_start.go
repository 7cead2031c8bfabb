package weirtest

import (
	"reflect"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// Step returns a harness for the function of one step of a pipeline, with all that the pipeline
// declares for it. The rest of the pipeline does not run. For a step with several inputs, I is the
// type of the first.
func Step[K, I, O any](t testing.TB, build func(*weir.Pipeline), name string, options ...Option) *Harness[K, I, O] {
	t.Helper()
	h := &Harness[K, I, O]{}
	h.init(t, options)
	h.refuseDeclarations()
	h.start(build, name)
	return h
}

// functionName is the name of the step in a harness that has no pipeline.
const functionName = "function"

// Function returns a harness for a function on its own. [Uses] declares what it uses, and the
// spec knows its step as "function".
func Function[K comparable, I, O any, F weir.Function[K, I, O]](t testing.TB, factory func() F, options ...Option) *Harness[K, I, O] {
	t.Helper()
	return alone(t, options, func(in weir.Input[K, I], declared []weir.Option) weir.Stream[O] {
		return weir.Process(functionName, in, factory, declared...)
	})
}

// BatchFunction is [Function] for a batch function.
func BatchFunction[K comparable, I, O any, F weir.BatchFunction[K, I, O]](t testing.TB, factory func() F, options ...Option) *Harness[K, I, O] {
	t.Helper()
	return alone(t, options, func(in weir.Input[K, I], declared []weir.Option) weir.Stream[O] {
		return weir.ProcessBatch(functionName, in, factory, declared...)
	})
}

// Func is [Function] for what [weir.ProcessFunc] takes. [OnTimer] gives it timers.
func Func[K comparable, I, O any](t testing.TB, f func(*weir.Context[K, O], I) error, options ...Option) *Harness[K, I, O] {
	t.Helper()
	return alone(t, options, func(in weir.Input[K, I], declared []weir.Option) weir.Stream[O] {
		return weir.ProcessFunc(functionName, in, f, declared...)
	})
}

// unused is the codec of the input of a function on its own, which is never read or shuffled.
type unused[T any] struct{ codec.Codec[T] }

func alone[K comparable, I, O any](t testing.TB, options []Option, add func(weir.Input[K, I], []weir.Option) weir.Stream[O]) *Harness[K, I, O] {
	t.Helper()
	h := &Harness[K, I, O]{}
	h.init(t, options)
	h.start(func(p *weir.Pipeline) {
		records := weir.Read(p, weir.NewSource[I]("input", unused[I]{}))
		in, isUnkeyed := any(records).(weir.Input[K, I])
		if !isUnkeyed {
			in = weir.KeyBy(records, func(I) (key K) { return key }).WithCodec(unused[I]{})
		}
		add(in, h.settings.Declarations).Discard()
	}, functionName)
	return h
}

func (h *Harness[K, I, O]) start(build func(*weir.Pipeline), name string) {
	h.t.Helper()
	h.t.Cleanup(func() {
		h.t.Helper()
		h.finish(h.closeTask)
	})
	if len(h.settings.Inputs) > 0 {
		h.t.Fatalf("weirtest.Input is for Start and Run: give a harness its records with Process")
	}
	h.refuseTracing()
	built, err := buildPlan(build)
	if err == nil {
		err = h.bind(built)
	}
	if err == nil {
		h.store, err = h.openStore()
	}
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	h.step = h.functionStep(name)
	h.checkTypes()
	// The harness stands in for whatever feeds the step.
	h.inputs = make([]task.Progress, len(h.step.Node.Inputs))
	for i, input := range h.step.Node.Inputs {
		h.inputs[i] = task.Progress{Watermark: instant.None, Loaded: true}
		*input.Node = task.Node{Kind: "input", Open: func(*task.Task) (task.Operator, error) {
			return func([]task.Progress) (task.Progress, error) { return h.inputs[i], nil }, nil
		}}
	}
	h.writer, _ = h.letters.Open(h.ctx, nil)
	h.observer = observer{step: h.step, counters: map[string]int64{}, byParent: map[task.Digest]*group{}}
	h.env = task.Env{
		Incarnation: incarnation, Sinks: map[string]connect.Sink{deadletter.Sink: h.letters}, Params: h.pipeline.Params,
		Origin:   func(uint32, uint32) task.Origin { return task.Origin{Source: "input", Partition: "0"} },
		Resource: func(name string) (any, error) { return h.pipeline.Resources.Get(h.ctx, name) },
		Logger:   h.logger, Context: h.ctx, Strict: true, Observer: &h.observer, Watch: &h.running,
		AnyOutput: true,
	}
	h.call(nil)
}

func (h *Harness[K, I, O]) checkTypes() {
	h.t.Helper()
	keyType, f := reflect.TypeFor[weir.NoKey](), h.step.Function
	if h.step.Node.Keys != nil {
		keyType = h.step.Node.Keys.Type()
	}
	if keyType != reflect.TypeFor[K]() || f.Inputs[0] != reflect.TypeFor[I]() || f.Output != reflect.TypeFor[O]() {
		h.t.Fatalf("step %q has other types: use weirtest.Step[%v, %v, %v]", h.step.Node.Name, keyType, f.Inputs[0], f.Output)
	}
}
