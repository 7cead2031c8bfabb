// Package catalog remembers what state a store holds, so that a changed pipeline never starts on
// state that it would misread or leave behind.
package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

var statesCodec = codec.CBOR[[]plan.StateInfo]()

// Check says why a pipeline cannot run on a store, naming every state that is in the way.
// If it can, Check adds the new catalog to the changes, and returns the caches that must be dropped.
func Check(view store.View, p *plan.Plan, changes *store.Changes) (stale []state.Name, err error) {
	stored, err := Load(view)
	if err != nil {
		return nil, err
	}
	var inUse []state.Name
	for _, old := range stored {
		if empty, err := store.IsEmpty(view, old.Name.Prefix(state.Entries)); err != nil {
			return nil, err
		} else if !empty || old.Kind == plan.RowKind && declares(p, old.Name) { // it must not start afresh in the store
			inUse = append(inUse, old.Name)
		}
	}
	next, stale, err := Succeed(slices.DeleteFunc(stored, func(old plan.StateInfo) bool { return !slices.Contains(inUse, old.Name) }), p)
	if err != nil {
		return nil, err
	}
	return stale, save(next, changes)
}

// Load returns a store's catalog.
func Load(view store.View) (stored []plan.StateInfo, err error) {
	data, found, err := view.Get(store.Catalog.Key(nil, nil))
	if found {
		err = statesCodec.Decode(data, &stored)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the catalog of the state: %w", err)
	}
	return stored, nil
}

func save(states []plan.StateInfo, changes *store.Changes) error {
	encoded, err := statesCodec.Encode(nil, &states)
	changes.Put(store.Catalog, nil, encoded)
	return err
}

func declares(p *plan.Plan, name state.Name) bool {
	step := p.Step(name.Step)
	return step != nil && slices.ContainsFunc(step.States, func(info plan.StateInfo) bool { return info.Name == name })
}

// Succeed is [Check] for states that are all taken to have values. It returns the new catalog, and
// may change the old one.
func Succeed(stored []plan.StateInfo, p *plan.Plan) (inUse []plan.StateInfo, stale []state.Name, err error) {
	var declared []plan.StateInfo
	for _, step := range p.Steps {
		declared = append(declared, step.States...)
	}
	problems := []error{checkPrefixes(declared)}
	// A version that a state never had here is none of this store's business.
	inUse = slices.Clone(declared)
	for i := range inUse {
		inUse[i].Layouts = inUse[i].Layouts[max(len(inUse[i].Layouts)-1, 0):]
	}
	var goneSteps []string
	for _, old := range stored {
		why := "the pipeline no longer declares it: declare it again, under the same step and name"
		i := slices.IndexFunc(declared, func(info plan.StateInfo) bool { return info.Name == old.Name })
		if i >= 0 {
			why = incompatibility(old, declared[i])
		}
		switch drop := choiceFor(old.Name, p).command(); {
		case why != "" && old.IsCache:
			stale = append(stale, old.Name)
		case old.Kind == halfDropped:
			problems = append(problems, fmt.Errorf("state of step %q has been dropped only in part: finish that with %s", old.Name.Step, drop))
		case why != "" && p.Step(old.Name.Step) == nil:
			if !slices.Contains(goneSteps, old.Name.Step) {
				goneSteps = append(goneSteps, old.Name.Step)
				problems = append(problems, fmt.Errorf("the store holds state of step %q, but the pipeline no longer has that step: "+
					"give it back its name, or delete that state with %s", old.Name.Step, drop))
			}
		case why != "" && i < 0 && isBuiltIn(old.Name):
			problems = append(problems, fmt.Errorf("the store holds %s of step %q, which has no place for them now: "+
				"make it the kind of step that it was, or delete them with %s", old.Kind, old.Name.Step, drop))
		case why != "":
			problems = append(problems, fmt.Errorf("the store holds state %q of step %q, but %s, or delete it with %s", old.Name.State, old.Name.Step, why, drop))
		case len(old.Layouts) > 0: // values migrate when they are read, so any may still be old
			isOlder := func(l plan.Layout) bool { return l.Version < inUse[i].Layouts[0].Version }
			inUse[i].Layouts = append(slices.DeleteFunc(old.Layouts, func(l plan.Layout) bool { return !isOlder(l) }), inUse[i].Layouts...)
		}
	}
	problems = slices.CompactFunc(problems, func(a, b error) bool { return a != nil && b != nil && a.Error() == b.Error() })
	return inUse, stale, errors.Join(problems...)
}

func incompatibility(old, now plan.StateInfo) string {
	switch {
	case old.Kind != now.Kind:
		return fmt.Sprintf("it was %s and is now %s: change it back", old.Kind, now.Kind)
	case old.Keys != now.Keys:
		return fmt.Sprintf("its keys were %s and are now %s: change them back", old.Keys, now.Keys)
	}
	for _, was := range slices.Backward(old.Layouts) {
		present := now.Layouts[len(now.Layouts)-1].Version
		i := slices.IndexFunc(now.Layouts, func(l plan.Layout) bool { return l.Version == was.Version })
		switch {
		case was.Version > present:
			return fmt.Sprintf("it has version %d, and the pipeline knows only version %d: run the newer pipeline", was.Version, present)
		case i < 0:
			return fmt.Sprintf("it may have values of version %d, which the pipeline cannot migrate: add that migration", was.Version)
		}
		lost := plan.Lost(was.Fields, now.Layouts[i].Fields)
		if was.Codec != now.Layouts[i].Codec {
			lost = fmt.Sprintf("its codec has changed from %s to %s", was.Codec, now.Layouts[i].Codec)
		}
		switch {
		case lost != "" && was.Version < present:
			return fmt.Sprintf("its migration from version %d does not fit what was stored, as %s: mend the migration", was.Version, lost)
		case lost != "" && isBuiltIn(old.Name):
			return lost + ": change it back"
		case lost != "":
			return lost + ": change it back, or give the state a new version and a migration"
		}
	}
	return ""
}

func checkPrefixes(states []plan.StateInfo) error {
	owners := make(map[store.Prefix]state.Name, len(states)*len(state.Parts))
	for _, info := range states {
		for _, part := range state.Parts {
			if other, taken := owners[info.Name.Prefix(part)]; taken {
				return fmt.Errorf("the names of state %q of step %q and state %q of step %q have the same hash: change the newer one",
					info.Name.State, info.Name.Step, other.State, other.Step)
			}
			owners[info.Name.Prefix(part)] = info.Name
		}
	}
	return nil
}

// Drop removes a state from a store, in commits of a bounded size. The entries go last, since they
// are what shows that a state is in use.
func Drop(s store.Store, name state.Name) error {
	const keysPerCommit = 1 << 16
	for _, part := range slices.Backward(state.Parts) {
		prefix := name.Prefix(part)
		for from, to := prefix.Bounds(); from != nil; {
			var deletes store.Changes
			var next []byte
			view := s.View()
			err := view.Scan(from, to, func(key, _ []byte) bool {
				if deletes.Len() == keysPerCommit {
					next = bytes.Clone(key)
					return false
				}
				deletes.Delete(prefix, key[store.PrefixBytes:])
				return true
			})
			if view.Close(); err == nil && deletes.Len() > 0 {
				err = s.Commit([]*store.Changes{&deletes})
			}
			if from = next; err != nil {
				return err
			}
		}
	}
	return nil
}
