package kafka

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

var errHangUp = errors.New("the test has the broker hang up")

// A trap holds one request at the fake broker's door, with those behind it on its connection.
type trap[Request kmsg.Request] struct {
	t       *testing.T
	caught  chan Request
	verdict chan error
}

// setTrap catches the next request of a kind that meets the conditions.
func setTrap[Request kmsg.Request](t *testing.T, cluster *kafkatest.Cluster, conditions ...func(Request) bool) *trap[Request] {
	tr := &trap[Request]{t: t, caught: make(chan Request, 1), verdict: make(chan error, 1)}
	var kind Request
	isSprung := false
	cluster.Fake.ControlKey(kind.Key(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, holds := range conditions {
			if !holds(request.(Request)) {
				return nil, nil, false
			}
		}
		if isSprung {
			return nil, nil, false
		}
		isSprung = true
		var verdict error
		cluster.Fake.SleepControl(func() {
			tr.caught <- request.(Request)
			select {
			case verdict = <-tr.verdict:
			case <-t.Context().Done():
			}
		})
		return nil, verdict, verdict != nil
	})
	return tr
}

func (tr *trap[Request]) await(r rig) Request {
	tr.t.Helper()
	r.Await("a request to be trapped", func() bool { return len(tr.caught) > 0 })
	return <-tr.caught
}

func (tr *trap[Request]) letThrough() { tr.verdict <- nil }
func (tr *trap[Request]) hangUp()     { tr.verdict <- errHangUp }

// replay has the broker act on a copy of a request, over another connection.
func replay(r rig, cluster *kafkatest.Cluster, request kmsg.Request) kmsg.Response {
	r.Helper()
	duplicate := kmsg.RequestForKey(request.Key())
	duplicate.SetVersion(request.GetVersion())
	r.Must(duplicate.ReadFrom(request.AppendTo(nil)))
	sameVersion := versions(map[kmsg.Key]int16{kmsg.Key(request.Key()): request.GetVersion()})
	response, err := cluster.Client(kgo.MaxVersions(sameVersion)).Request(r.Ctx, duplicate)
	r.Must(err)
	return response
}

// refuse makes the fake broker answer the next request of a kind with an error.
func refuse(cluster *kafkatest.Cluster, key kmsg.Key, err *kerr.Error) *kfake.FaultHandle {
	return cluster.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{key}, Err: err})
}

// evict removes a group's members, as a session timeout does.
func evict(r rig, cluster *kafkatest.Cluster, group string) {
	r.Helper()
	described, err := cluster.Admin.DescribeGroups(r.Ctx, group)
	r.Must(err)
	request := kmsg.NewPtrLeaveGroupRequest()
	request.Group = group
	for _, m := range described[group].Members {
		request.Members = append(request.Members, kmsg.LeaveGroupRequestMember{MemberID: m.MemberID})
	}
	_, err = request.RequestWith(r.Ctx, cluster.Client())
	r.Must(err)
}

// A worker is the only member of a group, and holds both partitions of its topic.
type worker struct {
	rig
	*brokertest.Member
	leases       []broker.Lease
	first, other broker.Partition
}

func newWorker(r rig) worker {
	topic := r.Topic(2)
	m := r.Join(topic, 0)
	return worker{r, m, m.Hold(0, 1), broker.Partition{Topic: topic}, broker.Partition{Topic: topic, Index: 1}}
}

// start commits a value to both partitions in the background, and returns the wait for the outcome.
func (w worker) start(ctx context.Context, value string) (wait func() error) {
	records := append(brokertest.Records(w.first, value), brokertest.Records(w.other, value)...)
	outcome := make(chan error, 1)
	go func() {
		_, err := w.Commit(ctx, w.Transaction(w.leases, 1, records...))
		outcome <- err
	}()
	return sync.OnceValue(func() error { return <-outcome })
}

func (w worker) commit(value string) error { return w.start(w.Ctx, value)() }

// wantCommitted checks both partitions.
func (w worker) wantCommitted(values ...string) {
	w.Helper()
	w.WantValues(w.ReadAll(w.first), values...)
	w.WantValues(w.ReadAll(w.other), values...)
}

func (w worker) wantDoubt(err error) {
	w.Helper()
	if !errors.Is(err, broker.ErrInDoubt) {
		w.Fatalf("got %v, want ErrInDoubt", err)
	}
}
