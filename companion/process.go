package companion

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/companion/internal/flowpb"
	"github.com/weirstream/weir/companion/internal/row"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Process adds a step that runs a function of a Python script, and emits records of type O:
//
//	companion.Process[Count]("count", byWord, python, companion.State("tally", tally))
//
// An exception is an error of the step, with its traceback, and is blamed on the record that raises it.
// To find that record, parts of the batch are sent again, so calls that Python makes to other systems
// can repeat. A message's message_id is its record's ID, which is their idempotency key.
//
// An output has the event time and headers of its parent, and of the earliest if it has several.
func Process[O, K, I any](name string, in weir.Input[K, I], python *weir.Resource[*Script], options ...Option) weir.Stream[O] {
	s := newStep[K, I, O](name, python, options)
	_, isUnkeyed := any(in).(weir.Stream[I])
	var out weir.Stream[O]
	switch {
	case s.visitEvery != nil:
		out = weir.ProcessBatch(name, in, func() visited[K, I, O] { return visited[K, I, O]{timed[K, I, O]{s.function()}} },
			append(s.options, weir.VisitEvery(*s.visitEvery))...)
	case isUnkeyed:
		out = weir.ProcessBatch(name, in, s.function, s.options...)
	default:
		out = weir.ProcessBatch(name, in, func() timed[K, I, O] { return timed[K, I, O]{s.function()} }, s.options...)
	}
	added := plan.StepBehind(plan.Stream[O](out))
	added.Resite(task.Calling())
	for _, mistake := range s.mistakes {
		added.Problem("cannot give Python %v", mistake)
	}
	return out
}

// A step is what the tasks of a Python step share.
type step[K, I, O any] struct {
	settings
	python  *weir.Resource[*Script]
	keys    row.Codec[K]
	inputs  inputs
	streams []*flowpb.Stream
}

func newStep[K, I, O any](name string, python *weir.Resource[*Script], options []Option) *step[K, I, O] {
	s := &step[K, I, O]{python: python, settings: settings{
		computation: name, input: "input", output: "output", keyColumn: "key", valueColumn: "value",
		options: []weir.Option{weir.Uses(python)},
	}}
	for _, option := range options {
		option(&s.settings)
	}
	s.outputs = slices.Insert(s.outputs, 0, outputOf(s.output, func(c weir.KeyScope, record O) { c.(*weir.Context[K, O]).Emit(record) }))
	for i := range s.outputs {
		s.outputs[i].open(&s.settings, &s.outputs[i])
	}
	for i := range s.states {
		st := &s.states[i]
		if st.access = st.open(&s.settings); s.stateOf(st.kind, st.name) != st {
			s.check(fmt.Sprintf("state %q", st.name), errors.New("it is declared twice"))
		}
	}
	var err error
	s.keys, err = row.For[K](s.keyColumn)
	s.check("its keys", err)
	s.inputs = inputsOf[I](&s.settings)
	s.streams, err = describe(s.outputs, s.inputs)
	s.check("its streams", err)
	return s
}

func (s *settings) stateOf(kind stateKind, name string) *state {
	for i := range s.states {
		if st := &s.states[i]; st.kind == kind && st.name == name {
			return st
		}
	}
	return nil
}

// job describes the step to Python. Its ID is a hash of it, so a process holds one for each step,
// however many tasks come and go.
func (s *step[K, I, O]) job(c weir.Scope) (*flowpb.Job, *flowpb.Guid, error) {
	asYSON, params := yson.Text[map[string]any](), map[string]any{}
	for _, encode := range s.params {
		var more map[string]any
		encoded, err := encode(c)
		if err == nil {
			err = asYSON.Decode(encoded, &more)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("the parameters cannot be sent to Python: %w", err)
		}
		maps.Copy(params, more)
	}
	job := &flowpb.Job{Streams: s.streams}
	var errs [3]error
	job.DynamicSpec, errs[0] = asYSON.Encode(nil, &map[string]any{"parameters": params})

	names := map[stateKind]map[string]struct{}{internal: {}, external: {}, joined: {}}
	for _, st := range s.states {
		names[st.kind][st.name] = struct{}{}
	}
	params["internal_states"] = append([]string{}, slices.Sorted(maps.Keys(names[internal]))...)
	job.Spec, errs[1] = asYSON.Encode(nil, &map[string]any{
		"parameters": params, "group_by_schema": s.keys.Columns(),
		"external_state_managers": names[external], "external_state_joiners": names[joined],
	})
	var whole []byte
	whole, errs[2] = proto.Marshal(job)
	hash := xxh3.Hash128(append(whole, s.computation...))
	return job, &flowpb.Guid{First: &hash.Hi, Second: &hash.Lo}, errors.Join(errs[:]...)
}
