package brokertest

import (
	"context"
	"crypto/rand"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

// patience is long because only a test that is failing waits it out.
const patience = time.Minute

// A Rig uses a client on behalf of a test, which it fails on any error. An implementation's own
// tests may use it too.
type Rig struct {
	*testing.T
	Client broker.Client
	// Ctx ends when the test has taken too long.
	Ctx context.Context

	connect func(*testing.T) broker.Client
}

// NewRig connects a client, which is closed when the test ends.
func NewRig(t *testing.T, connect func(*testing.T) broker.Client) *Rig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	t.Cleanup(cancel)
	client := connect(t)
	t.Cleanup(client.Close)
	return &Rig{T: t, Client: client, Ctx: ctx, connect: connect}
}

// Another returns a rig with a client of its own.
func (r *Rig) Another() *Rig { return NewRig(r.T, r.connect) }

// Must fails the test if there is an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Await polls until a condition holds.
func (r *Rig) Await(what string, holds func() bool) {
	r.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.Fatalf("gave up waiting for %s", what)
		}
	}
}

func newName() string { return "brokertest-" + rand.Text() }

// Topic makes a topic that takes records of a mebibyte, and returns its name.
func (r *Rig) Topic(partitions int) string {
	r.Helper()
	name := newName()
	r.Must(r.Client.Create(r.Ctx, broker.NewTopic{Name: name, Partitions: partitions, MaxRecordBytes: 1 << 20}))
	_, err := r.Client.Describe(r.Ctx, name)
	r.Must(err)
	return name
}

// Records returns records that are only values.
func Records(to broker.Partition, values ...string) (records []*broker.Record) {
	for _, value := range values {
		records = append(records, &broker.Record{Topic: to.Topic, Record: connect.Record{Partition: to.Index, Value: []byte(value)}})
	}
	return records
}

// Append writes values outside any transaction.
func (r *Rig) Append(to broker.Partition, values ...string) {
	r.Helper()
	for _, record := range Records(to, values...) {
		r.Must(r.Client.Append(r.Ctx, record))
	}
}

// Offset returns what [broker.Client.Offsets] gives for one partition.
func (r *Rig) Offset(of broker.Partition, at int64) int64 {
	r.Helper()
	offsets, err := r.Client.Offsets(r.Ctx, of.Topic, at)
	r.Must(err)
	return offsets[of.Index]
}

// Open returns a cursor, which is closed when the test ends.
func (r *Rig) Open(from broker.Partition, offset int64) broker.Cursor {
	cursor := r.Client.Read(from, offset, func() {})
	r.Cleanup(cursor.Close)
	return cursor
}

// ReadTo reads until the cursor's position has reached an offset.
func (r *Rig) ReadTo(cursor broker.Cursor, end int64) (records []connect.Record) {
	r.Helper()
	r.Await("a cursor to reach its end", func() bool {
		r.Helper()
		r.Must(cursor.Read(end, func(_ int64, record *connect.Record) bool {
			kept := *record
			kept.Headers = slices.Clone(record.Headers)
			records = append(records, kept)
			return true
		}))
		return cursor.Position() >= end
	})
	return records
}

// ReadAll returns the committed records of a partition, waiting for open transactions to end.
func (r *Rig) ReadAll(from broker.Partition) []connect.Record {
	r.Helper()
	cursor := r.Client.Read(from, r.Offset(from, broker.Oldest), func() {})
	defer cursor.Close()
	return r.ReadTo(cursor, r.Offset(from, broker.Newest))
}

// ReadError reads until the cursor fails, and fails the test if it gives a record.
func (r *Rig) ReadError(cursor broker.Cursor) (err error) {
	r.Helper()
	r.Await("a cursor to fail", func() bool {
		err = cursor.Read(1<<62, func(offset int64, _ *connect.Record) bool {
			r.Fatalf("read a record at offset %d, want an error", offset)
			return false
		})
		return err != nil
	})
	return err
}

// WantValues checks the values of some records.
func (r *Rig) WantValues(records []connect.Record, want ...string) {
	r.Helper()
	var got []string
	for _, record := range records {
		got = append(got, string(record.Value))
	}
	if !slices.Equal(got, want) {
		r.Errorf("read %d values %.20q, want %d values %.20q", len(got), got[:min(len(got), 10)], len(want), want[:min(len(want), 10)])
	}
}

// A Member is one whose note is a rank, in a group that has its topic's name.
// Partition i goes to the peer with the i-th lowest rank, and those left over to the lowest.
type Member struct {
	broker.Member
	rig   *Rig
	topic string
	// Changes counts the calls of Changed.
	Changes atomic.Int64
}

// Membership returns that of a [Member].
func Membership(topic string, rank byte) broker.Membership {
	return broker.Membership{
		Group: topic, Topic: topic, TransactionID: newName(),
		Note:    func() []byte { return []byte{rank} },
		Balance: byRank,
		Changed: func() {},
	}
}

func byRank(peers []broker.Peer, partitions int) []int {
	order := make([]int, len(peers))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return slices.Compare(peers[a].Note, peers[b].Note) })
	owners := slices.Repeat(order[:1], partitions)
	copy(owners, order)
	return owners
}

// Join adds a member to a topic's group. It is closed when the test ends.
func (r *Rig) Join(topic string, rank byte) *Member {
	r.Helper()
	return r.JoinAs(Membership(topic, rank))
}

// JoinAs is Join with a membership of the caller's.
func (r *Rig) JoinAs(membership broker.Membership) *Member {
	r.Helper()
	m := &Member{rig: r, topic: membership.Topic}
	membership.Changed = func() { m.Changes.Add(1) }
	var err error
	m.Member, err = r.Client.Join(r.Ctx, membership)
	r.Must(err)
	r.Cleanup(m.Close)
	return m
}

// Held returns the member's leases.
func (m *Member) Held() []broker.Lease {
	m.rig.Helper()
	leases, err := m.Leases()
	m.rig.Must(err)
	return leases
}

// Hold waits until the member has just these partitions, and none is revoked.
func (m *Member) Hold(partitions ...int) (leases []broker.Lease) {
	m.rig.Helper()
	m.rig.Await("a member to hold its partitions", func() bool {
		leases = m.Held()
		return slices.EqualFunc(leases, partitions, func(lease broker.Lease, p int) bool { return lease.Partition == p && !lease.IsRevoked })
	})
	return leases
}

// Revoked waits until a partition's lease is revoked, and returns it.
func (m *Member) Revoked(partition int) (revoked broker.Lease) {
	m.rig.Helper()
	m.rig.Await("a lease to be revoked", func() bool {
		return slices.ContainsFunc(m.Held(), func(lease broker.Lease) bool {
			revoked = lease
			return lease.Partition == partition && lease.IsRevoked
		})
	})
	return revoked
}

// Transaction returns one that sets the offset of each lease's partition. It reuses one record for
// all that it yields, as the runtime does.
func (m *Member) Transaction(leases []broker.Lease, offset int64, records ...*broker.Record) *broker.Transaction {
	offsets := map[broker.Partition]broker.Offset{}
	for _, lease := range leases {
		offsets[broker.Partition{Topic: m.topic, Index: lease.Partition}] = broker.Offset{At: offset}
	}
	return &broker.Transaction{Leases: leases, Offsets: offsets, Records: func(yield func(*broker.Record) bool) {
		var reused broker.Record
		for _, record := range records {
			if reused = *record; !yield(&reused) {
				return
			}
		}
	}}
}

// Write commits records, and returns the ends of their partitions.
func (m *Member) Write(leases []broker.Lease, records ...*broker.Record) map[broker.Partition]int64 {
	m.rig.Helper()
	ends, err := m.Commit(m.rig.Ctx, m.Transaction(leases, 0, records...))
	m.rig.Must(err)
	return ends
}
