package local

import (
	"context"
	"errors"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/outbox"
	"github.com/weirstream/weir/internal/store"
)

// A Cluster gives an engine shares and takes them away, and commits for them.
type Cluster interface {
	// Tend is called between rounds, and may call [Engine.Adopt] and [Engine.Release].
	Tend() (isOver bool, err error)
	// Commit makes an epoch durable, and then puts its changes in the shares' stores.
	Commit(ctx context.Context, epoch []SealedShare) error
}

// A Share is what a cluster's worker has been given.
type Share struct {
	Index int
	// Store holds all that the share has committed. The engine does not close it.
	Store store.Store
	// Sources have its own partitions only, and Finite names those that end.
	Sources map[string]connect.Source
	Finite  map[string]bool
	// Parcels opens the partition in which other shares leave records for this one.
	Parcels func(offset int64) broker.Cursor
}

// A SealedShare is one share's part of an epoch.
type SealedShare struct {
	Index   int
	Changes []*store.Changes
	// Output holds the payloads of each sink.
	Output  map[string][][]byte
	Parcels []Parcel
	// Read is how far the source partitions have been read, and ParcelsRead the share's own parcels.
	Read        []Progress
	ParcelsRead int64
	// IsBusy says that what it has read has left calls or timers to be done.
	IsBusy, IsComplete bool

	staged outbox.Sealed
}

// Progress is a partition's, in its connector's unit.
type Progress struct {
	Source    string
	Partition int
	At        int64
}

// A Seekable source has a position for each offset, so none of its partitions is sequential.
type Seekable interface{ PositionAt(offset int64) []byte }

// toStore returns the partition's record. In a topic it names the next offset rather than a number of
// records to skip, since compaction or retention may remove some of those.
func (p *partition) toStore() *partitionRecord {
	source, isSeekable := p.input.connector.(Seekable)
	if !isSeekable || p.Skip == 0 || p.next == len(p.kept) {
		return &p.partitionRecord
	}
	exact := p.partitionRecord
	exact.Position, exact.Skip = source.PositionAt(p.kept[p.next].Items[p.Skip].Offset), 0
	return &exact
}

// Adopt starts to run a share.
func (e *Engine) Adopt(given Share) (err error) {
	if err := e.awaitCommit(); err != nil {
		return err
	}
	s := &share{index: given.Index, store: given.Store}
	err = e.loadShare(s, given.Sources, func(source string) bool { return given.Finite[source] })
	if err == nil {
		err = e.openSinks(s)
	}
	if err != nil {
		return errors.Join(err, s.disconnect())
	}
	s.link = newLink(e.Pipeline, s.manifest.Link, given.Parcels)
	at, _ := slices.BinarySearchFunc(e.shares, s.index, func(s *share, index int) int { return s.index - index })
	e.shares = slices.Insert(e.shares, at, s)
	e.sharesChanged()
	return nil
}

// Release commits the open epoch, and lets go of a share.
func (e *Engine) Release(index int) error {
	// The tasks are closed only after a rollback or an adoption, and what those have done can be done again.
	if len(e.workers) > 0 && slices.ContainsFunc(e.shares, (*share).isWorthSealing) {
		if err := e.cut(); err != nil {
			return err
		}
	}
	if err := e.awaitCommit(); err != nil {
		return err
	}
	s := e.held[index]
	e.rounds.undecoded = slices.DeleteFunc(e.rounds.undecoded, func(c *chunk) bool { return c.partition.input.share == s })
	e.shares = slices.DeleteFunc(e.shares, func(other *share) bool { return other == s })
	e.sharesChanged()
	e.warnOfTearDown(e.closeTasks(s)())
	return s.disconnect()
}

// Forget lets go of every share, and of all that they have not committed.
func (e *Engine) Forget() error {
	tearDown, err := e.Abandon()
	e.warnOfTearDown(tearDown())
	e.shares, e.rounds.undecoded, e.epoch = nil, nil, epoch{started: e.now}
	e.sharesChanged()
	return err
}

func (e *Engine) sharesChanged() {
	e.held = make([]*share, e.Pipeline.Spec.Runtime.Tasks)
	var total Counts
	for _, s := range e.shares {
		e.held[s.index] = s
		total.add(s.manifest.Counts)
	}
	e.gather()
	e.mayReroute = true
	e.updateStatus(func(s *Status) { s.Total = total })
}

// IsComplete reports whether every share that the engine has is complete, and has committed that.
func (e *Engine) IsComplete() bool {
	return e.inFlight == nil && !slices.ContainsFunc(e.shares, func(s *share) bool { return !s.manifest.Complete || !s.outbox.IsDrained() })
}

// Wake tells the engine that there may be more to read, or to tend. Any goroutine may call it.
func (e *Engine) Wake() {
	e.isWoken.Store(true)
	e.calls.wake()
}

func (s *share) isBusy() bool {
	return s.workers == nil || slices.ContainsFunc(s.workers, func(w *worker) bool { return w.IsBusy || w.AwaitsCommit || w.Wake == instant.None })
}

// owesNews reports whether the other workers have yet to learn something of a share in a cluster.
func (s *share) owesNews() bool {
	return s.link != nil && (s.link.hasChanged || s.link.wasBusy && !s.isBusy())
}

// sealForCluster adds to a share's sealed epoch what only a cluster needs.
func (e *Engine) sealForCluster(s *share, sealed *SealedShare) {
	sealed.Parcels, s.manifest.Link = s.link.seal(s.index)
	sealed.staged = s.outbox.Seal()
	sealed.staged.Stage(sealed.Changes[0])
	// No run may end on the strength of a commit whose output has yet to be published.
	s.link.wasBusy, e.mayReroute = s.isBusy() || !s.outbox.IsDrained(), true
	sealed.ParcelsRead, sealed.IsBusy, sealed.IsComplete = s.manifest.Link.Offset, s.link.wasBusy, s.isComplete() && s.outbox.IsDrained()
	sealed.Output = sealed.staged.Joining
	for _, in := range s.inputs {
		for _, p := range in.partitions {
			sealed.Read = append(sealed.Read, Progress{in.Name, int(p.number), p.Progress})
		}
	}
}
