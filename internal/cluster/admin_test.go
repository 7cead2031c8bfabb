package cluster_test

import (
	"context"
	"testing"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/state"
)

// An admin has only as much as a drop needs before it erases.
type admin struct {
	broker.Client
	members int
}

func (a *admin) Members(context.Context, string) (int, error)    { return a.members, nil }
func (*admin) DeleteGroup(context.Context, string) error         { return nil }
func (*admin) DeleteTopic(context.Context, string) error         { return nil }
func (*admin) AppendAll(context.Context, []*broker.Record) error { return nil }

func TestADropChangesNothingIfAWorkerHasStartedMeanwhile(t *testing.T) {
	r := newRig(t, 1, counting)
	old := r.start()
	r.settle()
	old.stop()
	client := &admin{Client: &r.log}
	stored, err := cluster.OpenStored(t.Context(), client, names.Group)
	must(t, err)
	wantRefusal := func(why string) {
		t.Helper()
		before := r.ends(names.Control)[0]
		wantSaid(t, stored.Drop(t.Context(), []state.Name{stored.Catalog()[0].Name}), why)
		wantEqual(t, "the end of the control topic", r.ends(names.Control)[0], before)
	}
	client.members = 1
	wantRefusal("is running")

	client.members, r.build = 0, countingAgain
	next := r.start()
	r.settle()
	next.stop()
	wantRefusal("has changed")
}
