package cluster

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/local"
)

// Config is a pipeline and the parts that its worker runs on. The worker closes none of them.
type Config struct {
	Binding
	Disk Disk
	// Name is that of no other worker. It stays with the disk, so that a restart can end what a crash left open.
	Name string
	// Engine has the clock, the scheduler, the logger and the like. The worker fills in the rest.
	Engine local.Config
	// Tap, unless nil, puts a test's sink before each topic's.
	Tap func(name string, topic connect.Sink) connect.Sink
}

// A Worker runs the shares that the group gives it. Other goroutines may call only the methods that say so.
type Worker struct {
	Config
	ctx    context.Context
	cancel context.CancelFunc
	site   *site
	sinks  map[string]*sink
	engine *local.Engine
	member broker.Member
	// tenures has an element, perhaps nil, for each share. Those of running shares change only between commits.
	tenures []*tenure
	errands sync.WaitGroup
	watch   watch

	admission   admission
	wasComplete bool
	// missedAt holds, by share, the offset at which its parcels were last found to be gone.
	missedAt map[int]int64

	report report
}

// Start checks the topics, makes the pipeline's own if need be, and joins the group.
// Cancelling ctx gives up whatever is in progress.
func Start(ctx context.Context, config Config) (_ *Worker, err error) {
	w := &Worker{Config: config, missedAt: map[int]int64{}}
	started := config.Engine.Now()
	w.watch = watch{startedAt: started, purged: map[broker.Partition]int64{}}
	var found succession
	if w.site, found, err = survey(ctx, config.Binding, config.Name); err != nil {
		return nil, err
	}
	w.admission.isRecorded.Store(found.next == nil)
	committed, err := w.Client.Committed(ctx, w.site.names.Group)
	if err != nil {
		return nil, err
	}
	w.ctx, w.cancel = context.WithCancel(ctx)
	if err := w.openEngine(started); err != nil {
		w.cancel()
		return nil, err
	}
	if w.wasComplete = w.allAre(committed, NoteComplete); w.wasComplete {
		return w, nil
	}
	if found.next != nil && !found.isFirst {
		w.Engine.Logger.Info("the graph or the state has changed, so this worker gets no share until the last older one has left")
	}
	w.member, err = w.Client.Join(ctx, broker.Membership{
		Group: w.site.names.Group, Topic: w.site.names.Shuffle, TransactionID: w.site.names.Group + "." + w.Name,
		Sources: append(slices.Compact(slices.Sorted(maps.Values(w.Sources))), w.site.names.State),
		Note:    w.note, Balance: balance, Changed: w.engine.Wake,
	})
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (w *Worker) openEngine(started time.Time) (err error) {
	site, config := w.site, w.Engine
	w.tenures, w.sinks = make([]*tenure, site.Shares), map[string]*sink{}
	site.Pipeline.Spec.Runtime.Tasks = site.Shares
	config.Pipeline, config.Cluster, config.Sinks = site.Pipeline, w, map[string]connect.Sink{}
	// The changelog is made anew whenever the state is.
	id := site.topics[site.names.State].ID
	config.Incarnation = cmp.Or(config.Incarnation, binary.BigEndian.Uint64(id[:])^binary.BigEndian.Uint64(id[8:]))
	if config.Until = local.Stopped; site.Until == local.End { // only all the workers together can be caught up
		config.Until = local.End
	}
	for _, name := range site.Pipeline.Names().Sinks {
		config.Sinks[name] = cmp.Or(site.Connectors[name], connect.Discard)
		if topic := site.Sinks[name]; topic != "" {
			w.sinks[name] = &sink{connect.Discard, topic, site.topics[topic]}
			if config.Sinks[name] = w.sinks[name]; w.Tap != nil {
				config.Sinks[name] = w.Tap(name, w.sinks[name])
			}
		}
	}
	for _, source := range site.sources {
		source.latest.Store(&listing{source.present, started})
	}
	if w.engine, err = local.Open(w.ctx, config); err == nil {
		w.passOnCommands()
	}
	return err
}

// Run runs the worker on a real clock until the run is over, or stop is closed. It commits before
// it returns, unless it fails or its context is cancelled.
func (w *Worker) Run(stop <-chan struct{}) error {
	for !w.wasComplete {
		err := w.engine.Run(stop)
		if !errors.Is(err, broker.ErrInDoubt) {
			return err
		}
		if err := w.recover(err); err != nil {
			return err
		}
	}
	return nil
}

// Play is [local.Engine.Play] for a worker.
func (w *Worker) Play(move local.Move) (worked bool, err error) {
	if w.wasComplete {
		return false, nil
	}
	if worked, err = w.engine.Play(move); errors.Is(err, broker.ErrInDoubt) {
		return true, w.recover(err)
	}
	return worked, err
}

// Local returns the worker's engine.
func (w *Worker) Local() *local.Engine { return w.engine }

// recover drops all that is in memory, since the log may have more or less. Whatever shares the
// worker still has are restored from the tails of their changelogs.
func (w *Worker) recover(cause error) error {
	w.Engine.Logger.Warn("uncommitted work was dropped, and the worker goes on from what the brokers have", "why", cause)
	err := w.engine.Forget()
	for _, t := range w.tenures {
		if t != nil && t.isRunning {
			t.isRunning = false
			t.cancel()
		}
	}
	if errors.Is(err, broker.ErrInDoubt) {
		return nil
	}
	return err
}

// Tend implements [local.Cluster].
func (w *Worker) Tend() (isOver bool, err error) {
	leases, err := w.member.Leases()
	if err != nil {
		return false, err
	}
	for share := range w.tenures {
		var lease *broker.Lease
		if i := slices.IndexFunc(leases, func(l broker.Lease) bool { return l.Partition == share }); i >= 0 {
			lease = &leases[i]
		}
		if err := w.tendShare(share, lease); err != nil {
			return false, err
		}
	}
	w.reportShares()
	return w.tendWatch()
}

func (w *Worker) tendShare(share int, lease *broker.Lease) error {
	t := w.tenures[share]
	if t != nil && (lease == nil || lease.ID != t.lease.ID || lease.IsRevoked) {
		if t.isRunning && (lease == nil || lease.ID != t.lease.ID) {
			return fmt.Errorf("the group has given share %d away, so %w", share, broker.ErrInDoubt)
		}
		if t.isRunning {
			if err := w.engine.Release(share); err != nil {
				return err
			}
		}
		t.isRunning = false
		t.cancel()
	}
	if lease != nil && lease.IsRevoked {
		w.member.Release(*lease)
		lease = nil
	}
	if t != nil && t.ctx.Err() != nil {
		if t.restore.isOut.Load() {
			return nil
		}
		if w.tenures[share] = nil; t.close() != nil {
			return w.Disk.Wipe(share)
		}
	}
	if t = w.tenures[share]; t == nil && lease != nil {
		t = &tenure{lease: *lease, number: w.admission.tenures.Add(1), startedAt: w.Engine.Now()}
		t.ctx, t.cancel = context.WithCancel(w.ctx)
		t.hasNews.Store(true)
		w.tenures[share] = t
	}
	switch {
	case t == nil || t.isRunning || t.restore.isOut.Load():
	case t.restore.err != nil:
		return t.restore.err
	case t.isRestored:
		return w.adopt(t)
	case t.hasNews.Swap(false):
		w.send(&t.restore, func() error { return w.restoreSome(t) })
	}
	return nil
}

func (w *Worker) adopt(t *tenure) error {
	index := t.lease.Partition
	share := local.Share{
		Index: index, Store: loggedStore{t.store, w, index}, Sources: map[string]connect.Source{}, Finite: map[string]bool{},
		Parcels: func(offset int64) broker.Cursor {
			return inboxCursor{w.Client.Read(w.inbox(index), offset, w.engine.Wake), w, index}
		},
	}
	for _, source := range w.site.sources {
		share.Sources[source.Name], share.Finite[source.Name] = sourcePart{source, w, index}, source.isFinite
	}
	err := w.engine.Adopt(share)
	if t.isRunning = err == nil; errors.Is(err, broker.ErrInDoubt) {
		t.cancel() // the commit may have been its own
	}
	if read := t.end.Load() - t.first.Load(); err == nil && read > 1 {
		w.Engine.Logger.Info("restored", "share", index, "from", t.first.Load(), "offsets", read, "took", w.Engine.Now().Sub(t.startedAt).Round(time.Millisecond))
	}
	return err
}

// An errand is work that waits for the brokers or the disk, beside the engine.
type errand struct {
	// isOut says that it is being run. Until it is back, what it writes may not be read.
	isOut atomic.Bool
	err   error
}

func (w *Worker) send(e *errand, job func() error) {
	e.isOut.Store(true)
	w.errands.Add(1)
	w.Engine.Scheduler.Go(func() {
		defer w.errands.Done()
		e.err = job()
		e.isOut.Store(false)
		w.engine.Wake()
	})
}

// Resign gives up the worker's shares, so that others can have them. Any goroutine may call it.
func (w *Worker) Resign() {
	if w.member != nil {
		w.member.Close()
	}
}

// Close leaves the group, tears the functions down and closes the stores. It commits nothing.
func (w *Worker) Close() error {
	w.cancel()
	w.Resign()
	err := w.engine.Close()
	w.errands.Wait()
	for _, t := range w.tenures {
		if t != nil {
			err = errors.Join(err, t.close())
		}
	}
	return err
}
