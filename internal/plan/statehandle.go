package plan

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A StateHandle is keyed state, with values of type V, that no step has declared yet.
type StateHandle[V any] struct {
	name   string
	format state.Format[V]
	// migrations is in the order of their versions.
	migrations []Migration
	isExternal bool
}

// A Migration converts the values of one version to the next. Its functions deal in pointers.
type Migration struct {
	From    Layout
	In, Out reflect.Type
	Decode  func(data []byte) (any, error)
	Convert func(old any) any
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

// WithVersion returns a copy of the handle that has a version, and migrations from earlier ones.
func (h *StateHandle[V]) WithVersion(version int, migrations []Migration) *StateHandle[V] {
	slices.SortStableFunc(migrations, func(a, b Migration) int { return a.From.Version - b.From.Version })
	changed := h.With(func(f *state.Format[V]) {
		f.Version, f.Migrate = version, func(from int, data []byte, into *V) error {
			first := len(migrations) - (version - from)
			if first < 0 || first >= len(migrations) {
				return fmt.Errorf("the value has version %d, and there is no migration from it to version %d", from, version)
			}
			value, err := migrations[first].Decode(data)
			if err != nil {
				return err
			}
			for _, m := range migrations[first:] {
				value = m.Convert(value)
			}
			*into = *value.(*V)
			return nil
		}
	})
	changed.migrations = migrations
	return changed
}

// Declare adds the state to a step whose inputs are known. The spec may yet change the table's codec.
func (h *StateHandle[V]) Declare(step *Step, kind string) *state.Table[V] {
	step.Plan.CheckName(step.Node.Site, "state", h.name)
	if mistake := h.mistake(); mistake != "" {
		step.Problem("has state %q %s", h.name, mistake)
	}
	table, index := new(DeclareState(step, h.name, kind, h.format)), len(step.States)-1
	for i, m := range h.migrations {
		step.States[index].Layouts = slices.Insert(step.States[index].Layouts, i, m.From)
	}
	if h.format.TTL != 0 {
		step.Traits |= task.ByClock
	}
	step.States[index].Read = func(key, data []byte) (string, []byte, any) {
		routed, subkey := table.Keys.Split(key)
		value, err := table.Format.Read(data)
		if err != nil {
			return table.Keys.Text(routed), subkey, err.Error()
		}
		return table.Keys.Text(routed), subkey, value
	}
	step.States[index].Decode = func(data []byte) (any, error) {
		value, err := table.Format.Read(data)
		return &value, err
	}
	if step.codecSetters == nil {
		step.codecSetters = map[string]func(string) error{}
	}
	step.codecSetters[h.name] = func(name string) error {
		c, err := formats.ForState[V](name)
		if checker, ok := c.(codec.Checker); ok && err == nil {
			err = checker.Check()
		}
		table.Format.Codec, step.States[index].Layouts[len(h.migrations)] = c, LayoutOf(h.format.Version, c)
		return err
	}
	return table
}

func (h *StateHandle[V]) mistake() string {
	if h.format.TTL < 0 {
		return "with a negative TTL"
	}
	if h.isExternal && (h.format.TTL != 0 || len(h.migrations) > 0) {
		return "that is external, so it can have neither a TTL nor migrations: those are for the table's owner"
	}
	version, takes := h.format.Version, reflect.TypeFor[V]()
	for _, m := range slices.Backward(h.migrations) {
		switch version--; {
		case m.Convert == nil:
			return "with a migration that has no function"
		case m.From.Version != version:
			return fmt.Sprintf("of version %d with a migration from version %d, where it needs one from each version in turn, up to %d",
				h.format.Version, m.From.Version, h.format.Version-1)
		case m.Out != takes:
			return fmt.Sprintf("whose migration from version %d gives %v, but version %d is %v", version, m.Out, version+1, takes)
		}
		takes = m.In
	}
	if version < 1 {
		return "with a version below 1"
	}
	return ""
}
