package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/kafka/throwaway"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

type (
	event = clustertest.Event
	count = clustertest.Count
)

var events, counts = clustertest.Events, clustertest.Counts

// launch calls e2e.Start or e2e.Run for one of the test pipelines.
func launch(t testing.TB, how func(testing.TB, func(*weir.Pipeline), ...e2e.Option) *e2e.Cluster, pipeline string, options ...e2e.Option) *e2e.Cluster {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	return how(t, clustertest.Pipelines[pipeline], append([]e2e.Option{e2e.Program(clustertest.Program), e2e.Env(clustertest.Choice, pipeline)}, options...)...)
}

func countOf(user string, n int64) count { return count{User: user, N: n, Version: 1} }

var quickFailover = weirtest.Set("kafka.session_timeout", 2*time.Second)

func TestCountGoesOnThroughWhatATestDoesToItsWorkers(t *testing.T) {
	t.Parallel()
	c := launch(t, e2e.Start, "counting", e2e.Workers(1), quickFailover, weirtest.Input(events, event{User: "ann"}))
	e2e.Output(c, counts).InOrder(countOf("ann", 1))
	w := c.Workers()[0]
	for i, change := range []func(){
		func() { w.Stop(); w.Start() },
		func() { w.Kill(); w.Wipe(); w.Start() },
		func() { c.AddWorker(); c.Wait(e2e.Running); w.Stop() },
	} {
		change()
		e2e.SendTo(c, events, i, event{User: "ann"})
		e2e.Output(c, counts).InOrder(countOf("ann", int64(i+2)))
	}
	c.End()
	e2e.Output(c, counts).Empty()
}

func TestRecordsKeepTheirKeysTimesHeadersAndTombstones(t *testing.T) {
	t.Parallel()
	at := time.Date(2001, 2, 3, 4, 5, 6, 7e6, time.UTC)
	sent := []weirtest.Record[event]{
		{Key: "ann", Value: event{User: "ann", Amount: 5}, Time: at, Headers: []connect.Header{{Key: "from", Value: []byte("test")}}},
		{Key: "ann", Tombstone: true, Time: at.Add(time.Second)},
	}
	c := launch(t, e2e.Start, "copying", e2e.Workers(1), weirtest.Partitions(clustertest.Copies, 1))
	e2e.SendRecords(c, events, sent...)
	if diff := cmp.Diff(sent, e2e.Output(c, clustertest.Copies).Raw()); diff != "" {
		t.Errorf("(-sent +written):\n%s", diff)
	}
	e2e.SendBytes(c, events, []byte("not JSON"), nil)
	c.DeadLetters().Reasons(deadletter.Undecodable, deadletter.Undecodable)
}

func TestProductionSpecRunsAsItIs(t *testing.T) {
	t.Parallel()
	c := launch(t, e2e.Run, "counting", weirtest.SpecFile("testdata/production.yaml"), weirtest.Input(events, event{User: "ann"}))
	e2e.Output(c, counts).InOrder(countOf("ann", 1))
}

func TestBrokersThatWantALoginAreGivenTheTests(t *testing.T) {
	t.Parallel()
	broker, err := throwaway.Start(throwaway.AnyPort, kfake.EnableSASL(), kfake.Superuser("PLAIN", "tester", "made-up"))
	check(t, err)
	t.Cleanup(broker.Close)
	c := launch(t, e2e.Run, "counting", e2e.Brokers(broker.Address()), e2e.Workers(1), weirtest.SpecFile("testdata/production.yaml"),
		weirtest.Set("kafka.sasl.mechanism", "plain"), weirtest.Set("kafka.sasl.user", "tester"), weirtest.Set("kafka.sasl.password", "made-up"),
		weirtest.Input(events, event{User: "ann"}))
	e2e.Output(c, counts).InOrder(countOf("ann", 1))
	story, err := os.ReadFile(filepath.Join(e2e.LogsOf(c), "test.log"))
	check(t, err)
	if strings.Contains(string(story), "made-up") {
		t.Errorf("the password is in the log:\n%s", story)
	}
}

func TestEndlessVisitorGoesOnUntilItIsToldToComplete(t *testing.T) {
	t.Parallel()
	c := launch(t, e2e.Run, "visiting", weirtest.Set("steps.visit.visitor.endless", true), weirtest.Input(events, event{User: "ann"}))
	visits := e2e.WaitForOutput(c, counts, 2)
	visits.Each(max(2, len(visits.Values())), func(c count) bool { return c == countOf("ann", 1) })
	c.CompleteVisitor("visit")
	c.Wait(e2e.Complete)
}

func TestEachKindOfFaultStrikesAndTheCountsAreExact(t *testing.T) {
	t.Parallel()
	input, want := clustertest.Load(600, 20, 3)
	for _, kind := range []e2e.Fault{e2e.Kill, e2e.LoseDisk, e2e.Pause, e2e.Restart} {
		t.Run(string(kind), func(t *testing.T) {
			needSignals(t)
			t.Parallel()
			c := launch(t, e2e.Run, "counting", weirtest.InputRecords(events, input...), e2e.Faults(1, kind))
			e2e.Output(c, counts).PerKey(clustertest.UserOf, want...)
			if !slices.Equal(c.Faults(), []e2e.Fault{kind}) {
				t.Errorf("the faults were %q", c.Faults())
			}
		})
	}
}

func TestActionComesInTheMiddleOfTheWork(t *testing.T) {
	t.Parallel()
	input, want := clustertest.Load(600, 20, 3)
	var before []count
	c := launch(t, e2e.Run, "counting", e2e.Workers(1), weirtest.InputRecords(events, input...), e2e.When(0.5, func(c *e2e.Cluster) {
		w := c.Workers()[0]
		w.Stop()
		before = e2e.WaitForOutput(c, counts, 0).Values()
		w.Start()
	}))
	after := e2e.Output(c, counts).Values()
	if len(before)+len(after) != len(want) || len(after) == 0 {
		t.Errorf("of %d counts, %d came before the action and %d after it", len(want), len(before), len(after))
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
