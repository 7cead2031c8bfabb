package compat

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/memlog"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/spec"
)

const (
	topicsFile = "topics.json.gz"
	ledgerFile = "ledger.json"
	shares     = 2
)

var (
	names       = cluster.NamesOf(pipelineID)
	sinkTopics  = map[string]string{"results": "results", deadletter.Sink: names.DeadLetters}
	shelfFolder = filepath.Join("state", "shares")
)

func TestClusterResumes(t *testing.T) {
	for name, disks := range map[string]func(*testing.T) []cluster.Disk{
		"from the changelog":     func(*testing.T) []cluster.Disk { return []cluster.Disk{new(store.MemoryShelf), new(store.MemoryShelf)} },
		"from a worker's folder": func(t *testing.T) []cluster.Disk { return []cluster.Disk{openShelf(t)} },
	} {
		t.Run(name, func(t *testing.T) {
			inEachFixture(t, "kafka", func(t *testing.T) {
				c := loadCluster(t)
				c.finish(t, disks(t)...)
				wantLines(t, expectedOutput, c.output(t))
				wantLines(t, expectedSpans, c.spans)
				if strings.Contains(c.log.String(), "of no use") {
					t.Errorf("the worker's folder was not used:\n%s", &c.log)
				}
			})
		})
	}
}

// A testCluster is brokers in memory, and a sink that cannot join their transactions.
type testCluster struct {
	*world
	brokers *memlog.Log
	ledger  ledger
	until   local.Until
	workers int
}

func loadCluster(t *testing.T) *testCluster {
	t.Helper()
	c := &testCluster{world: resumingWorld()}
	var dump memlog.Dump
	check(t, json.Unmarshal([]byte(read(t, topicsFile)), &dump))
	check(t, json.Unmarshal([]byte(read(t, ledgerFile)), &c.ledger))
	c.brokers = memlog.Load(dump)
	return c
}

func openShelf(t *testing.T) *pebblestore.Shelf {
	t.Helper()
	shelf, err := pebblestore.OpenShelf(shelfFolder, false)
	check(t, err)
	t.Cleanup(func() { check(t, shelf.Close()) })
	return shelf
}

func (c *testCluster) binding(t *testing.T) cluster.Binding {
	t.Helper()
	topics, settings := map[string]string{}, map[string]spec.Source{}
	for name := range inputFiles {
		topics[name], settings[name] = name, spec.Source{Finite: name == "owners" || c.until == local.End}
	}
	return cluster.Binding{
		Pipeline: c.bind(t, spec.Spec{Sources: settings}), Client: c.brokers, Shares: shares, Until: c.until,
		Sources: topics, Sinks: sinkTopics, Connectors: map[string]connect.Sink{"copies": c.ledger},
	}
}

func (c *testCluster) start(t *testing.T, disk cluster.Disk) (*cluster.Worker, error) {
	t.Helper()
	c.workers++
	return cluster.Start(t.Context(), cluster.Config{Binding: c.binding(t), Disk: disk, Name: fmt.Sprint("worker-", c.workers), Engine: c.engineConfig()})
}

// run has a worker for each disk until a condition holds, after which nothing is committed.
func (c *testCluster) run(t *testing.T, isDone func() bool, disks ...cluster.Disk) {
	t.Helper()
	var players []player
	for _, disk := range disks {
		worker, err := c.start(t, disk)
		check(t, err)
		defer func() { check(t, worker.Close()) }()
		players = append(players, worker)
	}
	c.play(t, isDone, players...)
}

func (c *testCluster) finish(t *testing.T, disks ...cluster.Disk) {
	t.Helper()
	c.run(t, func() bool {
		offsets, err := c.brokers.Committed(t.Context(), names.Group)
		check(t, err)
		for share := range shares {
			if offsets[broker.Partition{Topic: names.Shuffle, Index: share}].Note != cluster.NoteComplete {
				return false
			}
		}
		return true
	}, disks...)
}

func (c *testCluster) output(t *testing.T) (lines []string) {
	t.Helper()
	for sink, topic := range sinkTopics {
		check(t, cluster.ReadTopic(t.Context(), c.brokers, topic, func(value []byte) error {
			lines = append(lines, outputOf(t, sink, string(value))...)
			return nil
		}))
	}
	for _, text := range c.ledger {
		lines = append(lines, outputOf(t, "copies", text)...)
	}
	return lines
}

// unreadRecords counts those in the parcels that their shares have yet to read.
func (c *testCluster) unreadRecords(t *testing.T) (unread int) {
	t.Helper()
	dump := c.brokers.Dump()
	for share, partition := range dump.Topics[names.Shuffle].Partitions {
		for _, parcel := range partition.Records {
			if parcel.Offset >= dump.Groups[names.Group].Offsets[names.Shuffle][share].At {
				_, err := local.EachMessage(parcel.Value, func(_, _ string, records int, _ []byte) { unread += records })
				check(t, err)
			}
		}
	}
	return unread
}

func writeKafka(t *testing.T) {
	whole := newCluster(t)
	whole.send(t, 0, eventsPerSource)
	whole.service.isDown = false
	whole.finish(t, new(store.MemoryShelf))

	// The workers catch up with part of the input, and crash in the first epoch of the rest.
	const part = 7
	c, disks := newCluster(t), []cluster.Disk{openShelf(t), new(store.MemoryShelf)}
	copied := func() int { return strings.Count(c.ledger[0]+c.ledger[1], "\n") }
	c.until = local.Stopped
	c.send(t, 0, part)
	c.run(t, func() bool { return copied() == part*len(eventSources) && c.unreadRecords(t) == 0 }, disks...)
	c.send(t, part, eventsPerSource)
	published := maps.Clone(c.ledger)
	c.run(t, func() bool { return !maps.Equal(c.ledger, published) }, disks...)
	if c.unreadRecords(t) == 0 {
		t.Error("no parcel has records that are unread")
	}
	var stores []store.Store
	stored, err := cluster.OpenStored(t.Context(), admin{c.brokers}, pipelineID)
	check(t, err)
	for share := range shares {
		entries, err := stored.Read(t.Context(), share, []byte{})
		check(t, err)
		stores = append(stores, entries)
	}
	wantMidRun(t, store.LoggedOutbox, stores...)

	c.brokers.Compact(names.State, false)
	for path, value := range map[string]any{topicsFile: c.brokers.Dump(), ledgerFile: published} {
		text, err := json.Marshal(value)
		check(t, err)
		write(t, path, string(text)+"\n")
	}
	write(t, expectedOutput, asText(whole.output(t)))
	write(t, expectedSpans, asText(without(whole.spans, c.spans)))
}

// newCluster has a topic for each source, and the table's records.
func newCluster(t *testing.T) *testCluster {
	c := &testCluster{world: writingWorld(), brokers: new(memlog.Log), ledger: ledger{}}
	for _, topic := range append([]string{"owners", "results"}, eventSources...) {
		check(t, c.brokers.Create(t.Context(), broker.NewTopic{Name: topic, Partitions: shares, MaxRecordBytes: 1 << 20}))
	}
	for i, o := range owners {
		c.produce(t, "owners", i, o)
	}
	c.produce(t, "lines", 0, "no event")
	return c
}

// send adds a range of each source's events.
func (c *testCluster) send(t *testing.T, from, to int) {
	for i, source := range eventSources {
		for n := from; n < to; n++ {
			c.produce(t, source, n, eventsOf(i)[n])
		}
	}
}

// produce gives a topic's nth record a key and a header, which files cannot.
func (c *testCluster) produce(t *testing.T, topic string, n int, value any) {
	encoded, err := json.Marshal(value)
	check(t, err)
	name := fmt.Append(nil, topic, n)
	check(t, c.brokers.Append(t.Context(), &broker.Record{Topic: topic, Record: connect.Record{
		Key: name, Value: encoded, Time: began, Headers: []connect.Header{{Key: "from", Value: name}}, Partition: n % shares,
	}}))
}

// A ledger is a shared sink, as a table in Postgres is. It has a text for each share, whose length is the position.
type ledger map[int]string

type ledgerWriter struct {
	ledger    ledger
	share, at int
}

func (ledger) Frame(payload []byte, r *connect.Record) ([]byte, error) {
	return append(append(payload, r.Value...), '\n'), nil
}

func (l ledger) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	return l.OpenFor(ctx, connect.Owner{}, position)
}

func (l ledger) OpenFor(_ context.Context, owner connect.Owner, position []byte) (connect.Writer, error) {
	at, _ := binary.Uvarint(position)
	return &ledgerWriter{l, owner.Share, int(at)}, nil
}

func (w *ledgerWriter) Publish(_ context.Context, payloads [][]byte) error {
	w.ledger[w.share] = w.ledger[w.share][:w.at] + string(bytes.Join(payloads, nil))
	w.at = len(w.ledger[w.share])
	return nil
}

func (w *ledgerWriter) Position() []byte { return binary.AppendUvarint(nil, uint64(w.at)) }
func (*ledgerWriter) Close() error       { return nil }
