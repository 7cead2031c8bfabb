package plan

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// RowKind is the kind of external state that is bound to a table.
const RowKind = "a row in an external table"

// A Table is a step's external state.
type Table struct {
	Step, State string
	Key, Row    reflect.Type

	// connector is nil while the state is in the ordinary store.
	connector connect.Table
	// readLimit is how long a task waits for rows.
	readLimit time.Duration
}

// A limitedTable gives up on a read before the task that waits for it would be taken to hang.
type limitedTable struct {
	connect.Table
	limit time.Duration
}

func (t limitedTable) Load(ctx context.Context, keys any, into func(index int) any) error {
	limited, cancel := context.WithTimeout(ctx, t.limit)
	defer cancel()
	err := t.Table.Load(limited, keys, into)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return task.Retryable(fmt.Errorf("no answer within %v, which is half of runtime.hang_timeout: the table is slow, out of reach or locked", t.limit))
	}
	return err
}

// Name is the table's among the sinks. No user's can have a slash.
func (t *Table) Name() string { return t.Step + "/" + t.State }

// Externally returns a copy of the handle whose state a run may bind to a table.
func (h *StateHandle[V]) Externally() *StateHandle[V] {
	changed := *h
	changed.isExternal = true
	return &changed
}

// DeclareValue is [StateHandle.Declare] for a value, and returns what opens it in a task.
func (h *StateHandle[V]) DeclareValue(step *Step) func(*task.Task) *state.Values[V] {
	stored, external := h.Declare(step, "a value"), &Table{Step: step.Node.Name, State: h.name, Row: reflect.TypeFor[V]()}
	if h.isExternal && step.Node.Keys != nil {
		external.Key, step.Plan.Tables = step.Node.Keys.Type(), append(step.Plan.Tables, external)
	}
	return func(t *task.Task) *state.Values[V] {
		table := *stored
		if external.connector != nil {
			table.Rows = task.OpenExternal[V](t, external.Name(), limitedTable{external.connector, external.readLimit}, table.Keys)
		}
		return state.OpenValues(t.Space, table)
	}
}

// BindTable moves external state out of the ordinary store. It is called before the run opens.
func (b *Bound) BindTable(table *Table, connector connect.Table) {
	table.connector, table.readLimit = connector, b.Spec.Runtime.HangTimeout/2
	states := b.Step(table.Step).States
	info := &states[slices.IndexFunc(states, func(info StateInfo) bool { return info.Name.State == table.State })]
	info.Kind, info.Layouts = RowKind, nil
}

// WithTables returns some sinks and the tables that are bound, whose changes go the same way.
func (b *Bound) WithTables(sinks map[string]connect.Sink) map[string]connect.Sink {
	for _, table := range b.Tables {
		if table.connector != nil && sinks[table.Name()] == nil {
			sinks = maps.Clone(sinks)
			sinks[table.Name()] = table.connector
		}
	}
	return sinks
}

func (s *Step) hasExternal(matches func(state string) bool) bool {
	return slices.ContainsFunc(s.Plan.Tables, func(t *Table) bool { return t.Step == s.Node.Name && matches(t.State) })
}

func (s *Step) checkExternal(name string) error {
	if s.Plan != nil && s.hasExternal(func(state string) bool { return strings.EqualFold(state, name) }) {
		return nil
	}
	return fmt.Errorf("steps.%s.state.%s.table is set, but the step has no external state of that name: declare it with External()", s.Node.Name, name)
}
