package cluster_test

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/spec"
)

var names = cluster.NamesOf("test")

// A rig is a cluster on a log in memory, in which nothing happens unless the test moves it.
// The source has a partition for each share.
type rig struct {
	t      *testing.T
	log    memlog.Log
	now    time.Time
	shares int
	// These are for the workers that start next.
	build    build
	until    local.Until
	settings []string
	sink     string
	// table, unless nil, holds the pipeline's external state.
	table *table
	// alter changes what the workers are told of some topics.
	alter map[string]func(*broker.Topic)

	workers []*worker
	// sent holds all the input, and begun every transaction.
	sent  []string
	begun []*broker.Transaction
}

func newRig(t *testing.T, shares int, build build, settings ...string) *rig {
	t.Parallel()
	return makeRig(t, shares, build, settings...)
}

func makeRig(t *testing.T, shares int, build build, settings ...string) *rig {
	r := &rig{t: t, now: noon, shares: shares, build: build, until: local.Stopped, settings: settings, alter: map[string]func(*broker.Topic){}}
	r.create(broker.NewTopic{Name: "in", Partitions: shares})
	r.create(broker.NewTopic{Name: "out", Partitions: 1})
	return r
}

func (r *rig) create(topic broker.NewTopic) {
	if topic.MaxRecordBytes == 0 {
		topic.MaxRecordBytes = math.MaxInt
	}
	must(r.t, r.log.Create(r.t.Context(), topic))
}

func (r *rig) binding(client broker.Client) cluster.Binding {
	wired, err := plan.Build(func(p *plan.Pipeline) { r.build((*weir.Pipeline)(p)) })
	must(r.t, err)
	pipeline, err := wired.Bind(set(r.t, &spec.Spec{ID: names.Group}, r.settings...), nil)
	must(r.t, err)
	if r.table != nil {
		pipeline.BindTable(pipeline.Tables[0], r.table)
	}
	sources := map[string]string{}
	for _, name := range pipeline.Names().Sources {
		sources[name] = "in"
	}
	return cluster.Binding{
		Pipeline: pipeline, Client: client, Shares: r.shares, Until: r.until,
		Sources: sources, Sinks: map[string]string{"out": cmp.Or(r.sink, "out"), deadletter.Sink: names.DeadLetters},
	}
}

func (r *rig) send(partition int, records ...string) {
	r.sent = append(r.sent, records...)
	for _, text := range records {
		record := connect.Record{Partition: partition, Key: []byte(text), Value: []byte(text)}
		must(r.t, r.log.Append(r.t.Context(), &broker.Record{Topic: "in", Record: record}))
	}
}

func (r *rig) sendToAll(records ...string) {
	for partition := range r.shares {
		r.send(partition, records...)
	}
}

// settle moves the workers in turn, but for those that are paused, until none has more to commit.
func (r *rig) settle() {
	r.t.Helper()
	must(r.t, r.trySettle())
}

func (r *rig) trySettle() error {
	// A share takes a few moves to change hands, and a record a few to pass through.
	const quietMoves, mostMoves = 12, 5000
	for quiet, moves := 0, 0; quiet < quietMoves; quiet, moves = quiet+1, moves+1 {
		if moves == mostMoves {
			r.t.Fatal("the workers never settle")
		}
		r.now = r.now.Add(30 * time.Millisecond)
		before := len(r.begun)
		for _, w := range slices.Clone(r.workers) {
			if err := w.move(true); err != nil {
				return err
			}
		}
		if len(r.begun) > before {
			quiet = 0
		}
	}
	return nil
}

// pass lets time go by, and the workers do what that brings.
func (r *rig) pass(d time.Duration) {
	r.t.Helper()
	r.now = r.now.Add(d)
	r.settle()
}

// read returns what a reader of committed records finds in a partition.
func (r *rig) read(topic string, partition int) (values []string) {
	cursor := r.log.Read(broker.Partition{Topic: topic, Index: partition}, r.offsets(topic, broker.Oldest)[partition], func() {})
	defer cursor.Close()
	must(r.t, cursor.Read(math.MaxInt64, func(_ int64, record *connect.Record) bool {
		values = append(values, string(record.Value))
		return true
	}))
	return values
}

func (r *rig) output() []string { return r.read("out", 0) }

func (r *rig) offsets(topic string, at int64) []int64 {
	offsets, err := r.log.Offsets(r.t.Context(), topic, at)
	must(r.t, err)
	return offsets
}

func (r *rig) ends(topic string) []int64 { return r.offsets(topic, broker.Newest) }

func (r *rig) purge(topic string, partition int, before int64) {
	must(r.t, r.log.Purge(r.t.Context(), map[broker.Partition]int64{{Topic: topic, Index: partition}: before}))
}

// resetOffset does what an operator's tool does to a group that has no members.
func (r *rig) resetOffset(partition int, to int64) {
	tool, err := r.log.Join(r.t.Context(), broker.Membership{
		Group: names.Group, Topic: names.Shuffle, Note: func() []byte { return nil }, Balance: cluster.Balance, Changed: func() {},
	})
	must(r.t, err)
	defer tool.Close()
	_, err = tool.Commit(r.t.Context(), &broker.Transaction{
		Records: slices.Values([]*broker.Record{}), Offsets: map[broker.Partition]broker.Offset{{Topic: "in", Index: partition}: {At: to}},
	})
	must(r.t, err)
}

func (r *rig) wantOutput(want ...string) {
	r.t.Helper()
	wantAnyOrder(r.t, r.output(), want...)
}

// wantExactCounts settles, and checks counting's output against all the input.
func (r *rig) wantExactCounts() {
	r.t.Helper()
	r.settle()
	wantCounts(r.t, r.output(), r.sent)
}
