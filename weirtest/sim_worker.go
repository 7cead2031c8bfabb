package weirtest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/trace"
)

// A simWorker is one machine of a simulated cluster.
type simWorker struct {
	cluster *simCluster
	name    string
	disk    *store.MemoryShelf

	// Worker is nil while no process runs. The rest is that process's.
	*cluster.Worker
	backlog
	pipeline *plan.Bound
	member   *memlog.Member
	// isMoving says that it is paused in the middle of something, and isStruck that it has crashed there.
	isMoving, isStruck bool
	// logs has the present one of each share, and sealed those of the epoch that is being committed.
	logs     map[int]*trace.Log
	sealed   []*trace.Log
	sealedIn int
}

func (w *simWorker) replaceDisk() {
	w.cluster.hired++
	w.name, w.disk = fmt.Sprint("worker ", w.cluster.hired), new(store.MemoryShelf)
}

// A simClient is how one worker reaches the log.
type simClient struct {
	*memlog.Log
	worker *simWorker
}

func (c simClient) Join(ctx context.Context, membership broker.Membership) (broker.Member, error) {
	member, err := c.Log.Join(ctx, membership)
	if err == nil {
		c.worker.member = member.(*memlog.Member)
		c.worker.member.OnCommit = c.worker.onCommit
	}
	return member, err
}

func (w *simWorker) start() error {
	c, r := w.cluster, w.cluster.runner
	built, err := buildPlan(r.build)
	if err == nil {
		err = r.connect(built)
	}
	if err != nil {
		return err
	}
	w.pipeline, w.logs, w.isStruck, r.pipeline.Spec.ID = r.pipeline, map[int]*trace.Log{}, false, simID
	for name, source := range w.pipeline.Spec.Sources {
		source.Start = "" // the test's records are all there before the start
		w.pipeline.Spec.Sources[name] = source
	}
	config := c.engineConfig(&w.backlog, w)
	config.Cores = 2
	w.Worker, err = cluster.Start(r.ctx, cluster.Config{
		Binding: cluster.Binding{Pipeline: w.pipeline, Client: simClient{&c.brokers, w}, Sources: c.sources, Sinks: c.sinks, Shares: c.tasks, Until: local.End},
		Disk:    w.disk, Name: w.name, Engine: config,
		Tap: func(name string, topic connect.Sink) connect.Sink { return topicTap{c.testSink(name), topic} },
	})
	if err != nil {
		return err
	}
	c.tell(moment{Kind: "start", Text: w.name + " starts"})
	return completeVisitors(w.Local())
}

// move reports whether the worker had anything to do.
func (w *simWorker) move() (worked bool) {
	c := w.cluster
	w.isMoving = true
	defer func() { w.isMoving = false }()
	var err error
	if worked = w.Worker == nil; worked {
		err = w.start()
	} else if w.doSome(c.chance.eager); !w.isStruck {
		move := c.drawMove()
		move.Cut = move.Cut || c.idleMoves > 1 // what a worker sends to another leaves only with a commit
		worked, err = w.Play(move)
		worked = worked || err == nil && w.doAny()
	}
	switch {
	case w.isStruck || err == nil && w.Local().Status().AskedToStop && !worked:
		w.crash()
		return true
	case err != nil && c.err == nil:
		c.err = err
	}
	return worked
}

// crash ends the process. The brokers notice later, unless its disk comes back first.
func (w *simWorker) crash() {
	if w.Worker == nil {
		return
	}
	c := w.cluster
	w.isStruck = true
	w.doSome(0.5)
	tearDown, _ := w.Local().Abandon() // it can only tell of the crash
	c.runner.tearDowns = append(c.runner.tearDowns, tearDown, w.pipeline.Resources.Close)
	if w.member != nil {
		timeouts := []func(){w.member.Close, w.member.TimeOut}
		if c.chance.happens(0.5) {
			slices.Reverse(timeouts)
		}
		c.timeouts = append(c.timeouts, timeouts...)
	}
	if w.Worker, w.member, w.jobs = nil, nil, nil; c.chance.happens(0.4) {
		w.replaceDisk()
	}
}

// pause lets the others go on for longer than the worker's session, and perhaps its transaction.
func (w *simWorker) pause() {
	c := w.cluster
	if w.member == nil {
		return
	}
	if w.member.Evict(); c.chance.happens(0.3) {
		w.member.TimeOut()
	}
	for moves := 1 << c.chance.schedule.IntN(7); moves > 0 && c.err == nil; moves-- {
		c.move()
	}
	c.idleMoves = 0
}

// onCommit strikes the faults that come within a transaction.
func (w *simWorker) onCommit(phase memlog.Phase, transaction *broker.Transaction) error {
	c := w.cluster
	for _, offset := range transaction.Offsets {
		c.isEnding = c.isEnding || offset.Note == cluster.NoteComplete
	}
	crash, failure := crashBeforeCommit, commitFails
	if c.idleMoves = 0; phase == memlog.Committed {
		for _, log := range w.sealed {
			log.Landed()
		}
		c.commits++
		c.tell(moment{Kind: "commit", Text: fmt.Sprintf("commit %d, by %s", c.commits, w.name), sealedIn: w.sealedIn})
		crash, failure = crashAfterCommit, commitLandsButFails
	}
	switch {
	case w.isStruck || c.isDown || c.strikes(crash):
		w.isStruck = true
		return errStruck
	case c.strikes(failure):
		w.member.TimeOut()
		return errors.Join(errStruck, broker.ErrInDoubt)
	case c.strikes(workerPauses):
		w.pause()
	}
	return nil
}

// Recorder implements [local.Journal].
func (w *simWorker) Recorder() task.Recorder { return w.cluster.telling(w) }

// Opened implements [local.Journal].
func (w *simWorker) Opened(share int, origin func(source, partition uint32) task.Origin, tasks int) {
	c, log := w.cluster, new(trace.Log)
	log.Start(w.pipeline.Plan)
	log.Opened(tasks)
	c.origin, w.logs[share], c.history[share] = origin, log, append(c.history[share], log)
}

// Sealed implements [local.Journal].
func (w *simWorker) Sealed(shares []int) {
	w.sealed, w.sealedIn = nil, w.cluster.rounds
	for _, share := range shares {
		w.logs[share].Sealed()
		w.sealed = append(w.sealed, w.logs[share])
	}
}

func (w *simWorker) logOf(t *task.Task) *trace.Log {
	w.cluster.recording = w.logs[t.Index]
	return w.cluster.recording
}

func (w *simWorker) Input(t *task.Task, node *task.Node, port *task.Port, batch task.AnyBatch) {
	w.logOf(t).Input(t, node, port, batch)
}

func (w *simWorker) Output(t *task.Task, port *task.Port, batch task.AnyBatch) {
	w.logOf(t).Output(t, port, batch)
}

func (w *simWorker) Advance(t *task.Task, step *task.Node)  { w.logOf(t).Advance(t, step) }
func (w *simWorker) Expire(t *task.Task, step string)       { w.logOf(t).Expire(t, step) }
func (w *simWorker) Note(step *task.Node, trait task.Trait) { w.cluster.log.Note(step, trait) }
