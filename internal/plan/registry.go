package plan

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/spec"
)

// A Registry holds what a pipeline offers for a spec to wire. Its names are in lower case.
type Registry struct {
	plan      *Plan
	functions map[string]function
	inputs    map[string]func() Offer
	sinks     map[string]sinkOffer

	given *spec.Spec
	// made holds the streams of the inputs and steps that have been wired. A step's is zero while it
	// is being wired, and after a mistake.
	made   map[string]Offer
	wiring []string
	// steps names the steps of the spec.
	steps []string
	errs  []error
}

// An Offer is a stream whose type is known only at run time.
type Offer struct {
	Type   reflect.Type
	Stream any
}

type function struct {
	takes []reflect.Type
	add   func(name string, inputs [][]Offer) Offer
}

type sinkOffer struct {
	takes reflect.Type
	write func(inputs []Offer)
}

// Registry returns the plan's registry. A plan that has one is finished only by [Plan.Wire].
func (p *Plan) Registry() *Registry {
	if p.registry == nil {
		p.registry = &Registry{
			plan: p, functions: map[string]function{}, inputs: map[string]func() Offer{}, sinks: map[string]sinkOffer{}, made: map[string]Offer{},
		}
	}
	return p.registry
}

func register[V any](r *Registry, site task.Caller, kind, name string, in map[string]V, value V) {
	r.plan.CheckName(site, kind, name)
	if _, taken := in[strings.ToLower(name)]; taken {
		r.plan.Problem(site, "a %s named %q is already registered", kind, name)
	}
	in[strings.ToLower(name)] = value
}

// AddFunction offers a function.
func (r *Registry) AddFunction(site task.Caller, name string, isNil bool, takes []reflect.Type, add func(string, [][]Offer) Offer) {
	if isNil {
		r.plan.Problem(site, "function %q is nil", name)
	}
	register(r, site, "function", name, r.functions, function{takes, add})
}

// AddInput offers a stream, which is made if it is used.
func (r *Registry) AddInput(site task.Caller, name string, make func() Offer) {
	register(r, site, "source or stream", name, r.inputs, make)
}

// AddSink offers a sink.
func (r *Registry) AddSink(site task.Caller, name string, takes reflect.Type, write func([]Offer)) {
	register(r, site, "sink", name, r.sinks, sinkOffer{takes, write})
}

// Wire adds the steps that a spec, which may be nil, describes. Only the first call does anything.
func (p *Plan) Wire(given *spec.Spec) error {
	if p.isWired {
		return nil
	}
	if p.isWired = true; given == nil {
		given = new(spec.Spec)
	}
	isFinished := p.registry == nil
	if isFinished && !describesWiring(given) {
		return nil
	}
	r := p.Registry()
	r.given = given
	for _, name := range slices.Sorted(maps.Keys(given.Steps)) {
		if step := given.Steps[name]; step.Function != "" || len(step.Inputs) > 0 {
			r.steps = append(r.steps, name)
		}
	}
	for _, name := range r.steps {
		if r.inputs[strings.ToLower(name)] != nil {
			r.fail("steps.%s has the name of a source or stream, so an input could mean either: rename it", name)
		}
		r.stream(name)
	}
	for _, name := range slices.Sorted(maps.Keys(given.Sinks)) {
		r.wireSink(name, given.Sinks[name].Inputs)
	}
	if err := errors.Join(r.errs...); err != nil || isFinished {
		return err
	}
	return p.finish()
}

func describesWiring(s *spec.Spec) bool {
	for _, step := range s.Steps {
		if step.Function != "" || len(step.Inputs) > 0 {
			return true
		}
	}
	for _, sink := range s.Sinks {
		if len(sink.Inputs) > 0 {
			return true
		}
	}
	return false
}

func (r *Registry) fail(format string, args ...any) {
	r.errs = append(r.errs, fmt.Errorf(format, args...))
}

func namesIn[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// stream returns the stream with a name, and whether there is one. It is zero after a mistake.
func (r *Registry) stream(name string) (_ Offer, exists bool) {
	key := strings.ToLower(name)
	if i := slices.Index(r.wiring, key); i >= 0 {
		r.fail("the steps %s feed each other in a circle", strings.Join(append(r.wiring[i:], key), ", "))
	}
	if made, ok := r.made[key]; ok {
		return made, true
	}
	if input := r.inputs[key]; input != nil {
		r.made[key] = input()
		return r.made[key], true
	}
	i := slices.IndexFunc(r.steps, func(step string) bool { return strings.EqualFold(step, name) })
	if i < 0 {
		return Offer{}, false
	}
	r.made[key], r.wiring = Offer{}, append(r.wiring, key)
	r.made[key] = r.wireStep(r.steps[i], r.given.Steps[r.steps[i]])
	r.wiring = r.wiring[:len(r.wiring)-1]
	return r.made[key], true
}

func (r *Registry) wireStep(name string, step spec.Step) Offer {
	f, ok := r.functions[strings.ToLower(step.Function)]
	switch {
	case step.Function == "":
		r.fail("steps.%s has inputs but no function: give it one of %q", name, namesIn(r.functions))
		return Offer{}
	case !ok:
		r.fail("steps.%s.function is %q, and the functions that the pipeline registers are %q", name, step.Function, namesIn(r.functions))
		return Offer{}
	case len(step.Inputs) == 0 || len(f.takes) > 1 && len(step.Inputs) != len(f.takes):
		r.fail("steps.%s.inputs lists %d, and function %q takes %d", name, len(step.Inputs), step.Function, len(f.takes))
		return Offer{}
	}
	inputs, isWhole := make([][]Offer, len(f.takes)), true
	for i, takes := range f.takes {
		names := step.Inputs
		if len(f.takes) > 1 {
			names = names[i : i+1]
		}
		inputs[i] = r.streams("steps."+name, names, fmt.Sprintf("function %q", step.Function), takes)
		isWhole = isWhole && inputs[i] != nil
	}
	if !isWhole {
		return Offer{}
	}
	return f.add(name, inputs)
}

// streams returns nil unless all the streams are there, and of the type that something takes.
func (r *Registry) streams(path string, names []string, taker string, takes reflect.Type) (offers []Offer) {
	for i, name := range names {
		switch offer, exists := r.stream(name); {
		case slices.ContainsFunc(names[:i], func(earlier string) bool { return strings.EqualFold(earlier, name) }):
			r.fail("%s.inputs names %q twice, which would double its records", path, name)
		case !exists:
			r.fail("%s.inputs names %q, which is none of the streams %q", path, name, append(namesIn(r.inputs), r.steps...))
		case offer.Type == takes:
			offers = append(offers, offer)
		case offer.Type != nil:
			r.fail("%s.inputs names %q, whose records are %v, but %s takes %v", path, name, offer.Type, taker, takes)
		}
	}
	if len(offers) < len(names) {
		return nil
	}
	return offers
}

func (r *Registry) wireSink(name string, inputs []string) {
	if len(inputs) == 0 {
		return
	}
	sink, ok := r.sinks[strings.ToLower(name)]
	if !ok {
		r.fail("sinks.%s has inputs, and the sinks that the pipeline registers are %q", name, namesIn(r.sinks))
	} else if offers := r.streams("sinks."+name, inputs, "the sink", sink.takes); offers != nil {
		sink.write(offers)
	}
}
