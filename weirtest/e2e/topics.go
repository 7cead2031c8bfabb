package e2e

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/testkit"
)

// topics are those of a pipeline's sources and sinks. They are the runner's [testkit.Remote].
type topics struct {
	t        testing.TB
	settings *testkit.Settings
	kafka    *kafkatest.Cluster
	names    cluster.Names

	pipeline   *plan.Bound
	byEndpoint map[testkit.EndpointID]string
	// sent counts the records that the test has sent.
	sent  int
	sinks map[string]*sinkReader
}

// A sinkReader has read a sink's topic up to some offsets.
type sinkReader struct {
	topic   string
	offsets []int64
	untaken []connect.Record
}

func newTopics(t testing.TB, settings *testkit.Settings) *topics {
	t.Helper()
	ts := &topics{t: t, settings: settings, byEndpoint: map[testkit.EndpointID]string{}, sinks: map[string]*sinkReader{}}
	if list := cmp.Or(strings.Join(settings.Cluster.Brokers, ","), *brokersFlag, os.Getenv(kafkatest.BrokersVariable)); list != "" {
		brokers := strings.Split(list, ",")
		login, err := loginOf(settings, brokers)
		if err != nil {
			t.Fatalf("%v", err)
		}
		ts.kafka = kafkatest.Connect(t, brokers, login...)
	} else {
		ts.kafka = kafkatest.Fake(t)
	}
	ts.names = cluster.NamesOf(ts.kafka.Name("pipeline"))
	return ts
}

// loginOf follows the test's overrides and not its spec, as the workers do.
func loginOf(settings *testkit.Settings, brokers []string) ([]kgo.Opt, error) {
	overridden, err := testkit.Settings{Overrides: settings.Overrides}.LoadSpec()
	if err != nil {
		return nil, err
	}
	overridden.Kafka.Brokers = brokers
	return kafka.Security(overridden.Kafka)
}

func (ts *topics) Open(pipeline *plan.Bound) {
	ts.t.Helper()
	ts.pipeline = pipeline
	for _, name := range pipeline.Names().Sources {
		ts.create(testkit.EndpointID{Kind: "source", Name: name})
	}
	for _, name := range pipeline.Names().Sinks {
		topic := ts.create(testkit.EndpointID{Kind: "sink", Name: name})
		ts.sinks[name] = &sinkReader{topic: topic, offsets: ts.kafka.Ends(topic)}
	}
}

func (ts *topics) create(id testkit.EndpointID) (topic string) {
	ts.t.Helper()
	partitions := ts.settings.Endpoints[id].PartitionsOr(testkit.DefaultPartitions)
	if id == (testkit.EndpointID{Kind: "sink", Name: deadletter.Sink}) {
		partitions = 1
	}
	ts.byEndpoint[id] = ts.kafka.Topic(id.Kind+"."+id.Name, partitions)
	return ts.byEndpoint[id]
}

// bindings returns the flags that bind every source and sink, whatever the spec binds them to.
func (ts *topics) bindings() (flags []string) {
	for _, id := range slices.SortedFunc(maps.Keys(ts.byEndpoint), func(a, b testkit.EndpointID) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name))
	}) {
		if !ts.isInPostgres(id) {
			flags = append(flags, "--"+id.Kind, id.Name+"=kafka:"+ts.byEndpoint[id])
		}
	}
	return flags
}

// isInPostgres reports whether the test itself, and not its spec, has bound a sink to a table.
func (ts *topics) isInPostgres(id testkit.EndpointID) bool {
	return id.Kind == "sink" && slices.ContainsFunc(ts.settings.Overrides, func(override [2]string) bool {
		return override[0] == "sinks."+id.Name+".to" && postgresURL.MatchString(override[1])
	})
}

var postgresURL = regexp.MustCompile(`(?s)postgres(ql)?://.*`)

func (ts *topics) ofSource(name string) string {
	return ts.byEndpoint[testkit.EndpointID{Kind: "source", Name: name}]
}

func (ts *topics) Send(source string, records []connect.Record) {
	ts.t.Helper()
	const mostAtOnce = 50_000
	for some := range slices.Chunk(records, mostAtOnce) {
		converted := make([]*kgo.Record, len(some))
		for i := range some {
			converted[i] = toKafka(&some[i])
		}
		ts.kafka.Produce(ts.ofSource(source), converted...)
	}
	ts.sent += len(records)
}

// fetch reads what a sink has gained, and returns how many of its records the test has not taken.
func (ts *topics) fetch(sink string) int {
	ts.t.Helper()
	if ts.isInPostgres(testkit.EndpointID{Kind: "sink", Name: sink}) {
		ts.t.Fatalf("sink %q is bound to Postgres: wait for e2e.CaughtUp, and query its table", sink)
	}
	s := ts.sinks[sink]
	ends := ts.kafka.Ends(s.topic)
	for _, record := range ts.kafka.ReadRange(s.topic, s.offsets, ends) {
		s.untaken = append(s.untaken, fromKafka(record))
	}
	s.offsets = ends
	return len(s.untaken)
}

func (ts *topics) Written(sink string) (records []connect.Record) {
	ts.t.Helper()
	ts.fetch(sink)
	records, ts.sinks[sink].untaken = ts.sinks[sink].untaken, nil
	return records
}

func toKafka(r *connect.Record) *kgo.Record {
	record := &kgo.Record{Key: r.Key, Value: r.Value, Timestamp: r.Time, Partition: int32(r.Partition)}
	if r.Value == nil && !r.Tombstone {
		record.Value = []byte{}
	}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader(header))
	}
	return record
}

// timeHeader holds an event time that a topic would not take as a record's timestamp.
const timeHeader = "weir-time"

func fromKafka(r *kgo.Record) connect.Record {
	record := connect.Record{Key: r.Key, Value: r.Value, Time: r.Timestamp.UTC(), Tombstone: r.Value == nil, Partition: int(r.Partition)}
	for _, header := range r.Headers {
		record.Headers = append(record.Headers, connect.Header(header))
	}
	if last := len(r.Headers) - 1; last >= 0 && r.Headers[last].Key == timeHeader {
		if at, err := time.Parse(time.RFC3339, string(r.Headers[last].Value)); err == nil {
			record.Time, record.Headers = at, record.Headers[:last]
		}
	}
	return record
}
