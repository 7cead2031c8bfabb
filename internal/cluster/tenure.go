package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/pack"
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

// beginRestore decides what of the changelog to read.
//
// The end is the high watermark, beyond any open transaction. The last holder may have been evicted
// and still commit, so the cursor has to wait and see.
func (w *Worker) beginRestore(t *tenure) error {
	share, site := t.lease.Partition, w.site
	if err := w.admit(t); err != nil {
		return err
	}
	topic := site.topics[site.names.State]
	ends, err := site.Client.Offsets(t.ctx, site.names.State, broker.Newest)
	if err != nil {
		return err
	}
	end, unfit := ends[share], t.open(w.Disk)
	switch held := t.held; {
	case unfit != nil || held.Offset == 0:
	case held.TopicID != topic.ID:
		unfit = errors.New("it is of another changelog")
	case held.Offset > end:
		unfit = errors.New("it is ahead of the changelog")
	case held.Offset+1 < end && t.startedAt.Sub(held.CurrentAt) > topic.TombstoneLife/2: // one offset is its commit's marker
		unfit = errors.New("the changelog may have forgotten keys that were deleted since")
	}
	if unfit != nil {
		w.Engine.Logger.Info("the state on disk is of no use, and is restored from the start", "share", share, "why", unfit)
		_ = t.close() // it is about to go
		if err := w.Disk.Wipe(share); err != nil {
			return err
		}
		if err := t.open(w.Disk); err != nil {
			return err
		}
	}
	if t.held.Offset == 0 {
		t.held = heldLog{TopicID: topic.ID, CurrentAt: t.startedAt}
	}
	t.first.Store(t.held.Offset)
	t.at.Store(t.held.Offset)
	t.end.Store(end)
	t.cursor = site.Client.Read(w.changelog(share), t.held.Offset, func() {
		t.hasNews.Store(true)
		w.engine.Wake()
	})
	return nil
}

// restoreBytes is how much of the changelog goes into the store at once.
const restoreBytes = 16 << 20

// restoreSome applies what has arrived of the changelog. It never waits for more.
func (w *Worker) restoreSome(t *tenure) error {
	if t.cursor == nil {
		if err := w.beginRestore(t); err != nil {
			return err
		}
	}
	for end, isFull := t.end.Load(), true; isFull && t.ctx.Err() == nil; {
		var damage error
		err := t.cursor.Read(end, func(_ int64, r *connect.Record) bool {
			switch {
			case len(r.Key) < store.PrefixBytes:
				damage = pack.ErrDamaged
			case r.Tombstone:
				t.pending.Delete(store.PrefixOf(r.Key), r.Key[store.PrefixBytes:])
			default:
				t.pending.Put(store.PrefixOf(r.Key), r.Key[store.PrefixBytes:], r.Value)
			}
			return t.pending.Bytes() < restoreBytes
		})
		at := t.cursor.Position()
		if err = errors.Join(damage, err); err != nil && at < end {
			return fmt.Errorf("cannot restore share %d from offset %d of topic %s, which only Weir may write or trim: %w", t.lease.Partition, at, w.site.names.State, err)
		}
		t.at.Store(min(at, end))
		if isFull = t.pending.Bytes() >= restoreBytes; !isFull && at < end {
			return nil
		}
		if t.held.Offset = min(at, end); at >= end {
			t.held.CurrentAt = t.startedAt
		}
		t.pending.KeepLast()
		if err := t.write(&t.pending); err != nil {
			return err
		}
		if t.pending.Reset(); at >= end {
			t.cursor.Close()
			t.loan.Lend(t.store)
			t.cursor, t.pending, t.isRestored = nil, store.Changes{}, true
			return nil
		}
	}
	return nil
}
