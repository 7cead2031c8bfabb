package plan

import (
	"reflect"
	"slices"
	"strings"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// StateInfo is what the store remembers of a state, to tell whether a later pipeline can read it.
type StateInfo struct {
	Name state.Name
	// Kind says how the entries are laid out, such as "value" or "tumbling windows of 1h0m0s".
	Kind string
	// Keys is the shape of the keys, and Fields that of the values under the default codec.
	Keys        string
	Fields      []Field
	HasOwnCodec bool
	Version     int
	// Migrates lists the older versions that the pipeline can read. It is not stored.
	Migrates []int `cbor:"-"`
}

// A StateHandle is keyed state, with values of type V, that no step has declared yet.
type StateHandle[V any] struct {
	name   string
	format state.Format[V]
	// migrates lists the versions that format.Migrate reads.
	migrates []int
}

// NewStateHandle returns a state with the default codec.
func NewStateHandle[V any](name string) *StateHandle[V] {
	return &StateHandle[V]{name: name, format: state.Format[V]{Version: 1}}
}

// Name returns the state's name.
func (h *StateHandle[V]) Name() string { return h.name }

// With returns a copy of the handle with its format changed.
func (h *StateHandle[V]) With(change func(*state.Format[V])) *StateHandle[V] {
	changed := *h
	change(&changed.format)
	return &changed
}

// Declare adds the state to a step. The step's keys must be known by the time that the table is.
func (h *StateHandle[V]) Declare(step *Step, kind string) state.Table[V] {
	step.Plan.CheckName(step.Node.Site, "state", h.name)
	if h.format.TTL < 0 {
		step.Problem("has state %q with a negative TTL", h.name)
	}
	table := DeclareState(step, h.name, kind, h.format)
	step.States[len(step.States)-1].Migrates = h.migrates
	return table
}

// Table describes the state at a step that has declared it.
func (h *StateHandle[V]) Table(step *Step) state.Table[V] {
	return task.StateOf(step.Node, h.name, withDefaultCodec(h.format))
}

func withDefaultCodec[V any](format state.Format[V]) state.Format[V] {
	if format.Codec == nil {
		format.Codec = codec.CBOR[V]()
	}
	return format
}

// DeclareState adds a state to a step whose inputs are known. A format with no codec gets CBOR.
func DeclareState[V any](step *Step, name, kind string, format state.Format[V]) state.Table[V] {
	table := task.StateOf(step.Node, name, withDefaultCodec(format))
	step.Plan.CheckCodec(step.Node.Site, "state", name, table.Format.Codec)
	info := StateInfo{Kind: kind, HasOwnCodec: format.Codec != nil, Version: format.Version}
	if !info.HasOwnCodec {
		info.Fields = FieldsOf(reflect.TypeFor[V]())
	}
	step.AddState(name, info)
	return table
}

// DeclareStamped is [DeclareState] for records with their envelopes. A nil codec is CBOR.
func DeclareStamped[T any](step *Step, name, kind string, c codec.Codec[T]) state.Table[task.Stamped[T]] {
	values := DeclareState(step, name, kind, state.Format[T]{Codec: c, Version: 1})
	return task.StateOf(step.Node, name, state.Format[task.Stamped[T]]{Codec: task.StampedCodec[T]{Value: values.Format.Codec}, Version: 1})
}

// AddState notes that a step has a state, whose table it describes itself.
func (s *Step) AddState(name string, info StateInfo) {
	if slices.ContainsFunc(s.States, func(other StateInfo) bool { return strings.EqualFold(other.Name.State, name) }) {
		s.Problem("has two states named %q", name)
	}
	info.Name = state.Name{Step: s.Node.Name, State: name}
	if s.Node.Keys != nil {
		info.Keys = s.Node.Keys.Shape()
	}
	s.States = append(s.States, info)
}

// AddTimers notes that a step has timers.
func (s *Step) AddTimers() {
	for _, name := range []string{task.EventTimers, task.ClockTimers, task.TimerHolds} {
		s.AddState(name, StateInfo{Kind: "timers"})
	}
}
