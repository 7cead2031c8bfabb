package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

// stored is the state of a pipeline as a command has it: in a folder, or on the brokers.
type stored interface {
	Catalog() []plan.StateInfo
	Shares() int
	// Read returns a store that has at least a share's keys with some prefixes. It needs no closing.
	Read(ctx context.Context, share int, prefixes ...[]byte) (store.Store, error)
	CheckStopped(context.Context) error
	Drop(context.Context, []state.Name) error
}

// A folder is stored state that no run has, since it could be opened.
type folder struct {
	store  store.Store
	states []plan.StateInfo
}

func (f folder) Catalog() []plan.StateInfo                                 { return f.states }
func (folder) Shares() int                                                 { return 1 }
func (f folder) Read(context.Context, int, ...[]byte) (store.Store, error) { return f.store, nil }
func (folder) CheckStopped(context.Context) error                          { return nil }

func (f folder) Drop(_ context.Context, names []state.Name) error {
	return catalog.Remove(f.store, f.states, names)
}

var errNoState = errors.New("check --state")

func (s *setup) withStored(ctx context.Context, toChange bool, use func(stored) error) error {
	if s.isWorker() {
		return s.withCluster(ctx, func(on *cluster.Stored) error { return use(on) })
	}
	// It is opened for writing only once it is known to be this pipeline's.
	err := s.withFolder(false, func(f folder) error {
		if toChange {
			return nil
		}
		return use(f)
	})
	if err != nil || !toChange {
		return err
	}
	return s.withFolder(true, func(f folder) error { return use(f) })
}

func (s *setup) withCluster(ctx context.Context, use func(*cluster.Stored) error) error {
	return s.withBrokers(ctx, func(client broker.Admin) error {
		on, err := cluster.OpenStored(ctx, client, s.pipeline.Spec.ID)
		if err != nil {
			return err
		}
		return use(on)
	})
}

func (s *setup) withFolder(toChange bool, use func(folder) error) (err error) {
	switch {
	case s.State == "":
		return usage(errors.New("say where the state is: add --state DIR, or --brokers LIST"))
	case pebblestore.Exists(s.storePath()):
	case locate(filepath.Join(s.State, sharesFolder)).isFolder():
		return usage(fmt.Errorf("%s is a worker's folder, with only a copy of the state: add --brokers LIST", s.State))
	default:
		return fmt.Errorf("%s holds no state: %w", s.State, errNoState)
	}
	opened, err := pebblestore.Open(s.storePath(), pebblestore.Options{ReadOnly: !toChange})
	if errors.Is(err, pebblestore.ErrLocked) {
		return fmt.Errorf("the state in %s %w: stop that first. While it runs, its --listen address looks keys up", s.State, pebblestore.ErrLocked)
	} else if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, opened.Close()) }()
	f, view := folder{store: opened}, opened.View()
	if err = local.CheckOwner(view, s.pipeline.Spec.ID); err == nil {
		f.states, err = catalog.Load(view)
	}
	if view.Close(); err != nil {
		return err
	}
	return use(f)
}

// showState writes the entry of one key, or of all if there is none.
func (s *setup) showState(step, name string, keyText *string) error {
	shown, err := inspect.Find(s.pipeline, state.Name{Step: step, State: name})
	var key inspect.Key
	if err == nil && keyText != nil {
		key, err = shown.ParseKey(*keyText)
	}
	if err != nil {
		return usage(err)
	}
	ctx, isFound := context.Background(), false
	write := func(e inspect.Entry) error {
		_, err := s.Stdout.Write(e.Line())
		isFound = true
		return err
	}
	err = s.withStored(ctx, false, func(from stored) error {
		err := shown.Check(from.Catalog(), s.pipeline.Plan)
		for share := 0; share < from.Shares() && err == nil; share++ {
			if key != nil && key.Share(from.Shares()) != share {
				continue
			}
			var entries store.Store
			if entries, err = from.Read(ctx, share, shown.Prefix(key)); err == nil {
				view := entries.View()
				err = shown.Scan(view, key, inspect.Unlimited, write)
				view.Close()
			}
		}
		return err
	})
	if err == nil && key != nil && !isFound {
		return fmt.Errorf("state %q of step %q has nothing for key %q", name, step, *keyText)
	}
	return err
}

// dropState asks first only if the pipeline could go on with the state, which suggests a slip.
func (p *program) dropState(s *setup, choice catalog.Choice) error {
	ctx := context.Background()
	return s.withStored(ctx, true, func(from stored) error {
		names, isUsable, err := choice.From(from.Catalog(), s.pipeline.Plan)
		if err != nil {
			return usage(err)
		}
		var listed []string
		for _, name := range names {
			listed = append(listed, name.State)
		}
		what := fmt.Sprintf("state %s of step %q", strings.Join(listed, ", "), choice.Step)
		if err = from.CheckStopped(ctx); err == nil && isUsable {
			err = p.confirm("this deletes %s, which the pipeline still uses", what)
		}
		if err == nil {
			err = from.Drop(ctx, names)
		}
		if err == nil {
			p.say("dropped %s", what)
		}
		if err == nil && slices.ContainsFunc(from.Catalog(), func(info plan.StateInfo) bool { return info.Kind == plan.RowKind && slices.Contains(names, info.Name) }) {
			p.say("the rows in its external table are as they were")
		}
		return err
	})
}
