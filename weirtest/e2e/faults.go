package e2e

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/testkit"
)

// A Fault is something that [Faults] does to a worker.
type Fault string

// The kinds of fault. Windows has only Kill and LoseDisk.
const (
	// Kill is SIGKILL and a new start on the same disk, and LoseDisk the same on an empty one.
	Kill     Fault = "kill"
	LoseDisk Fault = "lose disk"
	// Pause freezes a worker until its session has run out. It then wakes to find its tasks gone.
	Pause Fault = "pause"
	// Restart is SIGTERM and a new start on the same disk.
	Restart Fault = "restart"
)

// Faults lists, in order, the faults that have struck while work was in flight.
func (c *Cluster) Faults() []Fault { return slices.Clone(c.schedule.struck) }

const (
	// faultTimeout is the default of the session and transaction timeouts in a test with faults.
	faultTimeout = 2 * time.Second
	// commitsPerEvent is how many epochs the input is cut into, for each fault and action.
	commitsPerEvent = 20
	// unknownInput stands for the number of records in a test that sends them only later.
	unknownInput = 1000
)

// A schedule ties faults and actions to a pipeline's progress.
type schedule struct {
	cluster *Cluster
	// epochRecords bounds an epoch. It is 0 if there is nothing to schedule.
	epochRecords int

	faults, tried int
	kinds         []Fault
	struck        []Fault
	// lastStruckAt is the progress at the last fault. The next waits for it to move.
	lastStruckAt [2]int64
	// holders says which processes had tasks when the group was last at rest. They work on through a
	// rebalance, so a fault that waited for its end could come after the work's.
	holders map[*process]bool
	// lastHit says when each worker was struck, and wakeAt when one that is paused is to go on.
	lastHit, wakeAt map[*Worker]time.Time

	actions []testkit.Action
	// isActing keeps an action that waits from setting off more.
	isActing bool

	// isPending and looked let the in-process broker keep commits in step with the test's looks.
	isPending atomic.Bool
	looked    chan struct{}
}

func newSchedule(c *Cluster) *schedule {
	given := c.settings.Cluster
	s := &schedule{
		cluster: c, holders: map[*process]bool{}, lastHit: map[*Worker]time.Time{}, wakeAt: map[*Worker]time.Time{}, looked: make(chan struct{}),
	}
	s.actions = slices.SortedStableFunc(slices.Values(given.Actions), func(a, b testkit.Action) int { return cmp.Compare(a.At, b.At) })
	if given.Faults != nil {
		s.faults = *given.Faults
	}
	for _, kind := range given.Kinds {
		s.kinds = append(s.kinds, Fault(kind))
	}
	if s.kinds == nil {
		s.kinds = possibleFaults
	}
	if events := s.faults + len(s.actions); events > 0 {
		s.epochRecords = max(1, cmp.Or(c.topics.sent, unknownInput)/((events+1)*commitsPerEvent))
		s.isPending.Store(true)
		if broker := c.topics.kafka.Fake; broker != nil {
			s.pace(broker)
		}
	}
	return s
}

// pace holds each commit until the test has looked at the progress once more. A broker in memory is
// otherwise so fast that all the work could pass between two looks. It also makes it likely that a fault
// finds its worker with a transaction open.
func (s *schedule) pace(broker *kfake.Cluster) {
	const longestHold = 200 * time.Millisecond // for when the test is busy with something else
	broker.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		if broker.KeepControl(); s.isPending.Load() {
			broker.SleepControl(func() {
				select {
				case <-s.looked:
				case <-time.After(longestHold):
				}
			})
		}
		return nil, nil, false
	})
}

func (s *schedule) pollInterval() time.Duration {
	if s.isPending.Load() && s.cluster.topics.kafka.Fake != nil {
		return 2 * time.Millisecond
	}
	return 15 * time.Millisecond
}

// advance does what is due at this progress, and reports whether anything was.
func (s *schedule) advance(p *progress) (hasActed bool) {
	s.cluster.t.Helper()
	for w, at := range s.wakeAt {
		if time.Now().After(at) || p.isComplete() {
			delete(s.wakeAt, w)
			w.Resume()
		}
	}
	hasActed = !s.isActing && p.isInFlight() && (s.act(p) || s.strike(p))
	s.isPending.Store(s.tried < s.faults || len(s.actions) > 0)
	select {
	case s.looked <- struct{}{}:
	default:
	}
	return hasActed
}

func (s *schedule) act(p *progress) bool {
	if len(s.actions) == 0 || p.part() < s.actions[0].At {
		return false
	}
	action := s.actions[0]
	s.actions, s.isActing = s.actions[1:], true
	defer func() { s.isActing = false }()
	s.cluster.files.note("the action at %v: %v", action.At, p)
	action.Do(s.cluster)
	return true
}

func (s *schedule) strike(p *progress) bool {
	c := s.cluster
	c.t.Helper()
	at := [2]int64{p.sources.done, p.shuffle.done}
	if s.tried == s.faults {
		return false
	}
	w := s.victim()
	if w == nil || p.part() < float64(s.tried+1)/float64(s.faults+1) || at == s.lastStruckAt {
		return false
	}
	kind := s.kinds[s.tried%len(s.kinds)]
	s.tried, s.lastHit[w], s.holders[w.process] = s.tried+1, time.Now(), false
	switch kind {
	case Kill, LoseDisk:
		w.Kill()
	case Pause:
		w.Pause()
		s.wakeAt[w] = time.Now().Add(s.sessionTimeout() * 3 / 2)
	case Restart:
		w.checkExit()
		w.process.terminate()
	}
	// Only a look after the signal proves that the work was not over before it.
	p = c.observe()
	if s.lastStruckAt = [2]int64{p.sources.done, p.shuffle.done}; p.isInFlight() {
		s.struck = append(s.struck, kind)
	}
	c.files.note("the fault %q has struck %s: %v", kind, w.name, p)
	switch kind {
	case Pause:
		return true
	case LoseDisk:
		w.Wipe()
	case Restart:
		w.awaitStop(time.Now().Add(c.settings.Timeout))
	}
	w.Start()
	return true
}

// victim returns the worker with tasks that has been left alone the longest, or nil if none has any.
func (s *schedule) victim() (chosen *Worker) {
	for w, shares := range s.cluster.holdings() {
		s.holders[w.process] = shares > 0
	}
	for _, w := range s.cluster.awake() {
		if s.holders[w.process] && (chosen == nil || s.lastHit[w].Before(s.lastHit[chosen])) {
			chosen = w
		}
	}
	return chosen
}

func (s *schedule) sessionTimeout() time.Duration {
	c := s.cluster
	if slices.ContainsFunc(c.settings.Overrides, func(override [2]string) bool { return override[0] == "kafka.session_timeout" }) {
		return c.topics.pipeline.Spec.Kafka.SessionTimeout
	}
	return faultTimeout
}

func (s *schedule) checkThatItStruck() {
	t := s.cluster.t
	t.Helper()
	const remedy = "give the pipeline more input, and wait for it"
	switch {
	case s.faults > 0 && len(s.struck) == 0:
		t.Errorf("no fault of e2e.Faults struck while work was in flight, so the test proves nothing of faults: %s", remedy)
	case s.faults > 0:
		t.Logf("%d of %d faults struck while work was in flight: %q", len(s.struck), s.faults, s.struck)
	}
	if len(s.actions) > 0 {
		t.Errorf("the function of e2e.When(%v) was never called, as no work was seen in flight from there on: %s", s.actions[0].At, remedy)
	}
}
