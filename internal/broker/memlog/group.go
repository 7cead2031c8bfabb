package memlog

import (
	"context"
	"slices"

	"github.com/weirstream/weir/internal/broker"
)

type group struct {
	members []*Member
	// holders has an element for each partition, whose member is nil if nobody holds it.
	holders []holder
	offsets map[broker.Partition]broker.Offset
}

type holder struct {
	broker.Lease
	member *Member
}

// A Member is a [broker.Member] that its log's owner can harm.
type Member struct {
	// OnCommit, unless nil, is called in each phase of a commit, and may use the log. Its error is
	// the commit's, and leaves the transaction as it is.
	OnCommit func(Phase, *broker.Transaction) error

	broker.Membership
	log      *Log
	group    *group
	isClosed bool
}

// Join implements [broker.Client]. The member is a [*Member].
func (l *Log) Join(_ context.Context, membership broker.Membership) (broker.Member, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.partition(broker.Partition{Topic: membership.Topic}); err != nil {
		return nil, err
	}
	if l.groups[membership.Group] == nil {
		l.groups[membership.Group] = &group{holders: make([]holder, l.topics[membership.Topic].Partitions), offsets: map[broker.Partition]broker.Offset{}}
	}
	m := &Member{Membership: membership, log: l, group: l.groups[membership.Group]}
	l.end(l.open[membership.TransactionID], isAborted)
	m.enter()
	return m, nil
}

// Members implements [broker.Client].
func (l *Log) Members(_ context.Context, group string) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if g := l.groups[group]; g != nil {
		return len(g.members), nil
	}
	return 0, nil
}

func (m *Member) enter() {
	if !m.isClosed && !slices.Contains(m.group.members, m) {
		m.group.members = append(m.group.members, m)
		m.rebalance()
	}
}

func (m *Member) rebalance() {
	g := m.group
	if len(g.members) == 0 {
		return
	}
	peers := make([]broker.Peer, len(g.members))
	for i, member := range g.members {
		peers[i].Note = member.Note()
		for _, lease := range member.leases() {
			peers[i].Holds = append(peers[i].Holds, lease.Partition)
		}
	}
	for partition, peer := range g.members[0].Balance(peers, len(g.holders)) {
		switch h := &g.holders[partition]; {
		case h.member == nil:
			m.log.serial++
			*h = holder{broker.Lease{Partition: partition, ID: m.log.serial}, g.members[peer]}
			h.member.Changed()
		case h.member != g.members[peer] && !h.IsRevoked:
			h.IsRevoked = true
			h.member.Changed()
		}
	}
}

func (m *Member) leases() (leases []broker.Lease) {
	for _, h := range m.group.holders {
		if h.member == m {
			leases = append(leases, h.Lease)
		}
	}
	return leases
}

// Leases implements [broker.Member]. A member that was evicted joins again.
func (m *Member) Leases() ([]broker.Lease, error) {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	m.enter()
	return m.leases(), nil
}

func (m *Member) holds(lease broker.Lease) bool {
	h := m.group.holders[lease.Partition]
	return h.member == m && h.ID == lease.ID
}

// Release implements [broker.Member]. Called behind its holder's back, it is the loss of one partition.
func (m *Member) Release(lease broker.Lease) {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	if m.holds(lease) {
		m.group.holders[lease.Partition] = holder{}
		m.rebalance()
	}
}

// Evict does what the end of the member's session would.
func (m *Member) Evict() {
	m.log.mu.Lock()
	defer m.log.mu.Unlock()
	for _, lease := range m.leases() {
		m.group.holders[lease.Partition] = holder{}
	}
	m.group.members = slices.DeleteFunc(m.group.members, func(other *Member) bool { return other == m })
	m.Changed()
	m.rebalance()
}

// Close implements [broker.Member].
func (m *Member) Close() {
	m.log.mu.Lock()
	m.isClosed = true
	m.log.mu.Unlock()
	m.Evict()
}

// Settled implements [broker.Client], but does not wait, since a simulation has one goroutine.
// The log's high watermarks are never stale, so a reader waits for the transaction all the same.
func (l *Log) Settled(ctx context.Context, group string, in broker.Partition) (broker.Offset, error) {
	offsets, err := l.Committed(ctx, group)
	return offsets[in], err
}
