package cluster

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/store"
)

// A Disk keeps a store for each share that the worker has had.
type Disk interface {
	Open(share int) (store.Store, error)
	// Wipe removes a store that is closed.
	Wipe(share int) error
	Shares() []int
}

// A tenure is a worker's time with a share, under one lease: first it restores, and then it runs.
type tenure struct {
	lease broker.Lease
	// number counts the worker's tenures up to this one.
	number uint64
	// ctx is cancelled when the tenure is over.
	ctx    context.Context
	cancel context.CancelFunc
	store  store.Store
	// loan has the store from the end of the restore until it closes.
	loan store.Loan
	held heldLog

	restore errand
	// hasNews says that the restore can get further.
	hasNews               atomic.Bool
	cursor                broker.Cursor
	pending               store.Changes
	isRestored, isRunning bool
	// The restore is at an offset between first and end.
	first, at, end atomic.Int64
	startedAt      time.Time

	// hasCommitted says that the group's offsets are this tenure's own, and parcelsRead is one of them.
	hasCommitted atomic.Bool
	parcelsRead  atomic.Int64
}

// A heldLog says how much of its changelog a store holds. It is written with each change to the store.
type heldLog struct {
	TopicID [16]byte
	Offset  int64
	// CurrentAt is a time before which no tombstone that the store lacks was written.
	CurrentAt time.Time
}

var heldCodec = codec.CBOR[heldLog]()

// write adds changes to the store, and records that it now holds what t.held says.
func (t *tenure) write(changes ...*store.Changes) error {
	var own store.Changes
	buffer, err := heldCodec.Encode(own.Begin(store.Changelog, nil), &t.held)
	if err != nil {
		return err
	}
	own.End(buffer)
	return t.store.Commit(append(changes[:len(changes):len(changes)], &own))
}

func (t *tenure) open(disk Disk) (err error) {
	if t.store, err = disk.Open(t.lease.Partition); err != nil {
		return err
	}
	view := t.store.View()
	defer view.Close()
	data, found, err := view.Get(store.Changelog.Key(nil, nil))
	if t.held = (heldLog{}); found {
		err = heldCodec.Decode(data, &t.held)
	}
	return err
}

func (t *tenure) close() (err error) {
	t.loan.Recall()
	if t.cursor != nil {
		t.cursor.Close()
	}
	if t.store != nil {
		err = t.store.Close()
	}
	t.cursor, t.store = nil, nil
	return err
}
