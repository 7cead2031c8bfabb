package cluster_test

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/store"
)

var errCrash = errors.New("the worker has crashed")

type disk struct {
	store.MemoryShelf
	name   string
	writes int
}

func newDisk() *disk { return &disk{name: rand.Text()} }

func (d *disk) Open(share int) (store.Store, error) {
	opened, err := d.MemoryShelf.Open(share)
	return countedStore{opened, d}, err
}

type countedStore struct {
	store.Store
	disk *disk
}

func (s countedStore) Commit(changes []*store.Changes) error {
	s.disk.writes++
	return s.Store.Commit(changes)
}

// A worker is one of a rig's.
type worker struct {
	*cluster.Worker
	local.Serial
	rig    *rig
	disk   *disk
	member *memlog.Member
	logged strings.Builder

	isPaused bool
	// staleLeases, unless nil, are what it believes that it holds.
	staleLeases []broker.Lease
	// fetchable holds, for some partitions, the offset from which nothing has arrived yet.
	fetchable map[broker.Partition]int64
	// staleEnds, unless nil, are what it is told of the changelog's.
	staleEnds []int64
	// restored counts the changelog's records that it has read.
	restored int
	// putsOff makes the next commit wait until the engine needs its result.
	putsOff bool
	faults  map[memlog.Phase]func() error
}

func (r *rig) start() *worker {
	r.t.Helper()
	return r.startOn(newDisk())
}

func (r *rig) startOn(d *disk) *worker {
	r.t.Helper()
	w, err := r.tryStart(d)
	must(r.t, err)
	return w
}

func (r *rig) tryStart(d *disk) (w *worker, err error) {
	w = &worker{rig: r, disk: d, fetchable: map[broker.Partition]int64{}, faults: map[memlog.Phase]func() error{}}
	w.Worker, err = cluster.Start(r.t.Context(), cluster.Config{
		Binding: r.binding(client{&r.log, w}), Disk: d, Name: d.name,
		Engine: local.Config{Now: func() time.Time { return r.now }, Scheduler: w, Logger: slog.New(slog.NewTextHandler(&w.logged, nil))},
	})
	if err == nil {
		r.workers = append(r.workers, w)
	}
	return w, err
}

// Go implements [local.Scheduler].
func (w *worker) Go(job func()) (wait func()) {
	if !w.putsOff {
		return w.Serial.Go(job)
	}
	w.putsOff = false
	return job
}

// move runs one round, and perhaps ends the epoch.
func (w *worker) move(cut bool) error {
	if w.isPaused {
		return nil
	}
	w.isPaused = true // so that a fault can run the others
	_, err := w.Play(local.Move{Chunk: 4096, Cut: cut})
	if w.isPaused = false; errors.Is(err, errCrash) {
		w.crash()
		return nil
	}
	return err
}

// compute does what there is to do, and leaves the epoch open.
func (w *worker) compute() {
	w.rig.t.Helper()
	for range 6 {
		must(w.rig.t, w.move(false))
	}
}

// stop commits, and leaves the group.
func (w *worker) stop() {
	w.rig.t.Helper()
	now := make(chan struct{})
	close(now)
	must(w.rig.t, w.Run(now))
	w.crash()
}

// crash ends the worker and its session. A transaction that it has open stays so.
func (w *worker) crash() {
	_ = w.Close() // it can only tell of the crash
	w.rig.workers = slices.DeleteFunc(w.rig.workers, func(other *worker) bool { return other == w })
}

// evict ends the worker's session without its knowing.
func (w *worker) evict() {
	w.staleLeases, _ = w.member.Leases()
	w.member.Evict()
}

// resumeUnaware lets a worker that was paused and evicted get as far as writing a transaction.
func (w *worker) resumeUnaware() {
	w.isPaused = false
	w.once(memlog.Written, func() error {
		w.staleLeases = nil
		return nil
	})
}

// once strikes a fault when a commit next reaches a phase.
func (w *worker) once(phase memlog.Phase, fault func() error) {
	w.faults[phase] = fault
	w.rig.t.Cleanup(func() {
		if w.faults[phase] != nil && !w.rig.t.Failed() {
			w.rig.t.Errorf("no commit reached phase %d", phase)
		}
	})
}

func (w *worker) onCommit(phase memlog.Phase, transaction *broker.Transaction) error {
	if phase == memlog.Begun {
		w.rig.begun = append(w.rig.begun, transaction)
	}
	if fault := w.faults[phase]; fault != nil {
		delete(w.faults, phase)
		return fault()
	}
	return nil
}

func (w *worker) wantShares(want ...int) {
	w.rig.t.Helper()
	wantEqual(w.rig.t, "the shares that run", w.Status().Shares, want)
}

func (w *worker) restores() int { return strings.Count(w.logged.String(), "msg=restored") }

func (w *worker) isOver() bool {
	w.rig.t.Helper()
	isOver, err := w.Tend()
	must(w.rig.t, err)
	return isOver
}

// A client is how one worker sees the log.
type client struct {
	*memlog.Log
	worker *worker
}

func (c client) Describe(ctx context.Context, name string) (broker.Topic, error) {
	topic, err := c.Log.Describe(ctx, name)
	if alter := c.worker.rig.alter[name]; alter != nil {
		alter(&topic)
	}
	return topic, err
}

func (c client) Offsets(ctx context.Context, topic string, at int64) ([]int64, error) {
	if topic == names.State && at == broker.Newest && c.worker.staleEnds != nil {
		return c.worker.staleEnds, nil
	}
	return c.Log.Offsets(ctx, topic, at)
}

func (c client) Join(ctx context.Context, membership broker.Membership) (broker.Member, error) {
	joined, err := c.Log.Join(ctx, membership)
	if err != nil {
		return nil, err
	}
	c.worker.member = joined.(*memlog.Member)
	c.worker.member.OnCommit = c.worker.onCommit
	return member{joined, c.worker}, nil
}

func (c client) Read(from broker.Partition, offset int64, ready func()) broker.Cursor {
	return cursor{c.Log.Read(from, offset, ready), c.worker, from, ready}
}

type member struct {
	broker.Member
	worker *worker
}

func (m member) Leases() ([]broker.Lease, error) {
	if m.worker.staleLeases != nil {
		return m.worker.staleLeases, nil
	}
	return m.Member.Leases()
}

type cursor struct {
	broker.Cursor
	worker *worker
	from   broker.Partition
	ready  func()
}

func (c cursor) Read(before int64, visit func(int64, *connect.Record) bool) error {
	if limit, isLimited := c.worker.fetchable[c.from]; isLimited {
		before = min(before, limit)
		c.ready()
	}
	return c.Cursor.Read(before, func(offset int64, record *connect.Record) bool {
		if c.from.Topic == names.State {
			c.worker.restored++
		}
		return visit(offset, record)
	})
}

func changelog(share int) broker.Partition { return broker.Partition{Topic: names.State, Index: share} }
func inbox(share int) broker.Partition     { return broker.Partition{Topic: names.Shuffle, Index: share} }
