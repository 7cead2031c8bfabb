package compat

import (
	"context"
	"errors"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/version"
)

// A newer state folder is tested with the commands, in app/testdata/script/newer.txt.

var newer = []byte{version.Format + 1, 0xFF}

func TestNewerTopicsAreRefusedUntouched(t *testing.T) {
	uses := map[string]func(*testing.T, *testCluster) error{
		"run": runUntilRefused,
		"validate": func(t *testing.T, c *testCluster) error {
			_, err := cluster.Check(t.Context(), c.binding(t))
			return err
		},
		"complete": func(t *testing.T, c *testCluster) error {
			return cluster.CompleteVisitor(t.Context(), c.brokers, pipelineID, "keeper")
		},
		"state scan": onStored(func(ctx context.Context, s *cluster.Stored) error {
			_, err := s.Read(ctx, 0, state.Name{Step: "keeper", State: "total"}.Prefix(state.Entries).Key(nil, nil))
			return err
		}),
		"state drop": onStored(func(ctx context.Context, s *cluster.Stored) error {
			return s.Drop(ctx, []state.Name{{Step: "keeper", State: "total"}})
		}),
		"reset": onStored(func(ctx context.Context, s *cluster.Stored) error { return s.Reset(ctx, []string{names.State}) }),
	}
	all := []string{"run", "validate", "complete", "state scan", "state drop", "reset"}
	for _, tc := range []struct {
		name, topic string
		record      connect.Record
		refusedBy   []string
	}{
		{"layout", names.Control, connect.Record{Key: []byte("layout"), Value: newer}, all},
		{"unknown control record", names.Control, connect.Record{Key: []byte("unknown"), Value: newer}, all},
		{"changelog", names.State, connect.Record{Key: store.Manifest.Key(nil, nil), Value: newer}, []string{"run", "state scan", "state drop"}},
	} {
		for _, use := range tc.refusedBy {
			t.Run(tc.name+"/"+use, func(t *testing.T) {
				c := clusterWith(t, tc.topic, tc.record)
				before := c.brokers.Dump()
				if err := uses[use](t, c); !errors.Is(err, version.ErrNewer) {
					t.Errorf("got %v, want a refusal of the format", err)
				}
				if diff := cmp.Diff(ends(before), ends(c.brokers.Dump())); diff != "" {
					t.Errorf("the brokers have changed (-before +after):\n%s", diff)
				}
			})
		}
	}
}

// A worker meets a parcel only when it comes to it, and may have committed the work before.
func TestNewerParcelIsLeftUnread(t *testing.T) {
	c := clusterWith(t, names.Shuffle, connect.Record{Value: newer})
	after := c.brokers.Dump().Topics[names.Shuffle].Partitions
	if err := runUntilRefused(t, c); !errors.Is(err, version.ErrNewer) {
		t.Errorf("got %v, want a refusal of the format", err)
	}
	for share, offset := range c.brokers.Dump().Groups[names.Group].Offsets[names.Shuffle] {
		if offset.At >= after[share].End {
			t.Errorf("share %d has passed over the parcel, to offset %d", share, offset.At)
		}
	}
}

// clusterWith returns the fixture's, with one more record in each partition of a topic.
func clusterWith(t *testing.T, topic string, record connect.Record) *testCluster {
	t.Helper()
	enterCopy(t, filepath.Join(presentFixture, "kafka"))
	c := loadCluster(t)
	c.until = local.Stopped
	described, err := c.brokers.Describe(t.Context(), topic)
	check(t, err)
	for record.Partition = range described.Partitions {
		check(t, c.brokers.Append(t.Context(), &broker.Record{Topic: topic, Record: record}))
	}
	return c
}

func runUntilRefused(t *testing.T, c *testCluster) error {
	worker, err := c.start(t, new(store.MemoryShelf))
	if err != nil {
		return err
	}
	defer func() { check(t, worker.Close()) }()
	for moves := 0; moves < 100 && err == nil; moves++ {
		err = c.move(worker)
	}
	return err
}

// ends leaves the records out of a dump, since none can change unless an offset does.
func ends(d memlog.Dump) memlog.Dump {
	for _, topic := range d.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].Records = nil
		}
	}
	return d
}

func onStored(use func(context.Context, *cluster.Stored) error) func(*testing.T, *testCluster) error {
	return func(t *testing.T, c *testCluster) error {
		stored, err := cluster.OpenStored(t.Context(), admin{c.brokers}, pipelineID)
		if err != nil {
			return err
		}
		return use(t.Context(), stored)
	}
}

// An admin is one for commands that must not get as far as to change anything.
type admin struct{ *memlog.Log }

var errTouched = errors.New("the command went on to change the brokers")

func (admin) Members(context.Context, string) (int, error)      { return 0, nil }
func (admin) DeleteGroup(context.Context, string) error         { return errTouched }
func (admin) DeleteTopic(context.Context, string) error         { return errTouched }
func (admin) AppendAll(context.Context, []*broker.Record) error { return errTouched }
