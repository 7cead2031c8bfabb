package local

import (
	"context"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// openSinks publishes what the share's last commit left, which must be done before it reads a table.
func (e *Engine) openSinks(s *share) error {
	owner := connect.Owner{Pipeline: s.manifest.ID, Incarnation: s.manifest.Incarnation, Share: s.index}
	if e.Cluster != nil {
		s.outbox.Confirm = s.confirmOwner
	}
	return s.outbox.Open(e.ctx, owner, e.waitOut)
}

// confirmOwner makes a commit that changes nothing. A worker may not know that it has been evicted,
// but the brokers refuse its commits.
func (s *share) confirmOwner() error {
	var nothing store.Changes
	nothing.Delete(store.LoggedOutbox, []byte{0}) // no sink has this key
	return s.store.Commit([]*store.Changes{&nothing})
}

// waitOut retries a sink through an outage. Memory stays bounded, since the next epoch cannot be
// sealed meanwhile.
func (e *Engine) waitOut(try func() error) error {
	defer e.sinkOutage.Store(nil)
	for failures := 1; ; failures++ {
		err := try()
		if !task.IsRetryable(err) {
			return err
		}
		e.noteFailure(err, true)
		if e.sinkOutage.Store(&err); failures&(failures-1) == 0 {
			e.Logger.Warn("output is held up, and will be tried again", "error", err, "failures", failures)
		}
		const longestWait = 2 * time.Second
		select {
		case <-time.After(min(backoff(failures), longestWait)):
		case <-e.ctx.Done():
			return context.Cause(e.ctx)
		}
	}
}

func (e *Engine) commitThroughOutbox(changes []*store.Changes, counts Counts) {
	output := e.shares[0].outbox.Seal()
	e.startCommit(counts, func() error {
		output.Stage(changes[0])
		if err := e.Store.Commit(changes); err != nil {
			return err
		}
		return output.Publish(e.ctx)
	})
}

func (e *Engine) commitOnCluster(epoch []SealedShare, counts Counts) {
	e.startCommit(counts, func() error {
		err := e.Cluster.Commit(e.ctx, epoch)
		for i := 0; i < len(epoch) && err == nil; i++ {
			err = epoch[i].staged.Publish(e.ctx)
		}
		return err
	})
}
