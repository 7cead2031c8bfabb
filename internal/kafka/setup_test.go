package kafka

import (
	"bytes"
	"context"
	"flag"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"go.uber.org/goleak"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/broker/brokertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more of them than there are cores can run at once.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

func settingsFor(brokers []string) spec.Kafka {
	return spec.Kafka{Brokers: brokers, ConnectTimeout: time.Minute, SessionTimeout: 6 * time.Second, TransactionTimeout: 30 * time.Second}
}

// A rig is a client with its log.
type rig struct {
	*brokertest.Rig
	log *logBook
}

func newRig(t *testing.T, cluster *kafkatest.Cluster, changes ...func(*spec.Kafka)) rig {
	log := &logBook{}
	return rig{brokertest.NewRig(t, connector(cluster, log, changes...)), log}
}

func (r rig) internals() *client {
	if tidy, ok := r.Client.(tidyClient); ok {
		return tidy.Client.(*client)
	}
	return r.Client.(*client)
}

func connector(cluster *kafkatest.Cluster, log *logBook, changes ...func(*spec.Kafka)) func(*testing.T) broker.Client {
	return func(t *testing.T) broker.Client {
		t.Helper()
		settings := settingsFor(cluster.Brokers)
		for _, change := range changes {
			change(&settings)
		}
		c, err := Connect(t.Context(), settings, slog.New(slog.NewTextHandler(log, nil)))
		if err != nil {
			t.Fatal(err)
		}
		if cluster.Fake != nil || cluster.Admin == nil {
			return c
		}
		return tidyClient{c, t, cluster}
	}
}

// A tidyClient removes the topics that it made, and their groups, from brokers that outlive the test.
type tidyClient struct {
	broker.Client
	t       *testing.T
	cluster *kafkatest.Cluster
}

func (c tidyClient) Create(ctx context.Context, topic broker.NewTopic) error {
	c.t.Cleanup(func() {
		_, _ = c.cluster.Admin.DeleteGroups(context.Background(), topic.Name)
		_, _ = c.cluster.Admin.DeleteTopics(context.Background(), topic.Name)
	})
	return c.Client.Create(ctx, topic)
}

// oldTransactions makes the fake broker one from before transaction.version 2.
func oldTransactions() kfake.Opt { return kfake.MaxVersions(kversion.V3_8_0()) }

// withEitherProtocol runs a test on a fake broker with transaction.version 2, and on one without.
func withEitherProtocol(t *testing.T, test func(*testing.T, *kafkatest.Cluster)) {
	t.Parallel()
	t.Run("new", func(t *testing.T) { t.Parallel(); test(t, kafkatest.Fake(t)) })
	t.Run("old", func(t *testing.T) { t.Parallel(); test(t, kafkatest.Fake(t, oldTransactions())) })
}

type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBook) count(words string) int { return strings.Count(l.String(), words) }

// wantError checks that an error is one line with all these words.
func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got the error %q, want one line with %q", err, word)
		}
	}
}

// observe calls see with each request that reaches the fake broker, on the broker's goroutine.
func observe(cluster *kafkatest.Cluster, see func(kmsg.Request)) {
	cluster.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.Fake.KeepControl()
		see(request)
		return nil, nil, false
	})
}
