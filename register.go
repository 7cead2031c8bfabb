package weir

import (
	"reflect"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Register offers a function by name, for the spec to wire:
//
//	steps:
//	  scaled: {function: multiply, inputs: [numbers], params: {by: 10}}
//	sinks:
//	  results: {inputs: [scaled]}
//
// add is called for each step of the spec that names the function, with that step's name and its
// inputs merged, and adds it to the pipeline as Build would:
//
//	weir.Register(p, "multiply", func(name string, in weir.Stream[int]) weir.Stream[int] {
//		return weir.Process(name, in, newMultiplier, weir.Uses(factor))
//	})
//
// An input is another step of the spec, or what [RegisterSource] or [RegisterStream] offers.
// The types are checked when the spec is loaded.
func Register[I, O any](p *Pipeline, function string, add func(name string, in Stream[I]) Stream[O]) {
	registry(p).AddFunction(task.Calling(), function, add == nil, []reflect.Type{reflect.TypeFor[I]()}, func(name string, inputs [][]plan.Offer) plan.Offer {
		return offer(add(name, merged[I](inputs[0])))
	})
}

// RegisterPair is [Register] for a function with two inputs, which the spec lists in this order.
func RegisterPair[A, B, O any](p *Pipeline, function string, add func(name string, a Stream[A], b Stream[B]) Stream[O]) {
	types := []reflect.Type{reflect.TypeFor[A](), reflect.TypeFor[B]()}
	registry(p).AddFunction(task.Calling(), function, add == nil, types, func(name string, inputs [][]plan.Offer) plan.Offer {
		return offer(add(name, merged[A](inputs[0]), merged[B](inputs[1])))
	})
}

// RegisterSource offers a source, by its name, as an input. It is read only if the spec uses it.
func RegisterSource[T any](p *Pipeline, source *Source[T], timing ...Timing[T]) {
	site := task.Calling()
	registry(p).AddInput(site, source.Name(), func() plan.Offer { return offer(read(site, p, source, timing)) })
}

// RegisterStream offers a stream that the code has wired as an input.
func RegisterStream[T any](p *Pipeline, name string, stream Records[T]) {
	stream.records().Discard() // the spec need not use it
	registry(p).AddInput(task.Calling(), name, func() plan.Offer { return offer(Stream[T](stream.records())) })
}

// RegisterSink offers a sink, by its name. It is written only if the spec gives it inputs.
func RegisterSink[T any](p *Pipeline, sink *Sink[T]) {
	site := task.Calling()
	registry(p).AddSink(site, sink.Name(), reflect.TypeFor[T](), func(inputs []plan.Offer) {
		merged[T](inputs).records().To(site, sink, (*plan.SinkHandle[T])(sink))
	})
}

func registry(p *Pipeline) *plan.Registry { return (*plan.Pipeline)(p).Plan().Registry() }

func offer[T any](s Stream[T]) plan.Offer {
	return plan.Offer{Type: reflect.TypeFor[T](), Stream: s.records()}
}

func merged[T any](offers []plan.Offer) Stream[T] {
	streams := make([]plan.Stream[T], len(offers))
	for i, o := range offers {
		streams[i] = o.Stream.(plan.Stream[T])
	}
	if len(streams) == 1 {
		return Stream[T](streams[0])
	}
	return Stream[T](plan.Merge(0, streams))
}
