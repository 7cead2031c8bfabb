package kafka

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

func static(s *spec.Kafka) { s.InstanceID = "worker-1" }

// awaitNewLeases waits until the worker has both partitions again, under other leases.
func (w worker) awaitNewLeases() (leases []broker.Lease) {
	w.Helper()
	w.Await("new leases", func() bool {
		leases = w.Held()
		return len(leases) == 2 && leases[0].ID != w.leases[0].ID && leases[1].ID != w.leases[1].ID
	})
	return leases
}

func finalError(r rig, m broker.Member) (err error) {
	r.Helper()
	r.Await("the member to fail", func() bool {
		_, err = m.Leases()
		return err != nil
	})
	return err
}

func TestALeaseDoesNotSurviveAnEviction(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	w := newWorker(newRig(t, cluster))
	evict(w.rig, cluster, w.first.Topic)
	fresh := w.awaitNewLeases()
	// The broker would take this commit, since the member and its generation are current.
	w.wantDoubt(w.commit("stale"))
	w.leases = fresh
	w.Must(w.commit("fresh"))
	w.wantCommitted("fresh")
}

func TestAMemberBetweenGenerationsHoldsAndCommitsNothing(t *testing.T) {
	t.Parallel()
	for _, news := range []*kerr.Error{kerr.UnknownMemberID, kerr.IllegalGeneration} {
		cluster := kafkatest.Fake(t)
		w := newWorker(newRig(t, cluster))
		changes, join := w.Changes.Load(), setTrap[*kmsg.JoinGroupRequest](t, cluster)
		refuse(cluster, kmsg.Heartbeat, news)
		join.await(w.rig)
		if leases := w.Held(); len(leases) > 0 || w.Changes.Load() == changes {
			t.Errorf("after %s the leases are %v, and Changed was called %d times", news.Message, leases, w.Changes.Load()-changes)
		}
		// Even a transaction that names no lease must not go out with generation -1.
		transaction := w.Transaction(w.leases, 0, brokertest.Records(w.first, "unchecked")...)
		transaction.Leases = nil
		_, err := w.Commit(w.Ctx, transaction)
		w.wantDoubt(err)
		w.wantCommitted()
	}
}

func TestALeaseDoesNotSurviveAMissedGeneration(t *testing.T) {
	t.Parallel()
	// A static member stays in its group through generations that it hears nothing of.
	rejoinAfter := func(missed int) worker {
		cluster := kafkatest.Fake(t)
		w := newWorker(newRig(t, cluster, static))
		join := setTrap[*kmsg.JoinGroupRequest](t, cluster)
		refuse(cluster, kmsg.Heartbeat, kerr.RebalanceInProgress)
		unheard := *join.await(w.rig)
		for i := range missed {
			unheard.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: protocolName, Metadata: encodeClaim(w.first.Topic, 0, nil, []byte{byte(i)})}}
			replay(w.rig, cluster, &unheard)
		}
		synced := setTrap[*kmsg.SyncGroupRequest](t, cluster)
		join.hangUp()
		synced.await(w.rig)
		synced.letThrough()
		return w
	}
	w := rejoinAfter(1)
	w.wantDoubt(w.commit("stale"))
	w.awaitNewLeases()

	// The control: the lost connection alone breaks nothing.
	w = rejoinAfter(0)
	w.Must(w.commit("unbroken"))
}

func TestAnEvictionIsNoticedWhileAJoinGoesUnanswered(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	w := newWorker(newRig(t, cluster))
	join := setTrap[*kmsg.JoinGroupRequest](t, cluster)
	refuse(cluster, kmsg.Heartbeat, kerr.RebalanceInProgress)
	join.await(w.rig)
	evict(w.rig, cluster, w.first.Topic)
	w.awaitNewLeases()
}

func TestAFollowerOutlivesALeaderThatDiesBeforeItAssigns(t *testing.T) {
	t.Parallel()
	const session = time.Second
	cluster := kafkatest.Fake(t)
	short := func(s *spec.Kafka) { s.SessionTimeout = session }
	w := newWorker(newRig(t, cluster, short))
	var leader atomic.Pointer[string]
	cluster.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		var from string
		switch request := request.(type) {
		case *kmsg.SyncGroupRequest:
			if from = request.MemberID; len(request.GroupAssignment) > 0 {
				leader.CompareAndSwap(nil, &from)
			}
		case *kmsg.HeartbeatRequest:
			from = request.MemberID
		case *kmsg.JoinGroupRequest:
			from = request.MemberID
		}
		dead := leader.Load()
		return nil, nil, dead != nil && *dead == from
	})
	r := newRig(t, cluster, short)
	follower := r.Join(w.first.Topic, 1)
	follower.Hold(0, 1)
	if r.log.count("dropped")+r.log.count("held up") > 0 {
		t.Errorf("the follower lost its place while it waited:\n%s", r.log)
	}
}

func TestARevocationHoldsTheRebalanceButNotTheHeartbeat(t *testing.T) {
	t.Parallel()
	const session = 2 * time.Second
	w := newWorker(newRig(t, kafkatest.Start(t), func(s *spec.Kafka) { s.SessionTimeout = session }))
	second := w.Another().Join(w.first.Topic, 1)
	revoked := w.Revoked(1)
	w.Another().Join(w.first.Topic, 2) // It starts a rebalance, which must wait.
	time.Sleep(session + session/4)
	if leases := second.Held(); len(leases) > 0 {
		t.Fatalf("the second member has %v too", leases)
	}
	w.Must(w.commit("last"))
	w.Release(revoked)
	second.Hold(1)
}

func TestACleanStopHandsOverLongBeforeTheSessionWouldEnd(t *testing.T) {
	t.Parallel()
	const session = 10 * time.Second
	w := newWorker(newRig(t, kafkatest.Start(t), func(s *spec.Kafka) { s.SessionTimeout = session }))
	second := w.Another().Join(w.first.Topic, 1)
	w.Revoked(1)
	start := time.Now()
	w.Close()
	second.Hold(0, 1)
	took := time.Since(start)
	if t.Logf("the handover took %s", took); took > session/2 {
		t.Fail()
	}
}

func TestAStaticMembersPartitionsWaitForItsRestart(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	w := newWorker(newRig(t, cluster))
	predecessor := newRig(t, cluster, static).Join(w.first.Topic, 1)
	w.Release(w.Revoked(1))
	predecessor.Hold(1)
	changes := w.Changes.Load()
	predecessor.Close()
	time.Sleep(time.Second)
	newRig(t, cluster, static).Join(w.first.Topic, 1).Hold(1)
	if w.Changes.Load() != changes {
		t.Errorf("the other member's leases changed, and are %v", w.Held())
	}
}

func TestARestartedStaticMemberGetsNothingUntilTheLeaderHasReadItsNote(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster, static)
	topic := r.Topic(1)
	predecessor := r.Join(topic, 0)
	predecessor.Hold(0)
	predecessor.Close()

	var balances atomic.Int64
	membership := brokertest.Membership(topic, 0)
	membership.Balance = func([]broker.Peer, int) []int {
		balances.Add(1)
		return []int{nobody}
	}
	successor := r.JoinAs(membership)
	r.Await("the leader to balance", func() bool { return balances.Load()+successor.Changes.Load() > 0 })
	if successor.Changes.Load() > 0 {
		t.Error("the successor took up its predecessor's partition")
	}
}

func TestTwoWorkersWithOneInstanceIDEndTheFirst(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	w := newWorker(newRig(t, cluster, static))
	w.Another().Join(w.first.Topic, 0).Hold(0, 1)
	wantError(t, w.commit("fenced"), "kafka.instance_id", "worker-1")
	wantError(t, finalError(w.rig, w), "kafka.instance_id", "worker-1")
	w.wantCommitted()
}

func TestTimeoutsThatTheBrokersRefuseAreNamed(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster, func(s *spec.Kafka) { s.SessionTimeout = 24 * time.Hour })
	topic := r.Topic(1)
	wantError(t, finalError(r, r.Join(topic, 0)), "kafka.session_timeout", "24h")

	r = newRig(t, cluster, func(s *spec.Kafka) { s.TransactionTimeout = 24 * time.Hour })
	_, err := r.Client.Join(r.Ctx, brokertest.Membership(topic, 0))
	wantError(t, err, "kafka.transaction_timeout", "24h")
}

func TestTheGroupNeitherFetchesNorCommitsByItself(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	var heartbeats atomic.Int64
	observe(cluster, func(request kmsg.Request) {
		switch key := kmsg.Key(request.Key()); key {
		case kmsg.Heartbeat:
			heartbeats.Add(1)
		case kmsg.Fetch, kmsg.OffsetCommit, kmsg.OffsetFetch:
			t.Errorf("the member sent %s", key.Name())
		}
	})
	w := newWorker(newRig(t, cluster))
	w.Await("heartbeats", func() bool { return heartbeats.Load() > 1 })
	w.Close()
}

func TestTheLeaderKeepsBackWhatAnotherHolds(t *testing.T) {
	claim := func(id string, generation int32, partitions ...int) kmsg.JoinGroupResponseMember {
		return kmsg.JoinGroupResponseMember{MemberID: id, ProtocolMetadata: encodeClaim("t", generation, partitions, []byte(id))}
	}
	members := []kmsg.JoinGroupResponseMember{claim("b", 6, 0, 1, 99), claim("a-stale", 5, 1, 2), claim("c", noGeneration)}
	assignments, err := assign(broker.Membership{Topic: "t", Balance: func(peers []broker.Peer, _ int) []int {
		want := []broker.Peer{{Note: []byte("a-stale")}, {Holds: []int{0, 1}, Note: []byte("b")}, {Note: []byte("c")}}
		if diff := cmp.Diff(want, peers); diff != "" {
			t.Errorf("the peers differ (-want +got):\n%s", diff)
		}
		return []int{1, 2, 2, 0, nobody}
	}}, members, 7, 5)
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range assignments {
		got, err := decodeAssignment(a.MemberAssignment, "t")
		if want := map[string][]int{"a": {3}, "b": {0}, "c": {2}}[strings.TrimSuffix(a.MemberID, "-stale")]; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s is given %v with the error %v, want %v", a.MemberID, got, err, want)
		}
	}
}
