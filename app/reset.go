package app

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/pebblestore"
)

// reset is the command of that name. With nothing to delete it succeeds, so a script can begin with it.
func (p *program) reset(s *setup) error {
	reset := p.resetFolder
	if s.isWorker() {
		reset = p.resetCluster
	}
	for _, table := range s.pipeline.Tables {
		p.say("if state %q of step %q is in a table, its rows stay, and the next run goes on from them", table.State, table.Step)
	}
	err := reset(s)
	if errors.Is(err, errNoState) || errors.Is(err, cluster.ErrNeverRan) {
		p.say("nothing to reset, as %v", err)
		return nil
	}
	return err
}

const confirmReset = "this deletes all the state, positions and timers of pipeline %q:\n%s"

func (p *program) resetFolder(s *setup) error {
	err := s.withFolder(false, func(folder) error { return nil })
	if errors.Is(err, pebblestore.ErrDamaged) {
		p.say("the state is damaged, so it cannot be checked to be this pipeline's")
	} else if err != nil {
		return err
	}
	if err := pebblestore.CheckOwn(s.storePath()); err != nil {
		return err
	}
	doomed, letters := []string{s.storePath()}, filepath.Join(s.State, deadLettersFile)
	if info, err := os.Lstat(letters); err == nil && info.Mode().IsRegular() && !s.isBoundTo(letters) {
		doomed = append(doomed, letters)
	}
	if err := p.confirm(confirmReset, s.pipeline.Spec.ID, indented(strings.Join(doomed, "\n"))); err != nil {
		return err
	}
	// The letters go first: without the store, nothing would show that they are Weir's.
	err = pebblestore.Remove(s.storePath(), func() error {
		if len(doomed) == 1 {
			return nil
		}
		return os.Remove(letters)
	})
	if err == nil {
		p.say("deleted %s. The next run starts from the beginning, and needs --overwrite or new output files", strings.Join(doomed, " and "))
	}
	return err
}

// isBoundTo reports whether one of the user's own sources or sinks is a file.
func (s *setup) isBoundTo(path string) bool {
	for _, where := range s.usersBindings() {
		if locate(path).isMatchedBy(filepath.Clean(where)) {
			return true
		}
	}
	return false
}

func (s *setup) usersBindings() (wheres []string) {
	for _, source := range s.pipeline.Spec.Sources {
		wheres = append(wheres, source.From)
	}
	for name, sink := range s.pipeline.Spec.Sinks {
		if name != deadletter.Sink {
			wheres = append(wheres, sink.To)
		}
	}
	return wheres
}

func (p *program) resetCluster(s *setup) error {
	ctx, own := context.Background(), cluster.NamesOf(s.pipeline.Spec.ID)
	withLetters := s.lettersAt() == kafkaScheme+own.DeadLetters
	for _, where := range s.usersBindings() {
		withLetters = withLetters && where != kafkaScheme+own.DeadLetters
	}
	return s.withCluster(ctx, func(on *cluster.Stored) error {
		if err := on.CheckStopped(ctx); err != nil {
			return err
		}
		topics, err := on.Topics(ctx, withLetters)
		if err != nil {
			return err
		}
		what := fmt.Sprintf("group %s, and topics %s", own.Group, strings.Join(topics, ", "))
		if err := p.confirm(confirmReset, own.Group, indented(what)); err != nil {
			return err
		}
		if err := on.Reset(ctx, topics); err != nil {
			return fmt.Errorf("%w\nThe reset is not finished: run it again", err)
		}
		p.say("deleted %s. The next run starts over, and adds to what the sinks hold", what)
		return nil
	})
}
