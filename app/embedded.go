package app

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"

	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
	"github.com/weirstream/weir/internal/store"
)

// workAlone is work for the embedded runtime.
func (j *Job) workAlone(life, stopping context.Context) error {
	s := j.setup
	opened, err := pebblestore.Open(cmp.Or(j.temporary, s.storePath()), pebblestore.Options{Temporary: j.temporary != ""})
	if err != nil {
		return err
	}
	defer j.attempt(opened.Close)
	loan := new(store.Loan)
	loan.Lend(opened)
	defer loan.Recall()
	// There is nothing to commit yet, so a stop need not wait, say, for the other end of a FIFO.
	detach := context.AfterFunc(stopping, j.abort)
	defer detach()
	j.drive(stopping, detach, func(cores local.Scheduler) (running, error) {
		past, err := s.readHistory(life, opened)
		if err != nil {
			return nil, err
		}
		j.owedOutput.Store(!past.isDrained)
		config := s.engineConfig(cores)
		config.Store, config.Sources, config.Sinks = opened, s.sources(), s.checkedSinks(life, past)
		config.Until, config.Incarnation = untils[s.Until].engine, rand.Uint64()
		engine, err := local.Open(life, config)
		if refused, ok := errors.AsType[*refusal](err); ok {
			return nil, refused.error
		} else if err != nil {
			return nil, err
		}
		return embedded{engine, loan}, nil
	})
	return nil
}

type embedded struct {
	*local.Engine
	loan *store.Loan
}

func (e embedded) status() cluster.Status { return cluster.Status{Status: e.Status()} }

func (e embedded) Read(_ inspect.Key, read func(store.View) error) error { return e.loan.Read(read) }
