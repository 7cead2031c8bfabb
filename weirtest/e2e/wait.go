package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirstream/weir/internal/cluster"
)

// A State is how far a pipeline has come. Each includes those before it.
type State int

// The states that a test can wait for.
const (
	// Running says that every task has committed, and that the running workers have shared the tasks out.
	Running State = iota
	// CaughtUp says that all that was sent has passed through every step and is committed, and that no
	// call is in flight. The clock may still bring output on.
	CaughtUp
	// Complete says that every source and step has ended, and that the workers have exited.
	Complete
)

// Wait returns once the pipeline is in a state, and fails the test if that takes longer than [weirtest.Timeout].
func (c *Cluster) Wait(state State) {
	c.t.Helper()
	if state == Complete && !c.canComplete() {
		c.t.Fatalf("a pipeline that follows its sources is never complete: call End")
	}
	c.waitUntil(func(p *progress) string {
		switch {
		case p.shares == 0 || p.started < p.shares:
			return "not every task has started"
		case state == Running && !p.isComplete():
			return c.unevenness(p.shares)
		case state == Running:
			return ""
		case p.isInFlight():
			return "the pipeline has not caught up"
		case state == Complete && !p.isComplete():
			return "the pipeline is not complete"
		case state == Complete && len(c.awake()) > 0:
			return "the pipeline is complete, but " + c.awake()[0].name + " has not exited"
		}
		return ""
	})
}

// waitUntil waits until nothing is lacking. Meanwhile it watches the workers and strikes them.
func (c *Cluster) waitUntil(lacking func(*progress) string) {
	c.t.Helper()
	for deadline := time.Now().Add(c.settings.Timeout); ; {
		// Before the look at the offsets, which then hold all that these workers did.
		isDeserted := !slices.ContainsFunc(c.workers, (*Worker).isRunning)
		p := c.observe()
		lack := "a worker has just been struck"
		if !c.schedule.advance(p) {
			lack = lacking(p)
		}
		for _, w := range c.workers {
			w.checkExit()
		}
		switch {
		case lack == "":
			return
		case isDeserted:
			c.t.Fatalf("%s, and no worker is running: %v", lack, p)
		case time.Now().After(deadline):
			c.t.Fatalf("%s after %v, which weirtest.Timeout sets: %v", lack, c.settings.Timeout, p)
		}
		time.Sleep(c.schedule.pollInterval())
	}
}

// waitForEmptyGroup waits out the sessions of workers that were killed, or are static members.
func (c *Cluster) waitForEmptyGroup() {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), c.settings.Timeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(c.schedule.pollInterval()) {
		groups, err := c.topics.kafka.Admin.DescribeGroups(ctx, c.ID())
		if group := groups[c.ID()]; err == nil && len(group.Members) == 0 && !kerr.IsRetriable(group.Err) {
			return
		}
	}
	c.t.Fatalf("the workers are still in their group after %v, which weirtest.Timeout sets", c.settings.Timeout)
}

// awake returns the workers that are running and not paused.
func (c *Cluster) awake() []*Worker {
	return slices.DeleteFunc(c.Workers(), func(w *Worker) bool { return !w.isRunning() || w.isPaused })
}

// progress is what the group's offsets say of a pipeline.
type progress struct {
	sources, shuffle position
	// Of the shares into which the tasks are split, so many have committed, have calls left, and have ended.
	shares, started, busy, complete int
}

// A position is how many of some topics' offsets have been processed.
type position struct{ done, of int64 }

func (p position) part() float64 {
	if p.of == 0 {
		return 1
	}
	return float64(p.done) / float64(p.of)
}

func (p *progress) isComplete() bool { return p.shares > 0 && p.complete == p.shares }

func (p *progress) isInFlight() bool {
	return !p.isComplete() && (p.sources.done < p.sources.of || p.shuffle.done < p.shuffle.of || p.busy > 0)
}

// part is how much of the work is done. What has been read is half done until it has left the shuffle.
func (p *progress) part() float64 {
	if p.sources.of == 0 {
		return 0
	}
	return p.sources.part() * (1 + p.shuffle.part()) / 2
}

func (p *progress) String() string {
	return fmt.Sprintf("the sources are at offset %d of %d and the shuffles at %d of %d; of %d shares of the tasks, %d have started, %d are busy and %d complete",
		p.sources.done, p.sources.of, p.shuffle.done, p.shuffle.of, p.shares, p.started, p.busy, p.complete)
}

// observe reads the offsets before the ends, so that whatever a commit has written lies before those.
func (c *Cluster) observe() *progress {
	c.t.Helper()
	kafka, names, p := c.topics.kafka, c.topics.names, new(progress)
	committed := kafka.Committed(names.Group)
	add := func(to *position, topic string) (partitions int) {
		ends := kafka.Ends(topic)
		for partition, end := range ends {
			to.done += min(max(committed[topic][int32(partition)].At, 0), end)
			to.of += end
		}
		return len(ends)
	}
	for _, source := range c.topics.pipeline.Names().Sources {
		add(&p.sources, c.topics.ofSource(source))
	}
	for _, offset := range committed[names.Shuffle] {
		p.started++
		switch offset.Metadata {
		case cluster.NoteBusy:
			p.busy++
		case cluster.NoteComplete:
			p.complete++
		}
	}
	if p.started > 0 { // until then the topic may not exist
		p.shares = add(&p.shuffle, names.Shuffle)
	}
	return p
}

// holdings returns how many shares the group has given to each awake worker that is in it.
// It is empty during a rebalance.
func (c *Cluster) holdings() map[*Worker]int {
	ctx, cancel := context.WithTimeout(context.Background(), c.settings.Timeout)
	defer cancel()
	groups, _ := c.topics.kafka.Admin.DescribeGroups(ctx, c.ID()) // a later look will do
	held := map[*Worker]int{}
	if groups[c.ID()].State != "Stable" {
		return held
	}
	for _, member := range groups[c.ID()].Members {
		for _, w := range c.awake() {
			assigned, ok := member.Assigned.AsConsumer()
			if ok && strings.HasSuffix(member.ClientID, "-"+strconv.Itoa(w.process.command.Process.Pid)) {
				held[w] = 0
				for _, topic := range assigned.Topics {
					held[w] += len(topic.Partitions)
				}
			}
		}
	}
	return held
}

// unevenness says why the awake workers have not yet shared all the tasks out, or returns "".
func (c *Cluster) unevenness(shares int) string {
	held, total := c.holdings(), 0
	awake := c.awake()
	for _, w := range awake {
		n, isMember := held[w]
		if total += n; !isMember || n == 0 && len(awake) <= shares {
			return w.name + " has been given no tasks"
		}
	}
	if total < shares {
		return "some tasks have no running worker"
	}
	return ""
}
