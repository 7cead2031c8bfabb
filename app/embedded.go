package app

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"

	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
)

// workAlone is work for the embedded runtime.
func (j *Job) workAlone(life, stopping context.Context) error {
	s := j.setup
	store, err := pebblestore.Open(cmp.Or(j.temporary, s.storePath()), pebblestore.Options{Temporary: j.temporary != ""})
	if err != nil {
		return err
	}
	defer j.attempt(store.Close)
	// There is nothing to commit yet, so a stop need not wait, say, for the other end of a FIFO.
	detach := context.AfterFunc(stopping, j.abort)
	defer detach()
	j.drive(stopping, detach, func(cores local.Scheduler) (running, error) {
		past, err := s.readHistory(life, store)
		if err != nil {
			return nil, err
		}
		j.owedOutput.Store(!past.isDrained)
		config := s.engineConfig(cores)
		config.Store, config.Sources, config.Sinks = store, s.sources(), s.checkedSinks(life, past)
		config.Until, config.Incarnation = untils[s.Until].engine, rand.Uint64()
		engine, err := local.Open(life, config)
		if refused, ok := errors.AsType[*refusal](err); ok {
			return nil, refused.error
		} else if err != nil {
			return nil, err
		}
		return embedded{engine}, nil
	})
	return nil
}

type embedded struct{ *local.Engine }

func (e embedded) status() Status { return statusOf(e.Status()) }
