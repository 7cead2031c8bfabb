package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirstream/weir/internal/broker"
)

const (
	// Open cursors share prefetchBytes, each within these bounds. One is fetched for while it has less
	// than its share queued, so it holds at most twice that, or a share and one large batch.
	prefetchBytes      = 16 << 20
	leastPrefetchBytes = 256 << 10
	mostPrefetchBytes  = 1 << 20

	// longPoll is the longest that a cursor which has just caught up waits to be included in a poll.
	// The poll is short while that is likely.
	longPoll  = 100 * time.Millisecond
	shortPoll = 20 * time.Millisecond
)

// A fetcher fills the queues of a client's cursors, over two lanes to each broker. Cursors at the
// tail of their logs share a long poll. New cursors and those with a backlog share requests that are
// answered at once, so they never wait for a quiet partition.
//
// An open cursor is in exactly one place: having its leader found, in a lane, parked or failed.
type fetcher struct {
	client                *client
	tailConn, backlogConn *link
	goroutines            sync.WaitGroup

	mu   sync.Mutex
	open map[broker.Partition]*cursor
	// lanes holds the cursors that wait for a lane's next request. A lane is here while it runs.
	lanes     map[lane][]*cursor
	responses uint64
	isClosed  bool
}

type lane struct {
	node   int32
	isTail bool
}

func newFetcher(c *client) (*fetcher, error) {
	tailConn, err := c.open()
	if err != nil {
		return nil, err
	}
	backlogConn, err := c.open()
	if err != nil {
		tailConn.Close()
		return nil, err
	}
	return &fetcher{client: c, tailConn: tailConn, backlogConn: backlogConn, open: map[broker.Partition]*cursor{}, lanes: map[lane][]*cursor{}}, nil
}

func (f *fetcher) close() {
	f.mu.Lock()
	f.isClosed = true
	f.mu.Unlock()
	f.tailConn.Close()
	f.backlogConn.Close()
	f.goroutines.Wait()
}

func (f *fetcher) add(c *cursor) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.isClosed:
		return errClosed
	case f.open[c.partition] != nil:
		return fmt.Errorf("%s is being read already", nameOf(c.partition))
	case c.fetchedTo < 0:
		return fmt.Errorf("reading %s at offset %d: %w", nameOf(c.partition), c.fetchedTo, broker.ErrOutOfRange)
	}
	f.open[c.partition] = c
	f.goroutines.Go(func() { f.route(c, nil) })
	return nil
}

func (f *fetcher) remove(c *cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open[c.partition] == c {
		delete(f.open, c.partition)
	}
	c.queue = nil
}

// take returns a cursor's next batch, or else how far its log is known to hold nothing more.
func (f *fetcher) take(c *cursor) (batch inBatch, fetchedTo int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(c.queue) == 0 {
		if f.isClosed {
			return nil, c.fetchedTo, errClosed
		}
		return nil, c.fetchedTo, c.fetchErr
	}
	batch, c.queue[0] = c.queue[0], nil
	c.queue = c.queue[1:]
	c.queuedBytes -= len(batch)
	if c.isParked {
		c.isAtTail = false // The log has had time to grow.
		f.schedule(c)
	}
	return batch, c.fetchedTo, nil
}

func (f *fetcher) share() int {
	return min(max(prefetchBytes/max(len(f.open), 1), leastPrefetchBytes), mostPrefetchBytes)
}

// schedule passes a cursor on to its next place. The lock is held.
func (f *fetcher) schedule(c *cursor) {
	c.isParked = c.queuedBytes >= f.share()
	if c.isParked || f.isClosed {
		c.patience.finish(false)
		return
	}
	if time.Since(c.routedAt) > usualAge {
		f.goroutines.Go(func() { f.route(c, nil) })
		return
	}
	l := lane{c.leader.node, c.isAtTail}
	waiting, isRunning := f.lanes[l]
	f.lanes[l] = append(waiting, c)
	if !isRunning {
		f.goroutines.Go(func() { f.run(l) })
	}
}

// route finds a cursor's leader, after the failure of a fetch if there was one, and schedules it.
func (f *fetcher) route(c *cursor, err error) {
	if c.topic == nil {
		topic, err := f.client.lastDescribed(c.life, c.partition.Topic)
		if err != nil {
			f.fail(c, err)
			return
		}
		c.topic = &topic
	}
	if err == nil {
		err = f.follow(c, usualAge)
	}
	for isTransient(err) {
		if err = c.patience.wait(c.life, err); err == nil {
			err = f.follow(c, ageAfterFailure)
		}
	}
	if err != nil {
		f.fail(c, err)
		return
	}
	c.routedAt, c.isAtTail = time.Now(), false
	f.mu.Lock()
	defer f.mu.Unlock()
	f.schedule(c)
}

// follow makes one try to point a cursor at its partition's leader.
func (f *fetcher) follow(c *cursor, maxAge time.Duration) error {
	next, err := f.client.leaderOf(c.life, c.partition, c.topic.ID, maxAge)
	if err == nil && next.epoch != c.leader.epoch {
		err = f.client.checkKept(c.life, c.partition, next, c.last)
	}
	if err == nil {
		c.leader = next
	}
	return err
}

func (f *fetcher) fail(c *cursor, err error) {
	c.patience.finish(false)
	f.mu.Lock()
	c.fetchErr = err
	f.mu.Unlock()
	if c.life.Err() == nil {
		c.ready()
	}
}

// run makes a lane's requests until no cursor is left in it.
func (f *fetcher) run(l lane) {
	conn := f.backlogConn
	if l.isTail {
		conn = f.tailConn
	}
	for {
		next := f.nextFetch(l)
		if next == nil {
			return
		}
		f.deliver(next.cursors, next.send(f.client.life, conn, l.node))
	}
}

func (f *fetcher) nextFetch(l lane) *fetch {
	f.mu.Lock()
	defer f.mu.Unlock()
	cursors := slices.DeleteFunc(f.lanes[l], func(c *cursor) bool {
		if c.life.Err() == nil {
			return false
		}
		c.patience.finish(false)
		return true
	})
	if len(cursors) == 0 {
		delete(f.lanes, l)
		return nil
	}
	f.lanes[l] = nil
	// A broker fills a response in order, and lets only its first batch exceed the limits.
	slices.SortStableFunc(cursors, func(a, b *cursor) int { return cmp.Compare(a.servedAt, b.servedAt) })
	next := &fetch{cursors: cursors, bytesEach: f.share()}
	if l.isTail {
		next.wait = longPoll
		if _, hasBacklog := f.lanes[lane{l.node, false}]; hasBacklog {
			next.wait = shortPoll
		}
	}
	return next
}

func (f *fetcher) deliver(cursors []*cursor, results []fetched) {
	var changed []*cursor
	f.mu.Lock()
	f.responses++
	for i, c := range cursors {
		r := &results[i]
		if c.life.Err() != nil {
			c.patience.finish(false)
			continue
		}
		if r.next > c.fetchedTo {
			c.queue = append(c.queue, r.batches...)
			for _, batch := range r.batches {
				c.queuedBytes += len(batch)
			}
			c.fetchedTo, c.servedAt, c.last = r.next, f.responses, cmp.Or(r.last, c.last)
			changed = append(changed, c)
		}
		if r.err != nil {
			f.goroutines.Go(func() { f.route(c, r.err) })
			continue
		}
		c.patience.finish(true)
		c.isAtTail = r.isAtTail
		f.schedule(c)
	}
	f.mu.Unlock()
	for _, c := range changed {
		c.ready()
	}
}
