// Package catalog remembers what state a store holds, so that a changed pipeline never starts on
// state that it would misread or leave behind.
package catalog

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

type entry struct {
	plan.StateInfo
	// Oldest is the lowest version that any value may still have. Values migrate when they are read.
	Oldest int
}

var entriesCodec = codec.CBOR[[]entry]()

// Check says why a pipeline cannot run on a store, naming every state that is in the way.
// If it can, Check adds the pipeline's own catalog to the changes.
func Check(view store.View, p *plan.Plan, changes *store.Changes) error {
	var stored, declared []entry
	data, found, err := view.Get(store.Catalog.Key(nil, nil))
	if found {
		err = entriesCodec.Decode(data, &stored)
	}
	if err != nil {
		return fmt.Errorf("cannot read the catalog of the state: %w", err)
	}
	for _, step := range p.Steps {
		for _, info := range step.States {
			declared = append(declared, entry{info, info.Version})
		}
	}
	problems := []error{checkPrefixes(declared)}
	for _, old := range stored {
		if empty, err := isEmpty(view, old.Name); err != nil {
			return err
		} else if empty {
			continue
		}
		i := slices.IndexFunc(declared, func(e entry) bool { return e.Name == old.Name })
		if i < 0 {
			problems = append(problems, refusal(old, "the pipeline no longer declares it: declare it again, under the same step and name"))
			continue
		}
		declared[i].Oldest = old.Oldest
		if why := incompatibility(old, declared[i]); why != "" {
			problems = append(problems, refusal(old, why))
		}
	}
	if err := errors.Join(problems...); err != nil {
		return err
	}
	encoded, err := entriesCodec.Encode(nil, &declared)
	changes.Put(store.Catalog, nil, encoded)
	return err
}

func refusal(old entry, why string) error {
	return fmt.Errorf("the store holds state %q of step %q, but %s, or start with new state", old.Name.State, old.Name.Step, why)
}

func incompatibility(old, now entry) string {
	switch {
	case old.Kind != now.Kind:
		return fmt.Sprintf("it was %s and is now %s: change it back", old.Kind, now.Kind)
	case old.Keys != now.Keys:
		return fmt.Sprintf("its keys were %s and are now %s: change them back", old.Keys, now.Keys)
	case old.Version > now.Version:
		return fmt.Sprintf("it has version %d, and the pipeline knows only version %d: run the newer pipeline", old.Version, now.Version)
	}
	for version := old.Oldest; version < now.Version; version++ {
		if !slices.Contains(now.Migrates, version) {
			return fmt.Sprintf("it may have values of version %d, which the pipeline cannot migrate: add that migration", version)
		}
	}
	if old.Version < now.Version {
		return ""
	}
	if old.HasOwnCodec != now.HasOwnCodec {
		return "its codec has changed: change it back, or add a migration"
	}
	if lost := plan.Lost(old.Fields, now.Fields); lost != "" {
		return lost + ": change it back, or add a migration"
	}
	return ""
}

func isEmpty(view store.View, name state.Name) (bool, error) {
	return store.IsEmpty(view, name.Prefix(state.Entries))
}

func checkPrefixes(entries []entry) error {
	owners := make(map[store.Prefix]state.Name, len(entries)*len(state.Parts))
	for _, e := range entries {
		for _, part := range state.Parts {
			if other, taken := owners[e.Name.Prefix(part)]; taken {
				return fmt.Errorf("the names of state %q of step %q and state %q of step %q have the same hash: change the newer one",
					e.Name.State, e.Name.Step, other.State, other.Step)
			}
			owners[e.Name.Prefix(part)] = e.Name
		}
	}
	return nil
}
