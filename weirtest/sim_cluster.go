package weirtest

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/trace"
)

// A simCluster takes a scenario through the Kafka runtime, on a log in memory.
type simCluster struct {
	*simRun
	brokers memlog.Log
	// sources and sinks hold topics, by name.
	sources, sinks map[string]string
	workers        []*simWorker
	// hired counts the workers that have had a new disk.
	hired int
	// timeouts are what the brokers will do, sooner or later, about workers that have crashed.
	timeouts []func()
	// history holds, for each share, a log of each time that its tasks were opened.
	history [][]*trace.Log
	// recording is the one that was last written.
	recording *trace.Log
	// idleMoves counts those in a row that found nothing to do.
	idleMoves int
	// isEnding says that a commit is about to complete a share.
	isEnding bool
	err      error
}

const simID = "simulated"

var simNames = cluster.NamesOf(simID)

// isOnCluster says that the run is on the Kafka runtime.
func (c scenario) isOnCluster() bool { return c.Seed%5 == 0 && c.Seed != 0 }

func (run *simRun) onCluster() (err error) {
	c := &simCluster{simRun: run, sources: map[string]string{}, sinks: map[string]string{}, history: make([][]*trace.Log, run.tasks)}
	run.cluster = c
	run.chance.drawClusterRates()
	c.brokers.Stall = func() bool {
		stalls := run.chance.happens(run.chance.stall)
		if stalls {
			c.idleMoves = 0
		}
		return stalls
	}
	defer func() { err = cmp.Or(err, c.collect()) }()
	if err := c.makeTopics(); err != nil {
		return err
	}
	for range 1 + run.chance.schedule.IntN(3) {
		c.hire()
	}
	for c.err == nil && !c.isComplete() {
		if run.rounds > run.mostRounds() {
			return run.neverEnds()
		}
		c.move()
	}
	return c.err
}

func (c *simCluster) makeTopics() (err error) {
	ctx, names := c.runner.ctx, c.given.pipeline.Names()
	create := func(topic string, partitions int) string {
		err = errors.Join(err, c.brokers.Create(ctx, broker.NewTopic{Name: topic, Partitions: partitions, MaxRecordBytes: math.MaxInt}))
		return topic
	}
	for _, name := range names.Sources {
		c.sources[name] = create("from-"+name, len(c.runner.sources[name].logs))
	}
	for _, name := range names.Sinks {
		c.sinks[name] = create("to-"+name, 1)
	}
	for _, r := range c.scenario.Records {
		record := connect.Record{Key: r.Key, Value: r.Value, Time: r.Time, Headers: r.Headers, Tombstone: r.Tombstone, Partition: r.Partition}
		err = errors.Join(err, c.brokers.Append(ctx, &broker.Record{Topic: c.sources[r.Source], Record: record}))
	}
	return err
}

func (c *simCluster) isComplete() bool {
	if !c.isEnding {
		return false
	}
	offsets, _ := c.brokers.Committed(c.runner.ctx, simID) // the memory cannot fail
	for share := range c.tasks {
		if offsets[broker.Partition{Topic: simNames.Shuffle, Index: share}].Note != cluster.NoteComplete {
			return false
		}
	}
	return true
}

// move lets one worker do something. If none can, time passes.
func (c *simCluster) move() {
	c.rounds++
	awake := slices.DeleteFunc(slices.Clone(c.workers), func(w *simWorker) bool { return w.isMoving })
	isQuiet := c.idleMoves > 3*len(awake)
	if len(c.timeouts) > 0 && (isQuiet || c.chance.happens(0.1)) {
		c.timeouts[0]()
		c.timeouts, c.idleMoves = c.timeouts[1:], 0
		return
	}
	switch {
	case len(awake) == 0 || isQuiet && len(awake) < len(c.workers):
		return // the paused worker is the one to go on
	case isQuiet:
		c.passTime()
		return
	}
	w := awake[c.idleMoves%len(awake)]
	if c.idleMoves == 0 {
		w = awake[c.chance.schedule.IntN(len(awake))]
		c.upset(w)
	}
	if c.idleMoves++; w.move() {
		c.idleMoves = 0
	}
}

// upset strikes the faults that come between a worker's rounds.
func (c *simCluster) upset(w *simWorker) {
	switch {
	case w.Worker == nil:
	case c.strikes(crashBetweenRounds):
		w.crash()
	case c.strikes(workerPauses):
		w.isMoving = true
		w.pause()
		w.isMoving = false
	case len(c.workers) < 4 && c.strikes(workerJoins):
		c.hire()
	case c.strikes(compaction):
		c.brokers.Compact(simNames.State, false)
	case c.strikes(shareLost):
		if leases, _ := w.member.Leases(); len(leases) > 0 {
			w.member.Release(leases[c.chance.faults.IntN(len(leases))])
		}
	}
}

func (c *simCluster) passTime() {
	var wakes []time.Time
	for _, w := range c.workers {
		if w.Worker != nil && w.Local().IsWaiting() {
			wakes = append(wakes, w.Local().NextWake())
		}
	}
	if c.idleMoves = 0; len(wakes) == 0 {
		c.err = errNothingLeft
		return
	}
	c.runner.now = slices.MinFunc(wakes, time.Time.Compare)
}

// collect stops the workers, and gives the run what an embedded one would have: its log, its state
// and its sinks' records.
func (c *simCluster) collect() (err error) {
	c.isDown, c.brokers.Stall = true, nil
	for _, w := range c.workers {
		for w.doAny() {
		}
		w.crash()
	}
	for _, timeOut := range c.timeouts {
		timeOut()
	}
	for _, log := range slices.Concat(c.history...) {
		c.log.Append(log)
	}
	for share := range c.tasks {
		c.each(broker.Partition{Topic: simNames.State, Index: share}, func(r *connect.Record) {
			var change store.Changes
			if table, key := store.PrefixOf(r.Key), r.Key[store.PrefixBytes:]; r.Tombstone {
				change.Delete(table, key)
			} else {
				change.Put(table, key, r.Value)
			}
			err = errors.Join(err, c.memory.Commit([]*store.Changes{&change}))
		})
	}
	for name, topic := range c.sinks {
		if s := c.testSink(name); s != nil {
			writer, _ := s.Open(c.runner.ctx, nil)
			c.each(broker.Partition{Topic: topic}, func(r *connect.Record) { err = errors.Join(err, writer.Publish(c.runner.ctx, [][]byte{r.Value})) })
		}
	}
	return err
}

func (c *simCluster) each(of broker.Partition, visit func(*connect.Record)) {
	cursor := c.brokers.Read(of, 0, func() {})
	defer cursor.Close()
	_ = cursor.Read(math.MaxInt64, func(_ int64, r *connect.Record) bool { // it fails only if no worker got as far as the topic
		visit(r)
		return true
	})
}

func (c *simCluster) testSink(name string) *sink {
	if name == deadletter.Sink {
		return c.runner.letters
	}
	return c.runner.sinks[name]
}

// A topicTap is a test's sink, whose indexes go through a topic.
type topicTap struct {
	*sink
	topic connect.Sink
}

func (t topicTap) Tap(payload []byte, from *task.Task, by *task.Node, r *connect.Record, meta *task.Meta, decoded any) []byte {
	payload, _ = t.topic.Frame(payload, &connect.Record{Value: t.sink.Tap(nil, from, by, r, meta, decoded)}) // the topic has no limits
	return payload
}

func (c *simCluster) hire() {
	w := &simWorker{cluster: c, backlog: backlog{run: c.simRun}}
	w.replaceDisk()
	c.workers = append(c.workers, w)
}

func (c *simCluster) engines() (all []*local.Engine) {
	for _, w := range c.workers {
		if w.Worker != nil {
			all = append(all, w.Local())
		}
	}
	return all
}
