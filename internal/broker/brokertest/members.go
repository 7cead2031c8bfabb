package brokertest

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/weirstream/weir/internal/broker"
)

func aCommitWritesRecordsAndOffsets(r *Rig) {
	shares, other := r.Topic(2), r.Topic(3)
	first, second := broker.Partition{Topic: shares, Index: 1}, broker.Partition{Topic: other, Index: 2}
	offsets, err := r.Client.Committed(r.Ctx, shares)
	if err != nil || len(offsets) != 0 {
		r.Fatalf("a group that never was has the offsets %v and the error %v", offsets, err)
	}
	r.Append(second, "earlier")

	member := r.Join(shares, 0)
	transaction := member.Transaction(member.Hold(0, 1), 0, slices.Concat(Records(first, "a"), Records(second, "b", "c"), Records(first, "d"))...)
	transaction.Offsets[first], transaction.Offsets[second] = broker.Offset{At: 7, Note: "busy"}, broker.Offset{At: 1}
	ends, err := member.Commit(r.Ctx, transaction)
	r.Must(err)
	if want := (map[broker.Partition]int64{first: 2, second: 3}); !maps.Equal(ends, want) {
		r.Errorf("the ends are %v, want %v", ends, want)
	}

	reader := r.Another()
	reader.WantValues(reader.ReadAll(first), "a", "d")
	reader.WantValues(reader.ReadAll(second), "earlier", "b", "c")
	r.Await("the offsets to show", func() bool {
		offsets, err := reader.Client.Committed(r.Ctx, shares)
		r.Must(err)
		return maps.Equal(offsets, transaction.Offsets)
	})
}

func anOffsetCanBeWhereTheRecordsEnd(r *Rig) {
	log := broker.Partition{Topic: r.Topic(2)}
	unwritten := broker.Partition{Topic: log.Topic, Index: 1}
	r.Append(log, "earlier")
	member := r.Join(log.Topic, 0)
	transaction := member.Transaction(member.Hold(0, 1), 0, Records(log, "a", "b")...)
	transaction.Offsets = map[broker.Partition]broker.Offset{log: {At: broker.Newest, Note: "end"}, unwritten: {At: broker.Newest}}
	_, err := member.Commit(r.Ctx, transaction)
	r.Must(err)
	for in, want := range map[broker.Partition]broker.Offset{log: {At: 3, Note: "end"}, unwritten: {}} {
		if got, err := r.Client.Settled(r.Ctx, log.Topic, in); err != nil || got != want {
			r.Errorf("partition %d has the offset %v and the error %v, want %v", in.Index, got, err, want)
		}
	}
}

func positionReachesTheEndAfterCommits(r *Rig) {
	log := broker.Partition{Topic: r.Topic(1)}
	member := r.Join(log.Topic, 0)
	leases, cursor := member.Hold(0), r.Open(log, 0)
	for _, value := range []string{"a", "b", "c"} {
		end := member.Write(leases, Records(log, value)...)[log]
		r.WantValues(r.ReadTo(cursor, end), value)
		r.WantValues(r.ReadTo(cursor, r.Offset(log, broker.Newest)))
	}
}

func aLargeTransactionKeepsItsOrder(r *Rig) {
	topic := r.Topic(3)
	var records []*broker.Record
	var want [3][]string
	for i := range 60_000 {
		p, value := i%5%3, strconv.Itoa(i)+strings.Repeat(".", i%200)
		records, want[p] = append(records, Records(broker.Partition{Topic: topic, Index: p}, value)...), append(want[p], value)
	}
	member := r.Join(topic, 0)
	ends := member.Write(member.Hold(0, 1, 2), records...)
	for p, values := range want {
		log := broker.Partition{Topic: topic, Index: p}
		r.WantValues(r.ReadTo(r.Open(log, 0), ends[log]), values...)
	}
}

func aFailedTransactionLeavesNothing(r *Rig) {
	log := broker.Partition{Topic: r.Topic(1)}
	topic, err := r.Client.Describe(r.Ctx, log.Topic)
	r.Must(err)
	member := r.Join(log.Topic, 0)
	records := Records(log, "fits", string(noise(2*topic.MaxRecordBytes)), "fits too")
	if _, err := member.Commit(r.Ctx, member.Transaction(member.Hold(0), 1, records...)); err == nil || errors.Is(err, broker.ErrInDoubt) {
		r.Fatalf("a transaction with a record that is too large gave %v, want a final error", err)
	}
	r.Append(log, "later")
	r.WantValues(r.ReadAll(log), "later")
	if offsets, err := r.Client.Committed(r.Ctx, log.Topic); err != nil || len(offsets) != 0 {
		r.Errorf("the group has the offsets %v and the error %v", offsets, err)
	}
}

func aPartitionMovesOnlyOnceReleased(r *Rig) {
	log := broker.Partition{Topic: r.Topic(2), Index: 1}
	first := r.Join(log.Topic, 0)
	before := first.Hold(0, 1)
	r.Await("Changed to be called for new leases", func() bool { return first.Changes.Load() > 0 })
	changes := first.Changes.Load()

	second := r.Another().Join(log.Topic, 1)
	revoked := first.Revoked(1)
	r.Await("Changed to be called for a revocation", func() bool { return first.Changes.Load() > changes })
	if revoked.ID != before[1].ID {
		r.Errorf("the lease %v was revoked as %v", before[1], revoked)
	}
	for range 3 {
		first.Write(before, Records(log, "first")...)
		if leases := second.Held(); len(leases) > 0 {
			r.Fatalf("the second member has %v before the first has released it", leases)
		}
	}
	first.Release(revoked)
	second.Write(second.Hold(1), Records(log, "second")...)
	if kept := first.Hold(0); kept[0] != before[0] {
		r.Errorf("the lease that did not move changed from %v to %v", before[0], kept[0])
	}
	r.WantValues(r.ReadAll(log), "first", "first", "first", "second")
}

func aLeaseThatIsOverCannotCommit(r *Rig) {
	log := broker.Partition{Topic: r.Topic(2), Index: 1}
	wantRefusal := func(m *Member, leases []broker.Lease) {
		r.Helper()
		if _, err := m.Commit(r.Ctx, m.Transaction(leases, 0, Records(log, "stale")...)); !errors.Is(err, broker.ErrInDoubt) {
			r.Errorf("a commit under %v gave %v, want ErrInDoubt", leases, err)
		}
	}
	first := r.Join(log.Topic, 0)
	before := first.Hold(0, 1)
	second := r.Another().Join(log.Topic, 1)
	first.Release(first.Revoked(1))
	seconds := second.Hold(1)
	wantRefusal(first, before)

	second.Close()
	second.Close()
	if leases, _ := second.Leases(); len(leases) > 0 {
		r.Errorf("a closed member has %v", leases)
	}
	if _, err := second.Commit(r.Ctx, second.Transaction(seconds, 0, Records(log, "closed")...)); err == nil {
		r.Error("a closed member has committed")
	}

	after := first.Hold(0, 1)
	wantRefusal(first, before)
	first.Release(before[1]) // The old lease has no power over the new.
	first.Write(after, Records(log, "fresh")...)
	r.WantValues(r.ReadAll(log), "fresh")
}

func commitsRideOutRebalances(r *Rig) {
	log := broker.Partition{Topic: r.Topic(2)}
	steady := r.Join(log.Topic, 0)
	leases := steady.Hold(0, 1)[:1]

	var want []string
	stop, stopped := make(chan struct{}), make(chan error, 1)
	go func() {
		for {
			want = append(want, strconv.Itoa(len(want)))
			_, err := steady.Commit(r.Ctx, steady.Transaction(leases, 0, Records(log, want[len(want)-1])...))
			select {
			case <-stop:
			default:
				if err == nil {
					continue
				}
			}
			stopped <- err
			return
		}
	}()
	for range 2 {
		visitor := r.Another().Join(log.Topic, 1)
		steady.Release(steady.Revoked(1))
		visitor.Hold(1)
		visitor.Close()
		steady.Hold(0, 1)
	}
	close(stop)
	r.Must(<-stopped)
	r.WantValues(r.ReadAll(log), want...)
}

func theLeaderSeesNotesAndHolds(r *Rig) {
	topic := r.Topic(3)
	var mu sync.Mutex
	var seen map[byte][]int
	join := func(r *Rig, rank byte) *Member {
		membership := Membership(topic, rank)
		membership.Balance = func(peers []broker.Peer, partitions int) []int {
			mu.Lock()
			defer mu.Unlock()
			seen = map[byte][]int{}
			for _, peer := range peers {
				seen[peer.Note[0]] = slices.Sorted(slices.Values(peer.Holds))
			}
			return byRank(peers, partitions)
		}
		return r.JoinAs(membership)
	}
	first := join(r, 4)
	first.Hold(0, 1, 2)
	second := join(r.Another(), 9)
	first.Release(first.Revoked(1))
	second.Hold(1)

	mu.Lock()
	defer mu.Unlock()
	if want := (map[byte][]int{4: {0, 2}, 9: nil}); !maps.EqualFunc(seen, want, slices.Equal) {
		r.Errorf("the leader last saw the holds %v by note, want %v", seen, want)
	}
}
