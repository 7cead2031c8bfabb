package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/pack"
	"github.com/weirstream/weir/internal/store"
)

// restoreEnd returns how far a share's changelog must be read, and how far its leader says that it goes.
//
// The high watermark is beyond any open transaction. The last holder may have been evicted and still
// commit, so the cursor has to wait and see. But a leader that is cut off from the controller gives an
// old one, so the end is never before the group's offset, which is where the last commit ended.
func (w *Worker) restoreEnd(ctx context.Context, share int) (end, listed int64, err error) {
	last, err := w.Client.Settled(ctx, w.site.names.Group, w.changelog(share))
	if err != nil {
		return 0, 0, err
	}
	ends, err := w.Client.Offsets(ctx, w.site.names.State, broker.Newest)
	if err != nil {
		return 0, 0, err
	}
	if listed = ends[share]; last.At <= listed || last.Note != w.changelogNote() {
		return listed, listed, nil
	}
	w.Engine.Logger.Warn("the changelog's leader lacks the last commit, so the restore waits for one that has it. "+
		"If the brokers have lost it, start over with the reset command or a new id", "share", share, "has", listed, "committed", last.At)
	return last.At, listed, nil
}

// beginRestore decides what of the changelog to read.
func (w *Worker) beginRestore(t *tenure) error {
	share, site := t.lease.Partition, w.site
	if err := w.admit(t); err != nil {
		return err
	}
	topic := site.topics[site.names.State]
	end, listed, err := w.restoreEnd(t.ctx, share)
	if err != nil {
		return err
	}
	unfit := t.open(w.Disk)
	switch held := t.held; {
	case unfit != nil || held.Offset == 0:
	case held.TopicID != topic.ID:
		unfit = errors.New("it is of another changelog")
	case held.Offset > listed:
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
