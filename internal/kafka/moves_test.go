package kafka

import (
	"net"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

// A proxyListener goes on taking connections after its broker has gone.
type proxyListener struct {
	net.Listener
	staysOpen *atomic.Bool
}

func (l proxyListener) Close() error {
	if l.staysOpen.Load() {
		return nil
	}
	return l.Listener.Close()
}

func TestACoordinatorThatHasGoneButCanBeDialledIsReplaced(t *testing.T) {
	t.Parallel()
	var staysOpen atomic.Bool
	cluster := kafkatest.Fake(t, kfake.NumBrokers(3), kfake.ListenFn(func(network, _ string) (net.Listener, error) {
		listener, err := net.Listen(network, "127.0.0.1:0")
		if err == nil {
			t.Cleanup(func() { _ = listener.Close() })
		}
		return proxyListener{listener, &staysOpen}, err
	}))
	r := newRig(t, cluster)
	producer, err := r.internals().newProducer(r.Ctx, broker.Membership{TransactionID: "id"})
	r.Must(err)
	defer producer.conn.Close()

	gone := cluster.Fake.CoordinatorFor("id")
	cluster.Fake.Control(func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		if cluster.Fake.CurrentNode() != gone {
			return nil, nil, false
		}
		return nil, errHangUp, true
	})
	staysOpen.Store(true)
	r.Must(cluster.Fake.RemoveNode(gone))
	staysOpen.Store(false)
	r.Must(producer.renew(r.Ctx))
}

func TestALeaderThatLetATransactionTimeOutIsNotTriedAgain(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t, kfake.NumBrokers(2))
	w := newWorker(newRig(t, cluster, func(s *spec.Kafka) { s.TransactionTimeout = 400 * time.Millisecond }))
	moveTo := func(node int32) {
		for partition := range int32(2) {
			w.Must(cluster.Fake.MoveTopicPartition(w.first.Topic, partition, node))
		}
	}
	moveTo(0)
	w.Must(w.commit("a"))

	var unanswered atomic.Int64
	cluster.Fake.ControlKey(kmsg.Produce.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		if cluster.Fake.CurrentNode() != 0 || unanswered.Add(1) > 1 {
			return nil, nil, false
		}
		return nil, nil, true
	})
	moveTo(1)
	w.Must(w.commit("b"))
	w.wantCommitted("a", "b")
	if n := unanswered.Load(); n > 1 {
		t.Errorf("the old leader was written to %d times", n)
	}
}

func TestABrokerThatLagsDoesNotTakeALayoutBack(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t, kfake.NumBrokers(2))
	r := newRig(t, cluster)
	topic := r.Topic(2)
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	stale, err := request.RequestWith(r.Ctx, r.internals().conn)
	r.Must(err)
	stale.Topics[0].Partitions = slices.DeleteFunc(stale.Topics[0].Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition > 0 })
	r.Must(cluster.Fake.MoveTopicPartition(topic, 0, 1-cluster.Fake.LeaderFor(topic, 0)))
	want, err := r.internals().layoutOf(r.Ctx, topic, 0)
	r.Must(err)

	cluster.Fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		answer := *stale
		answer.Version = request.GetVersion()
		return &answer, nil, true
	})
	got, err := r.internals().layoutOf(r.Ctx, topic, 0)
	if r.Must(err); !slices.Equal(got.leaders, want.leaders) {
		t.Errorf("the leaders went from %v back to %v", want.leaders, got.leaders)
	}
}

func TestANewLeaderThatLacksWhatWasReadIsAnError(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t, kfake.NumBrokers(2))
	r := newRig(t, cluster)
	log := broker.Partition{Topic: r.Topic(1)}
	elect := func() { r.Must(cluster.Fake.MoveTopicPartition(log.Topic, 0, 1-cluster.Fake.LeaderFor(log.Topic, 0))) }
	r.Append(log, "a")
	cursor := r.Open(log, 0)
	r.WantValues(r.ReadTo(cursor, 1), "a")
	elect()
	r.Append(log, "b", "c", "d")
	r.WantValues(r.ReadTo(cursor, 4), "b", "c", "d")

	cluster.Fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		asked := request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Partitions[0]
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{{
			Topic: log.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: asked.LeaderEpoch, EndOffset: 2}},
		}}
		return response, nil, true
	})
	elect()
	r.Append(log, "e")
	wantError(t, r.ReadError(cursor), "lost offsets 2 to 3", nameOf(log))
}

func TestARequestToRebootstrapIsWaitedOut(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Fake(t)
	r := newRig(t, cluster)
	topic := r.Topic(1)
	cluster.Fake.ControlKey(kmsg.Metadata.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if asked := request.(*kmsg.MetadataRequest).Topics; len(asked) == 0 {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.MetadataResponse)
		response.ErrorCode = kerr.RebootstrapRequired.Code
		return response, nil, true
	})
	_, err := r.Client.Describe(r.Ctx, topic)
	r.Must(err)
}

func TestOwnTopicsSurviveTheLossOfABrokerWhateverTheDefaults(t *testing.T) {
	t.Parallel()
	type durability struct {
		copies          int16
		inSync, unclean string
	}
	for i, test := range []struct {
		brokers, replication int
		usual, want          durability
	}{
		{4, 0, durability{1, "1", "true"}, durability{3, "2", "false"}},
		{4, 0, durability{4, "3", "false"}, durability{copies: 4}},
		{2, 0, durability{1, "1", "false"}, durability{copies: 2}},
		{3, 1, durability{1, "2", "false"}, durability{copies: 1, inSync: "1"}},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			cluster := kafkatest.Fake(t, kfake.NumBrokers(test.brokers))
			asked := make(chan durability, 1)
			cluster.Fake.ControlKey(kmsg.CreateTopics.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
				cluster.Fake.KeepControl()
				creation := request.(*kmsg.CreateTopicsRequest)
				if !creation.ValidateOnly {
					config := map[string]string{}
					for _, entry := range creation.Topics[0].Configs {
						config[entry.Name] = *entry.Value
					}
					asked <- durability{creation.Topics[0].ReplicationFactor, config["min.insync.replicas"], config["unclean.leader.election.enable"]}
					return nil, nil, false
				}
				response := request.ResponseKind().(*kmsg.CreateTopicsResponse)
				response.Topics = []kmsg.CreateTopicsResponseTopic{{ReplicationFactor: test.usual.copies, Configs: []kmsg.CreateTopicsResponseTopicConfig{
					{Name: "min.insync.replicas", Value: &test.usual.inSync}, {Name: "unclean.leader.election.enable", Value: &test.usual.unclean},
				}}}
				return response, nil, true
			})
			newRig(t, cluster, func(s *spec.Kafka) { s.Replication = test.replication }).Topic(1)
			if got := <-asked; got != test.want {
				t.Errorf("asked for %+v, want %+v", got, test.want)
			}
		})
	}
}

// A coordinator expires a running group's offsets in the topics that no member subscribes to.
func TestAMemberSubscribesToItsSources(t *testing.T) {
	t.Parallel()
	cluster := kafkatest.Start(t)
	r := newRig(t, cluster)
	membership := brokertest.Membership(r.Topic(1), 0)
	membership.Sources = []string{r.Topic(1)}
	r.JoinAs(membership).Hold(0)
	groups, err := cluster.Admin.DescribeGroups(r.Ctx, membership.Group)
	r.Must(err)
	if got := groups[membership.Group].JoinTopics(); !slices.Contains(got, membership.Sources[0]) {
		t.Errorf("the group subscribes to %q", got)
	}
}
