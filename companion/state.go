package companion

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/companion/internal/flowpb"
	"github.com/weirstream/weir/companion/internal/row"
)

// State keeps what Python has under a name, through ctx.state, ctx.proto_state or ctx.raw_state, in a
// value. That holds Python's own bytes, so nothing is lost to a Go type. A string suits YSON, which
// Python writes as text.
func State[T ~string | ~[]byte](name string, value *weir.Value[T]) Option {
	return func(s *settings) {
		s.options = append(s.options, weir.Uses(value))
		s.states = append(s.states, state{name: name, kind: internal, open: func(*settings) access {
			return access{
				load: func(c weir.KeyScope) ([]byte, bool, error) {
					held, ok := value.Get(c)
					return []byte(held), ok && len(held) > 0, nil
				},
				store: func(c weir.KeyScope, data []byte) error {
					value.Set(c, T(data))
					return nil
				},
				clear: value.Clear,
			}
		}})
	}
}

// ExternalState keeps the rows of ctx.external_state in a value. The name is a path, such as "/totals".
// If the value is [weir.Value.External], the spec can bind it to a table.
func ExternalState[T any](name string, value *weir.Value[T]) Option {
	return func(s *settings) {
		s.options = append(s.options, weir.Uses(value))
		s.states = append(s.states, state{name: name, kind: external, open: func(s *settings) access {
			a, rows := readRows(s, name, value.Get)
			a.clear, a.store = value.Clear, func(c weir.KeyScope, data []byte) error {
				var decoded T
				err := rows.Decode(data, &decoded)
				value.Set(c, decoded)
				return err
			}
			return a
		}})
	}
}

// JoinedState lets Python read a table through ctx.joined_external_state. The name is a path.
func JoinedState[K comparable, T any](name string, table *weir.Table[K, T]) Option {
	return func(s *settings) {
		s.options = append(s.options, weir.Uses(table))
		s.states = append(s.states, state{name: name, kind: joined, open: func(s *settings) access {
			a, _ := readRows(s, name, table.Get)
			return a
		}})
	}
}

type stateKind int

const (
	internal stateKind = iota
	external
	joined
)

// A state is one that Python knows by name.
type state struct {
	name string
	kind stateKind
	// open gives its access, once all the options are known.
	open func(*settings) access
	access
}

// An access reaches a state in the form that it has on the wire.
type access struct {
	// schema is nil unless the values are rows.
	schema []byte
	load   func(weir.KeyScope) (data []byte, found bool, err error)
	store  func(weir.KeyScope, []byte) error
	clear  func(weir.KeyScope)
}

var statePath = regexp.MustCompile(`^(/[^/]+)+$`)

func readRows[T any](s *settings, name string, get func(weir.KeyScope) (T, bool)) (access, row.Codec[T]) {
	what := fmt.Sprintf("state %q", name)
	if !statePath.MatchString(name) {
		s.check(what, errors.New(`its name must be a path, such as "/totals"`))
	}
	rows, err := row.For[T](s.valueColumn)
	s.check(what, err)
	return access{schema: rows.YSON(), load: func(c weir.KeyScope) ([]byte, bool, error) {
		held, ok := get(c)
		if !ok {
			return row.Empty(), false, nil
		}
		data, err := rows.Encode(nil, &held)
		return data, true, err
	}}, rows
}

// addEntry adds the state of the key in hand to a request's, and returns its size.
func (s *state) addEntry(to *flowpb.State, c weir.KeyScope, key []byte) (int, error) {
	data, found, err := s.load(c)
	if err != nil {
		return 0, fmt.Errorf("state %q cannot be sent to Python: %w", s.name, err)
	}
	// Python knows of a state of rows only through its entries, and parses even an absent one.
	if found || s.schema != nil {
		to.Entries = append(to.Entries, &flowpb.Entry{Key: key, Absent: new(!found), Value: data})
	}
	return len(key) + len(data), nil
}

// change applies an entry of an answer to the key in hand.
func (s *state) change(c weir.KeyScope, entry *flowpb.Entry) error {
	if entry.GetAbsent() || len(entry.Value) == 0 {
		s.clear(c)
	} else if err := s.store(c, entry.Value); err != nil {
		return fmt.Errorf("state %q cannot hold what Python gave it: %w", s.name, err)
	}
	return nil
}
