package clustertest_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/clustertest/parity"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

// running returns the options for workers that run one of the test pipelines, and some more.
func running(pipeline string, more ...e2e.Option) []e2e.Option {
	return append([]e2e.Option{e2e.Program(clustertest.Program), e2e.Env(clustertest.Choice, pipeline)}, more...)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventFiles binds the source to files that hold twenty minutes of events, a little out of order and
// now and then late.
func eventFiles(t *testing.T, n, users, files int) e2e.Option {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	start, step := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), 20*time.Minute/time.Duration(n)
	contents := make([]bytes.Buffer, files)
	for i := range n {
		delay := time.Duration(random.Int64N(int64(clustertest.MaxDelay)))
		if i%1000 == 999 {
			delay += time.Minute
		}
		at := start.Add(time.Duration(i)*step - delay).Format(time.RFC3339Nano)
		fmt.Fprintf(&contents[i%files], `{"user":"u%d","at":%q,"amount":%d}`+"\n", random.IntN(users), at, 1+random.IntN(1000))
	}
	for i := range contents {
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".jsonl")), contents[i].Bytes(), 0o666))
	}
	return weirtest.Set("sources.events.from", filepath.Join(dir, "*.jsonl"))
}

func TestWindowsAreExactUnderAFewFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	t.Parallel()
	parity.Check(t, clustertest.Pipelines["windowing"], running("windowing", eventFiles(t, 20_000, 50, 3), e2e.Workers(3), e2e.Faults(4))...)
}

func TestMillionRecordsAreExactUnderTwentyFaultsAndABrokerRestart(t *testing.T) {
	// The last of the spare ones are due so near the end that the work may be over first.
	const faults, spare = 20, 2
	kafkatest.NeedReal(t)
	t.Parallel()
	broker := kafkatest.Private(t)
	c := parity.Check(t, clustertest.Pipelines["windowing"], running("windowing",
		eventFiles(t, 1_000_000, 2000, 6), e2e.Brokers(broker.Brokers...), e2e.Workers(3), weirtest.Timeout(8*time.Minute),
		e2e.Faults(faults+spare, e2e.Kill, e2e.Pause, e2e.LoseDisk, e2e.Pause),
		e2e.When(0.5, func(*e2e.Cluster) {
			broker.Kill()
			broker.Start()
		}))...)
	if got := len(c.Faults()); got < faults {
		t.Errorf("%d faults struck while work was in flight, want at least %d", got, faults)
	}
}
