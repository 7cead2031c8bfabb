package catalog_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

func listing(t *testing.T) *plan.Plan {
	p, err := plan.Build(func(p *plan.Pipeline) {
		lines := weir.KeyBy(weir.Read((*weir.Pipeline)(p), weir.NewSource("lines", codec.Text())), strings.ToLower)
		weir.ProcessFunc("step", lines, func(*weir.Context[string, string], string) error { return nil }, weir.Uses(weir.NewList[int]("list"))).Discard()
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// A crashing store takes only so many more commits.
type crashing struct {
	store.Memory
	commitsLeft int
}

func (c *crashing) Commit(changes []*store.Changes) error {
	if c.commitsLeft--; c.commitsLeft < 0 {
		return errors.New("crashed")
	}
	return c.Memory.Commit(changes)
}

func TestNoRunStartsOnPartOfAState(t *testing.T) {
	p, name := listing(t), state.Name{Step: "step", State: "list"}
	for commits, isDone := 0, false; !isDone; commits++ {
		s, first := &crashing{commitsLeft: 1 + commits}, new(store.Changes)
		_, _ = catalog.Check(s.View(), p, first)
		for _, part := range state.Parts {
			first.Put(name.Prefix(part), []byte("key"), nil)
		}
		_ = s.Commit([]*store.Changes{first})
		stored, _ := catalog.Load(s.View())
		isDone = catalog.Remove(s, stored, []state.Name{name}) == nil

		left := slices.DeleteFunc(slices.Clone(state.Parts), func(part state.Part) bool {
			isEmpty, _ := store.IsEmpty(s.View(), name.Prefix(part))
			return isEmpty
		})
		_, err := catalog.Check(s.View(), p, new(store.Changes))
		isRefused := strings.Contains(fmt.Sprint(err), `only in part: finish that with "state drop step list"`)
		if isPart := commits > 0 && len(left) > 0; isRefused != isPart || isDone && len(left) > 0 {
			t.Errorf("after %d commits the store has %v, and a run is told: %v", commits, left, err)
		}
	}
}

func TestUndeclaredLeavesWhatTheStepStillHas(t *testing.T) {
	p := listing(t)
	timers := plan.StateInfo{Name: state.Name{Step: "step", State: "@timers"}, Kind: "timers"}
	stored := append(slices.Clone(p.Steps[0].States), timers)
	if _, _, err := catalog.Succeed(slices.Clone(stored), p); !strings.Contains(fmt.Sprint(err), `"state drop step --undeclared"`) {
		t.Errorf("a run is told: %v", err)
	}
	chosen, isUsable, err := catalog.Choice{Step: "step", Undeclared: true}.From(stored, p)
	if !slices.Equal(chosen, []state.Name{timers.Name}) || isUsable || err != nil {
		t.Error(chosen, isUsable, err)
	}
}
