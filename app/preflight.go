package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/outbox"
	"github.com/weirstream/weir/internal/store"
)

// checkInputs makes sure that the input files are there. Listing them uses up no stream.
func (s *setup) checkInputs(ctx context.Context) error {
	var errs []error
	for _, in := range s.inputs {
		if in.kind == kindOpaque {
			continue
		}
		// Only the state knows whether input that is missing was ever there.
		mayBeGone := s.hasStore() && s.pipeline.Spec.Sources[in.name].AllowMissing
		if _, err := in.Partitions(ctx); err != nil && (!mayBeGone || !errors.Is(err, connect.ErrGone)) {
			errs = append(errs, fmt.Errorf("source %q: %w", in.name, err))
		}
	}
	return errors.Join(errs...)
}

// A history is what a store knows of the sinks.
type history struct {
	// positions lacks the sinks that have not been written.
	positions map[string][]byte
	// isDrained says that no sink can hold anything beyond its position.
	isDrained bool
}

// checkOutputs finds out whether every output file can be opened, and changes none. The engine opens
// them one by one, so it could empty the first and then refuse the second. New state has no history.
func (s *setup) checkOutputs(ctx context.Context, past *history) error {
	var errs []error
	for _, out := range s.outputs {
		var err error
		switch {
		case out.kind != kindFile:
		case past != nil && past.positions[out.name] != nil:
			err = checkResumed(ctx, out, past)
		default:
			err = s.checkNew(out)
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("sink %q: %w", out.name, err))
		}
	}
	return errors.Join(errs...)
}

func isUnused(sink connect.Sink) bool {
	onFile, ok := sink.(interface{ IsUnused() bool })
	return ok && onFile.IsUnused()
}

func (s *setup) checkNew(out output) error {
	target := out.place
	_, err := os.Stat(out.where)
	switch {
	case err == nil && target.exists() && target.info.Size() > 0 && !s.Overwrite && !isUnused(out.Sink):
		return usage(fmt.Errorf("%s already holds data that this state did not write: "+
			"add --overwrite to replace it, or choose another file", out.where))
	case errors.Is(err, fs.ErrNotExist):
		if target, err = target.parent(), nil; target.exists() {
			break
		}
		if s.State != "" && locate(s.State).isWithin(target) {
			return nil // the folder comes with the state's
		}
		return fmt.Errorf("cannot write %s: its folder does not exist; create it first", out.where)
	}
	if err = cmp.Or(err, mayWrite(target.path)); err != nil {
		return fmt.Errorf("cannot write %s: %w; choose another file", out.where, cmp.Or(errors.Unwrap(err), err))
	}
	return nil
}

// checkResumed relies on a file sink changing nothing until it is given records.
func checkResumed(ctx context.Context, out output, past *history) error {
	w, err := out.Open(ctx, past.positions[out.name])
	if err != nil {
		return err
	}
	if past.isDrained {
		err = w.Publish(ctx, nil)
	}
	return cmp.Or(err, w.Close())
}

// checkedSinks returns the connectors for the engine. If an output file would be refused, all of them
// refuse to open. So the engine's checks of the state and the inputs still come first, and a complete
// pipeline, which opens no sink, is not held to account for what has become of its output.
func (s *setup) checkedSinks(ctx context.Context, past *history) map[string]connect.Sink {
	isNew := func(out output) bool { return out.kind == kindFile && past.positions[out.name] == nil }
	if slices.ContainsFunc(s.outputs, isNew) {
		if err := s.checkOutputs(ctx, past); err != nil {
			return s.standIns(func(string, []byte) error { return &refusal{err} })
		}
	}
	return s.sinks()
}

// readHistory lets an outbox open stand-ins, to see what the real sinks will be opened with.
func (s *setup) readHistory(ctx context.Context, from store.Store) (*history, error) {
	past := &history{positions: map[string][]byte{}}
	view := from.View()
	defer view.Close()
	box, err := outbox.Load(view, s.standIns(func(sink string, position []byte) error {
		past.positions[sink] = position
		return nil
	}))
	if err != nil {
		return nil, err
	}
	past.isDrained = box.IsDrained()
	return past, cmp.Or(box.Open(ctx, connect.Owner{}, nil), box.Close())
}

func (s *setup) standIns(onOpen func(sink string, position []byte) error) map[string]connect.Sink {
	sinks := s.pipeline.WithTables(s.sinks())
	for name, sink := range sinks {
		if sink != connect.Discard { // the outbox treats that one apart
			sinks[name] = &standIn{connect.Discard, name, onOpen}
		}
	}
	return sinks
}

// A standIn takes a sink's place, and writes nothing.
type standIn struct {
	connect.Sink
	name   string
	onOpen func(sink string, position []byte) error
}

func (s *standIn) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	if err := s.onOpen(s.name, position); err != nil {
		return nil, err
	}
	return s.Sink.Open(ctx, position)
}

// A refusal names its own sinks, which need not include the one that was being opened.
type refusal struct{ error }
