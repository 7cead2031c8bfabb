package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/internal/broker"
)

// A member holds leases.
//
// A leader never gives out a partition that a member of the last generation claims. So a lease is
// unbroken for as long as its member takes part in every generation, under one member ID, and claims
// it each time. At any doubt about that, all the leases are dropped before the new generation is
// recorded, so that no commit can pair an old lease with it.
type member struct {
	client     *client
	membership broker.Membership
	conn       *link
	producer   *producer
	// life ends at Close, and stopped is closed when the member's goroutine has seen that.
	life    context.Context
	end     context.CancelFunc
	stopped chan struct{}
	nudged  chan struct{}
	// committing is full while the producer is in use.
	committing chan struct{}
	closeOnce  sync.Once

	mu       sync.Mutex
	standing standing
	// leases is in the order of partitions.
	leases []broker.Lease
	// inherited is what a static member was assigned in its predecessor's name: claimed, but not leased.
	inherited []int
	// owesRebalance says that partitions were given up, which only a rebalance passes on.
	owesRebalance bool
	// news is closed and replaced at each change.
	news     chan struct{}
	isClosed bool
	err      error
}

// A standing is what a coordinator knows a member by.
type standing struct {
	memberID   string
	generation int32
}

// noGeneration would make a coordinator skip its check of a commit.
const noGeneration = -1

func (c *client) Join(ctx context.Context, membership broker.Membership) (broker.Member, error) {
	producer, err := c.newProducer(ctx, membership)
	if err != nil {
		return nil, err
	}
	// A dead connection must be noticed while there is time to save the session on another.
	conn, err := c.open(kgo.RequestTimeoutOverhead(min(max(c.settings.SessionTimeout/2, 2*time.Second), time.Minute)))
	if err != nil {
		producer.conn.Close()
		return nil, err
	}
	m := &member{
		client:     c,
		membership: membership,
		conn:       conn,
		producer:   producer,
		stopped:    make(chan struct{}),
		nudged:     make(chan struct{}, 1),
		committing: make(chan struct{}, 1),
		standing:   standing{generation: noGeneration},
		news:       make(chan struct{}),
	}
	m.life, m.end = context.WithCancel(c.life)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.members == nil {
		producer.conn.Close()
		conn.Close()
		return nil, errClosed
	}
	c.members[m] = struct{}{}
	go m.run()
	return m, nil
}

func (c *client) instanceID() *string {
	if c.settings.InstanceID == "" {
		return nil
	}
	return &c.settings.InstanceID
}

func (m *member) Leases() ([]broker.Lease, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.leases), m.err
}

func (m *member) Release(lease broker.Lease) {
	m.update(func() {
		if i := m.indexOf(lease); i >= 0 {
			m.leases, m.owesRebalance = slices.Delete(m.leases, i, i+1), true
		}
	})
	m.nudge()
}

func (m *member) indexOf(lease broker.Lease) int {
	return slices.IndexFunc(m.leases, func(held broker.Lease) bool { return held.ID == lease.ID && held.Partition == lease.Partition })
}

func (m *member) current() standing {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.standing
}

// standingFor returns a standing in which the member holds all these leases.
func (m *member) standingFor(leases []broker.Lease) (standing, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.err != nil {
		return standing{}, m.err
	}
	for _, lease := range leases {
		if m.indexOf(lease) < 0 {
			return standing{}, fmt.Errorf("%w: the lease on partition %d is over", broker.ErrInDoubt, lease.Partition)
		}
	}
	if m.isClosed || m.life.Err() != nil || m.standing.generation == noGeneration {
		return standing{}, fmt.Errorf("%w: the worker is not in its group", broker.ErrInDoubt)
	}
	return m.standing, nil
}

// update makes a change under the lock, and tells whoever needs to know.
func (m *member) update(change func()) {
	m.mu.Lock()
	leases, err := slices.Clone(m.leases), m.err
	change()
	if m.isClosed {
		m.leases = nil
	}
	isChanged := !slices.Equal(leases, m.leases) || err == nil && m.err != nil
	close(m.news)
	m.news = make(chan struct{})
	m.mu.Unlock()
	if isChanged && m.membership.Changed != nil {
		m.membership.Changed()
	}
}

func (m *member) nextNews() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.news
}

// nudge brings the next heartbeat forward.
func (m *member) nudge() {
	select {
	case m.nudged <- struct{}{}:
	default:
	}
}

// claim returns what to join the next generation with.
func (m *member) claim() (standing, []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owesRebalance = false
	claimed := slices.Clone(m.inherited)
	for _, lease := range m.leases {
		claimed = append(claimed, lease.Partition)
	}
	slices.Sort(claimed)
	return m.standing, claimed
}

// enter records a generation that the member has joined.
func (m *member) enter(next standing) {
	m.update(func() {
		last := m.standing
		if next.memberID != last.memberID || next.generation != last.generation && next.generation != last.generation+1 {
			m.leases, m.inherited = nil, nil
		}
		m.standing = next
	})
}

// fallOut records that the member is in no generation.
func (m *member) fallOut(memberID string) {
	m.update(func() { m.standing, m.leases, m.inherited = standing{memberID, noGeneration}, nil, nil })
}

// accept turns an assignment into leases.
func (m *member) accept(assigned, claimed []int) {
	m.update(func() {
		m.inherited = nil
		held := map[int]bool{}
		for i, lease := range m.leases {
			held[lease.Partition] = true
			m.leases[i].IsRevoked = !slices.Contains(assigned, lease.Partition)
		}
		for _, partition := range assigned {
			if !held[partition] {
				held[partition] = true
				m.leases = append(m.leases, broker.Lease{Partition: partition, ID: m.client.lastLeaseID.Add(1)})
			}
		}
		slices.SortFunc(m.leases, func(a, b broker.Lease) int { return a.Partition - b.Partition })
		// The leader may be keeping a partition back for a claim that has no lease behind it.
		m.owesRebalance = m.owesRebalance || slices.ContainsFunc(claimed, func(partition int) bool { return !held[partition] })
	})
}

// mayRebalance says whether to join the next generation now.
func (m *member) mayRebalance(isAsked bool) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return (isAsked || m.owesRebalance) && !slices.ContainsFunc(m.leases, func(lease broker.Lease) bool { return lease.IsRevoked })
}

func (m *member) Close() {
	m.closeOnce.Do(func() {
		m.update(func() { m.isClosed = true })
		m.end()
		parting, cancel := context.WithTimeout(context.Background(), partingTimeout)
		defer cancel()
		<-m.stopped
		m.leave(parting)
		select {
		case m.committing <- struct{}{}:
			<-m.committing
		case <-parting.Done():
		}
		m.conn.Close()
		m.producer.conn.Close()

		m.client.mu.Lock()
		defer m.client.mu.Unlock()
		delete(m.client.members, m)
	})
}
