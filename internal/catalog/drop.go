package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

// A Choice says what of a step's state to drop: all of it, unless a field narrows that.
type Choice struct {
	Step, State string
	// Undeclared chooses what the pipeline no longer has a place for.
	Undeclared bool
}

// command is the one that makes the choice. Names need no quotes in a shell.
func (c Choice) command() string {
	switch {
	case c.Undeclared:
		return `"state drop ` + c.Step + ` --undeclared"`
	case c.State != "":
		return `"state drop ` + c.Step + " " + c.State + `"`
	}
	return `"state drop ` + c.Step + `"`
}

// choiceFor returns the least that can be dropped to be rid of a state. Those that are built in
// depend on each other, as a window does on its timer.
func choiceFor(name state.Name, p *plan.Plan) Choice {
	switch {
	case p.Step(name.Step) == nil:
	case !isBuiltIn(name):
		return Choice{Step: name.Step, State: name.State}
	case !declares(p, name):
		return Choice{Step: name.Step, Undeclared: true}
	}
	return Choice{Step: name.Step}
}

func isBuiltIn(name state.Name) bool { return strings.HasPrefix(name.State, "@") }

// From returns the chosen states of a catalog, and whether any is one that the pipeline could go on using.
func (c Choice) From(stored []plan.StateInfo, p *plan.Plan) (chosen []state.Name, isAnyUsable bool, err error) {
	if isBuiltIn(state.Name{State: c.State}) {
		return nil, false, fmt.Errorf("state %q is built in, and goes only with the rest of its kind: use %s",
			c.State, choiceFor(state.Name{Step: c.Step, State: c.State}, p).command())
	}
	var others []string
	for _, info := range stored {
		name := info.Name
		if name.Step == c.Step && (c.State == "" || name.State == c.State) && (!c.Undeclared || !declares(p, name)) {
			chosen, isAnyUsable = append(chosen, name), isAnyUsable || CheckOne(info, p) == nil
		} else if isBuiltIn(name) {
			others = append(others, name.Step)
		} else {
			others = append(others, name.Step+" "+name.State)
		}
	}
	if slices.Sort(others); len(chosen) == 0 {
		return nil, false, fmt.Errorf("there is no such state to drop; by step and name, the pipeline has stored %q", slices.Compact(others))
	}
	return chosen, isAnyUsable, nil
}

// CheckOne says why a pipeline cannot read one stored state.
func CheckOne(stored plan.StateInfo, p *plan.Plan) error {
	stored.Layouts, stored.IsCache = slices.Clone(stored.Layouts), false
	_, _, err := Succeed([]plan.StateInfo{stored}, p)
	return err
}

// halfDropped is the kind of a state while it is being dropped, so that no run starts on what a crash leaves of it.
const halfDropped = "half dropped"

// Doomed returns a catalog in which some states are being dropped.
func Doomed(stored []plan.StateInfo, names []state.Name) []plan.StateInfo {
	stored = slices.Clone(stored)
	for i := range stored {
		if slices.Contains(names, stored[i].Name) {
			stored[i].Kind = halfDropped
		}
	}
	return stored
}

// Without returns a catalog from which some states have been dropped.
func Without(stored []plan.StateInfo, names []state.Name) []plan.StateInfo {
	return slices.DeleteFunc(slices.Clone(stored), func(info plan.StateInfo) bool { return slices.Contains(names, info.Name) })
}

// Remove drops states from a store that nothing else uses, and from its catalog.
func Remove(s store.Store, stored []plan.StateInfo, names []state.Name) error {
	commit := func(states []plan.StateInfo) error {
		var changes store.Changes
		if err := save(states, &changes); err != nil {
			return err
		}
		return s.Commit([]*store.Changes{&changes})
	}
	if err := commit(Doomed(stored, names)); err != nil {
		return err
	}
	for _, name := range names {
		if err := Drop(s, name); err != nil {
			return err
		}
	}
	return commit(Without(stored, names))
}
