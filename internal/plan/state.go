package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// StateInfo is what the store remembers of a state, to tell whether a later pipeline can read it.
type StateInfo struct {
	Name state.Name
	// Kind says how the entries are laid out, such as "a value" or "sessions with a gap of 1m0s".
	Kind string
	// Keys is the shape of the keys.
	Keys string
	// Layouts has one for each version that values may have, the present one last.
	Layouts []Layout
	// IsCache says that the state can be thrown away whenever it is in the way.
	IsCache bool
	// Read, which only the user's own states have, decodes an entry for a simulation to compare.
	Read func(key, data []byte) (keyText string, subkey []byte, value any) `cbor:"-"`
	// Decode, which the same have, returns a pointer to an entry's value. Subkeys is a map's.
	Decode  func(data []byte) (any, error) `cbor:"-"`
	Subkeys *keys.Layout                   `cbor:"-"`
}

// ListKind is the kind of a list.
const ListKind = "a list"

// A Layout is how the values of one version are encoded.
type Layout struct {
	Version int
	Codec   string
	// Fields is known only for the codecs that store them by name.
	Fields []Field
}

// LayoutOf returns the layout that a codec gives. A nil one is the default.
func LayoutOf[V any](version int, c codec.Codec[V]) Layout {
	layout := Layout{Version: version, Codec: "a codec of its own"}
	if named, ok := c.(codec.Named); ok {
		layout.Codec = named.Name()
	} else if c == nil {
		layout.Codec = "cbor"
	}
	if n, ok := namings[layout.Codec]; ok {
		layout.Fields = n.fieldsOf(reflect.TypeFor[V]())
	}
	return layout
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
	step.AddState(name, StateInfo{Kind: kind, Layouts: []Layout{LayoutOf(format.Version, format.Codec)}})
	return table
}

// DeclareStamped is [DeclareState] for records with their envelopes. A nil codec is CBOR.
func DeclareStamped[T any](step *Step, name, kind string, c codec.Codec[T]) state.Table[task.Stamped[T]] {
	values := DeclareState(step, name, kind, state.Format[T]{Codec: c, Version: 1})
	return task.StateOf(step.Node, name, state.Format[task.Stamped[T]]{Codec: task.StampedCodec[T]{Value: values.Format.Codec}, Version: 1})
}

// DeclareCache is [DeclareState] for what can be had again from elsewhere.
func DeclareCache[V any](step *Step) state.Table[V] {
	table := DeclareState(step, "@cache", "a cache", state.Format[V]{Version: 1})
	step.States[len(step.States)-1].IsCache = true
	return table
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

// setCodec gives one of the user's states the codec that a spec names.
func (s *Step) setCodec(name, codecName string) error {
	var names []string
	for declared, set := range s.codecSetters {
		if names = append(names, declared); strings.EqualFold(name, declared) {
			return set(codecName)
		}
	}
	slices.Sort(names)
	return fmt.Errorf("the step has no such state: it has %q", names)
}

// DescribeEntry says what a key of the store is, for a message.
func (p *Plan) DescribeEntry(key []byte) string {
	for _, step := range p.Steps {
		for _, info := range step.States {
			if info.Name.Prefix(state.Entries) != store.PrefixOf(key) {
				continue
			}
			entry := fmt.Sprintf("an entry of state %q of step %q", info.Name.State, info.Name.Step)
			if info.Read != nil { // the engine's own may have a time first
				entry += ", key " + step.Node.Keys.Text(key[store.PrefixBytes:]) + ","
			}
			return entry
		}
	}
	return "a checkpoint"
}
