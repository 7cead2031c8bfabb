package cluster

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/store"
)

// Commit implements [local.Cluster].
//
// Each share in the transaction has its lease, an offset, and a record in its changelog. So a
// transaction is either refused for a lease that is over, or is there for the next holder to wait for.
func (w *Worker) Commit(ctx context.Context, epoch []local.SealedShare) error {
	if len(epoch) == 0 {
		return nil
	}
	now := w.Engine.Now()
	transaction := &broker.Transaction{Offsets: map[broker.Partition]broker.Offset{}, Records: func(yield func(*broker.Record) bool) {
		for i := 0; i < len(epoch) && w.records(&epoch[i], now, yield); i++ {
		}
	}}
	for i := range epoch {
		if err := w.checkSizes(&epoch[i]); err != nil {
			return err
		}
		transaction.Leases = append(transaction.Leases, w.tenures[epoch[i].Index].lease)
		w.addOffsets(transaction.Offsets, &epoch[i])
	}
	ends, err := w.member.Commit(ctx, transaction)
	if err != nil {
		return err
	}
	for _, share := range epoch {
		t := w.tenures[share.Index]
		t.held.Offset, t.held.CurrentAt = ends[w.changelog(share.Index)], now
		if err := t.write(share.Changes...); err != nil {
			return err
		}
		t.parcelsRead.Store(share.ParcelsRead)
		t.hasCommitted.Store(true)
	}
	return nil
}

func (w *Worker) changelog(share int) broker.Partition {
	return broker.Partition{Topic: w.site.names.State, Index: share}
}

// changelogNote ties an offset to this changelog, since a group can outlive a topic.
func (w *Worker) changelogNote() string {
	id := w.site.topics[w.site.names.State].ID
	return hex.EncodeToString(id[:])
}

func (w *Worker) inbox(share int) broker.Partition {
	return broker.Partition{Topic: w.site.names.Shuffle, Index: share}
}

func (w *Worker) records(share *local.SealedShare, now time.Time, yield func(*broker.Record) bool) bool {
	for _, name := range slices.Sorted(maps.Keys(share.Output)) {
		for _, payload := range share.Output[name] {
			if !w.sinks[name].each(payload, share.Index, now, yield) {
				return false
			}
		}
	}
	for _, parcel := range share.Parcels {
		if !yield(&broker.Record{Topic: w.site.names.Shuffle, Record: connect.Record{Value: parcel.Data, Partition: parcel.To}}) {
			return false
		}
	}
	record := broker.Record{Topic: w.site.names.State, Record: connect.Record{Partition: share.Index, Time: now}}
	for _, changes := range share.Changes {
		for i := range changes.Len() {
			if record.Key, record.Value, record.Tombstone = changes.At(i); !yield(&record) {
				return false
			}
		}
	}
	return true
}

// checkSizes matters only for topics that someone else has made, with less room than Weir gives them.
func (w *Worker) checkSizes(share *local.SealedShare) error {
	tooLarge := func(topic, what string, size int) error {
		if size <= w.site.topics[topic].MaxRecordBytes {
			return nil
		}
		return fmt.Errorf("%s takes %d bytes, which topic %s has no room for: raise its max.message.bytes to %d; nothing is lost",
			what, size, topic, local.MaxParcelBytes+1<<10)
	}
	for _, parcel := range share.Parcels {
		if err := tooLarge(w.site.names.Shuffle, "a batch of shuffled records", len(parcel.Data)); err != nil {
			return err
		}
	}
	room := w.site.topics[w.site.names.State].MaxRecordBytes
	for _, changes := range share.Changes {
		for i := 0; changes.Bytes() > room && i < changes.Len(); i++ {
			if key, value, _ := changes.At(i); len(key)+len(value) > room {
				return tooLarge(w.site.names.State, w.site.Pipeline.DescribeEntry(key), len(key)+len(value))
			}
		}
	}
	return nil
}

// addOffsets serves fencing, lag tools, the end of a run and [Worker.restoreEnd]. No read starts from them.
func (w *Worker) addOffsets(offsets map[broker.Partition]broker.Offset, share *local.SealedShare) {
	note := NoteIdle
	if share.IsComplete {
		note = NoteComplete
	} else if share.IsBusy {
		note = NoteBusy
	}
	offsets[w.inbox(share.Index)] = broker.Offset{At: share.ParcelsRead, Note: note}
	offsets[w.changelog(share.Index)] = broker.Offset{At: broker.Newest, Note: w.changelogNote()}
	for _, read := range share.Read {
		offsets[broker.Partition{Topic: w.site.Sources[read.Source], Index: read.Partition}] = broker.Offset{At: read.At}
	}
}

// A loggedStore is a share's, for the engine to drop stale caches from before it runs.
type loggedStore struct {
	store.Store
	worker *Worker
	share  int
}

func (s loggedStore) Commit(changes []*store.Changes) error {
	t := s.worker.tenures[s.share]
	return s.worker.Commit(t.ctx, []local.SealedShare{{Index: s.share, Changes: changes, IsBusy: true}})
}
