package local

import (
	"errors"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// rounds is the work in flight between rounds, and the memory that they reuse.
type rounds struct {
	count uint64
	pace  pace
	// undecoded holds what the last round read, in order.
	undecoded []*chunk

	reads          []read
	ready          []*worker
	chosen, polled []*partition
}

var errGoexit = task.Fatal(errors.New("a function ended its goroutine, as runtime.Goexit and t.Fatal do"))

// round runs everything that has work once, and reports whether anything had. A round that drains
// starts nothing new: it neither reads nor fires timers.
func (e *Engine) round(drain bool) (worked bool, err error) {
	r := &e.rounds
	r.count++
	r.reads, r.ready = r.reads[:0], r.ready[:0]
	e.tendCalls()
	limit := e.epochLimit()
	// On a real clock some timer may always be due, so only a backlog counts.
	overdueAt := instant.None
	if e.isSettling {
		overdueAt = e.taskNow
	}
	// Reading waits for timers, or their backlog could grow without end.
	mayRead := !drain && !slices.ContainsFunc(e.workers, func(w *worker) bool { return w.Wake <= overdueAt || w.IsFull })
	if mayRead && e.Cluster != nil {
		// Sources wait for shuffled records in turn, so that a slow stage holds back those before it.
		isBehind, err := e.readParcels(limit.records - e.epoch.records)
		if mayRead = !isBehind; err != nil {
			return false, err
		}
	}
	if e.mayReroute {
		e.reroute()
	}
	// Later stages go first, as their jobs are the longest.
	for _, w := range slices.Backward(e.workers) {
		w.turn = task.Turn{Now: e.taskNow, Flush: drain, Careful: e.retry.limit.records == 1}
		if !drain {
			w.turn.Timers = min(limit.timers-w.timers, chunksPerTask*r.pace.records)
		}
		if !w.Ready(w.turn) {
			continue
		}
		if e.Choices != nil && !drain && e.mayReorder(w.Stage) && e.Choices.Delay() {
			worked = true
		} else {
			r.ready = append(r.ready, w)
		}
	}
	if e.Choices != nil {
		e.shuffleReady()
	}
	if mayRead {
		e.planReads(limit.records - e.epoch.records)
	}
	decoding := r.undecoded
	jobs := len(r.reads) + len(r.ready) + len(decoding)
	if jobs == 0 {
		return worked, nil
	}
	defer e.limitRound()()
	e.Scheduler.All(jobs, func(i int) {
		if i < len(r.reads) {
			e.read(&r.reads[i])
		} else if i -= len(r.reads); i < len(r.ready) {
			r.ready[i].run()
		} else {
			c := decoding[i-len(r.ready)]
			c.err = errGoexit
			c.err = c.partition.input.Decode(&e.env, &c.Chunk, e.taskNow)
		}
	})
	return true, e.collect(decoding)
}

func (w *worker) run() {
	w.err, w.hasRun = errGoexit, true
	if w.err = w.Run(w.turn); w.err == nil {
		w.timers += w.turn.Timers - w.Turn.Timers
		w.err = w.Guard(w.measure)
	}
}

func (w *worker) measure() {
	before := w.dirtyBytes
	w.bytes, w.dirtyBytes = w.Space.Bytes()
	w.grewBy, w.spareBytes = w.dirtyBytes-before, w.Space.Spare()
}

// collect moves a round's results along. Tasks are taken in order, which keeps the order of a
// partition whose chunks were spread over them.
func (e *Engine) collect(decoded []*chunk) error {
	r := &e.rounds
	messages, grewBy := 0, int64(0)
	for _, w := range slices.Backward(r.ready) {
		if w.err != nil {
			return w.err
		}
		grewBy += w.grewBy
		w.Sent(func(m task.Message) {
			messages++
			e.send(w.share, m)
		})
		w.Written(func(o task.Output) {
			w.share.outbox.Add(o.Sink, o.Payload)
			w.share.counts.Written.add(o.Sink, o.Records)
		})
		for _, call := range w.Requested() {
			e.request(w, call)
		}
		if w.turn.Timers != w.Turn.Timers {
			e.epoch.hasWork, r.pace.filled = true, r.pace.filled || w.Turn.Timers == 0
		}
	}
	if err := e.deliver(decoded); err != nil {
		return err
	}
	r.undecoded = decoded[:0]
	for i := range r.reads {
		if r.reads[i].err != nil {
			return r.reads[i].err
		}
		if r.reads[i].foundGone {
			r.reads[i].partition.input.isStale = true
		}
		for _, c := range r.reads[i].got {
			e.epoch.records += c.len()
			r.pace.filled = r.pace.filled || c.len() == r.pace.records
			r.undecoded = append(r.undecoded, c)
		}
	}
	for _, s := range e.shares {
		e.sendProgress(s)
	}

	const heavyMessages = 64 // for each pair of tasks: a round that reads in full sends about 4
	tasks, started := e.Pipeline.Stages[0].Tasks, e.now
	e.readClock()
	isHeavy := messages > heavyMessages*tasks*max(len(e.workers)/4, 1) ||
		!e.isSettling && grewBy > max(int64(e.Pipeline.Spec.Runtime.StateBudget)/8, 16<<20)
	r.pace.observe(time.Duration(e.now-started), e.roundTime(), isHeavy, len(e.Pipeline.Stages)+2)
	return nil
}

// deliver marks decoded chunks in order, and gives each task a run of them.
func (e *Engine) deliver(decoded []*chunk) error {
	for i, c := range decoded {
		in := c.partition.input
		if c.err != nil {
			return c.err
		}
		if c.spent != nil {
			batches.Put(c.spent)
		}
		if err := in.mark(c, e.taskNow); err != nil {
			return err
		}
		if c.len() == 0 {
			continue
		}
		in.share.counts.Read.add(in.Name, int64(c.len()))
		tasks := e.tasksOf(in.share, in.Edge.To)
		to := i * len(tasks) / len(decoded)
		if in.PinnedByKey {
			to = c.partition.origin().Route().Task(len(tasks))
		} else if in.Pinned {
			to = task.PartitionRoute(c.Partition).Task(len(tasks))
		}
		tasks[to].Deliver(task.Message{Edge: in.Edge, Data: &c.Chunk})
	}
	return nil
}
