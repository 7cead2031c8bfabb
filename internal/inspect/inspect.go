// Package inspect shows the committed state of a pipeline's functions as JSON.
package inspect

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

// A State is a value, list or map that a step declares.
type State struct {
	plan.StateInfo
	Layout *keys.Layout
}

// All lists the states that can be shown. One that is bound to an external table is read there.
func All(p *plan.Bound) (states []State) {
	for _, step := range p.Steps {
		for _, info := range step.States {
			if info.Decode != nil && !IsExternal(p, info.Name) {
				states = append(states, State{info, step.Node.Keys})
			}
		}
	}
	return states
}

// IsExternal reports whether the spec binds a state to a table.
func IsExternal(p *plan.Bound, name state.Name) bool {
	for given, settings := range p.Spec.Steps[name.Step].State {
		if settings.Table != "" && strings.EqualFold(given, name.State) {
			return true
		}
	}
	return false
}

// Find returns one of [All], or an error that lists them.
func Find(p *plan.Bound, name state.Name) (State, error) {
	var names []string
	for _, s := range All(p) {
		if s.Name == name {
			return s, nil
		}
		names = append(names, s.Name.Step+" "+s.Name.State)
	}
	switch {
	case IsExternal(p, name):
		return State{}, errExternal(name)
	case len(names) == 0:
		return State{}, fmt.Errorf("step %q has no state %q, and no step has a value, list or map to show", name.Step, name.State)
	}
	return State{}, fmt.Errorf("step %q has no value, list or map %q: by step and name, there are %s", name.Step, name.State, strings.Join(names, ", "))
}

func errExternal(name state.Name) error {
	return fmt.Errorf("state %q of step %q is in an external table: query that", name.State, name.Step)
}

// Check says why the state cannot be read from a store that has some catalog. A command may lack
// the setting by which the runs bind it to a table.
func (s State) Check(stored []plan.StateInfo, p *plan.Plan) error {
	switch i := slices.IndexFunc(stored, func(info plan.StateInfo) bool { return info.Name == s.Name }); {
	case i < 0:
		return nil
	case stored[i].Kind == plan.RowKind:
		return errExternal(s.Name)
	default:
		return catalog.CheckOne(stored[i], p)
	}
}

// A Key is one of a state's, in its routed form.
type Key []byte

// ParseKey reads a key that is a string as it is, and any other as JSON.
func (s State) ParseKey(text string) (Key, error) { return parseKey(s.Layout, text) }

// KeyForm shows how a key that is not a string is written, and is empty for one that is.
func (s State) KeyForm() string {
	if s.Layout.Type().Kind() == reflect.String {
		return ""
	}
	return string(jsonOf(opened(reflect.New(s.Layout.Type()))))
}

// Share returns which of so many shares has the key.
func (k Key) Share(shares int) int { return keys.RouteOf(k).Task(shares) }

// Prefix returns what the store's keys for a key start with, or for all of them if it is nil.
func (s State) Prefix(key Key) []byte { return s.Name.Prefix(state.Entries).Key(nil, key) }

// An Entry is all that a state has for one key.
type Entry struct {
	Key jsontext.Value `json:"key"`
	// Value is an array for a list, and for a map an array of entries, since its keys need not be strings.
	Value jsontext.Value `json:"value"`
	// Cut says that the list or map has more elements than these.
	Cut bool `json:"cut,omitzero"`
}

// Unlimited is a number of bytes that cuts nothing.
const Unlimited = math.MaxInt

// Scan visits each key's entry, in the store's order, or only that of the given key if it is not nil.
// A list or map is cut after the element with which it passes a number of bytes.
func (s State) Scan(view store.View, only Key, limitBytes int, visit func(Entry) error) error {
	var routed []byte
	var entry Entry
	flush := func() error {
		if routed == nil {
			return nil
		}
		if s.isCollection() {
			entry.Value = append(entry.Value, ']')
		}
		return visit(entry)
	}
	from := s.Prefix(only)
	_, to := s.Name.Prefix(state.Entries).Bounds()
	var failure error
	err := view.Scan(from, to, func(key, data []byte) bool {
		if !bytes.HasPrefix(key, from) { // no key's encoding is the start of another's
			return false
		}
		next, subkey := s.Layout.Split(key[store.PrefixBytes:])
		if !bytes.Equal(next, routed) {
			if failure = flush(); failure != nil {
				return false
			}
			routed, entry = slices.Clone(next), Entry{Key: keyJSON(s.Layout, next[keys.RouteBytes:])}
		}
		if entry.Cut = len(entry.Value) > limitBytes; entry.Cut {
			return only == nil
		}
		failure = s.add(&entry, subkey, data)
		return failure == nil
	})
	switch {
	case err != nil:
		return err
	case failure != nil:
		return failure
	}
	return flush()
}

func (s State) isCollection() bool { return s.Kind == plan.ListKind || s.Subkeys != nil }

func (s State) add(to *Entry, subkey, data []byte) error {
	value, err := s.Decode(data)
	if err != nil {
		return fmt.Errorf("cannot read state %q of step %q, key %s: %w", s.Name.State, s.Name.Step, to.Key, err)
	}
	element := jsonOf(value)
	if s.Subkeys != nil {
		element = jsonOf(Entry{Key: keyJSON(s.Subkeys, subkey), Value: element})
	}
	switch {
	case !s.isCollection():
	case to.Value == nil:
		to.Value = append(to.Value, '[')
	default:
		to.Value = append(to.Value, ',')
	}
	to.Value = append(to.Value, element...)
	return nil
}

var plainJSON = json.JoinOptions(json.Deterministic(true), jsonv1.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true))

// jsonOf falls back on a string in Go's notation, for state may hold what JSON cannot, such as NaN.
func jsonOf(value any) jsontext.Value {
	data, err := json.Marshal(value, plainJSON)
	if err != nil {
		data, _ = json.Marshal(fmt.Sprintf("%+v", reflect.Indirect(reflect.ValueOf(value))), plainJSON) // any string will do
	}
	return data
}

// Line returns the entry as one line of JSON.
func (e Entry) Line() []byte { return append(jsonOf(e), '\n') }
