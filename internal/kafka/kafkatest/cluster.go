// Package kafkatest gives a test brokers, topics of its own, and plain ways to write and read them.
//
// The brokers are in the test's process, unless WEIR_TEST_BROKERS names real ones:
//
//	export WEIR_TEST_BROKERS=$(scripts/kafka start /tmp/kafka)
package kafkatest

import (
	"context"
	"crypto/rand"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/internal/kafka/throwaway"
)

// BrokersVariable is the environment variable that lists real brokers, with commas between them.
const BrokersVariable = "WEIR_TEST_BROKERS"

// patience bounds each call. It is long because only a test that is failing waits it out.
const patience = 2 * time.Minute

// A Cluster is the brokers as one test sees them. Its methods fail the test on an error.
type Cluster struct {
	// Brokers lists their addresses.
	Brokers []string
	// Fake is the in-process broker, for its fault hooks. It is nil if the brokers are real.
	Fake *kfake.Cluster
	// Admin does what this package has no method for.
	Admin *kadm.Client

	t       testing.TB
	prefix  string
	options []kgo.Opt
	client  *kgo.Client
}

// Start returns the brokers of WEIR_TEST_BROKERS, or else an in-process one.
func Start(t testing.TB) *Cluster {
	t.Helper()
	if os.Getenv(BrokersVariable) != "" {
		return Real(t)
	}
	return Fake(t)
}

// Fake starts an in-process broker, whatever the environment says.
func Fake(t testing.TB, options ...kfake.Opt) *Cluster {
	t.Helper()
	broker, err := throwaway.Start(throwaway.AnyPort, options...)
	if err != nil {
		t.Fatalf("cannot start the in-process broker: %v", err)
	}
	t.Cleanup(broker.Close)
	c := connect(t, broker.ListenAddrs())
	c.Fake = broker.Cluster
	return c
}

// Real returns the brokers of WEIR_TEST_BROKERS, and skips the test if there are none.
func Real(t testing.TB) *Cluster {
	t.Helper()
	NeedReal(t)
	return Connect(t, strings.Split(os.Getenv(BrokersVariable), ","))
}

// NeedReal skips the test unless the environment asks for real brokers.
func NeedReal(t testing.TB) {
	t.Helper()
	if os.Getenv(BrokersVariable) == "" {
		t.Skipf("this needs a real broker: export %s=$(scripts/kafka start /tmp/kafka)", BrokersVariable)
	}
}

// Connect uses brokers that outlive the test. When the test ends, it removes the topics and groups
// whose names begin with one that [Cluster.Name] returned.
func Connect(t testing.TB, brokers []string, options ...kgo.Opt) *Cluster {
	t.Helper()
	c := connect(t, brokers, options...)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err := c.client.Ping(ctx); err != nil {
		t.Fatalf("no broker answers at %s: %v", c.List(), err)
	}
	t.Cleanup(c.removeOwn)
	return c
}

var unfitForTopic = regexp.MustCompile(`[^A-Za-z0-9]+`)

func connect(t testing.TB, brokers []string, options ...kgo.Opt) *Cluster {
	t.Helper()
	test := unfitForTopic.ReplaceAllString(t.Name(), "-")
	c := &Cluster{
		Brokers: brokers, t: t,
		prefix:  test[:min(len(test), 60)] + "-" + strings.ToLower(rand.Text()[:10]) + "-",
		options: append([]kgo.Opt{kgo.SeedBrokers(brokers...), kgo.MetadataMinAge(50 * time.Millisecond)}, options...),
	}
	c.client = c.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(50))
	c.Admin = kadm.NewClient(c.client)
	return c
}

// List returns the brokers' addresses with commas between them.
func (c *Cluster) List() string { return strings.Join(c.Brokers, ",") }

// Name returns a name for a topic, a group or a pipeline that no other test has.
func (c *Cluster) Name(base string) string { return c.prefix + base }

// Client returns a new client, which is closed when the test ends.
func (c *Cluster) Client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client := c.newClient(options...)
	c.t.Cleanup(client.Close)
	return client
}

func (c *Cluster) newClient(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(slices.Concat(c.options, options)...)
	if err != nil {
		c.t.Fatalf("cannot make a client for %s: %v", c.List(), err)
	}
	return client
}

// retry tries until it succeeds: a real broker refuses for a moment after a restart or a new topic.
func (c *Cluster) retry(what string, try func(context.Context) error) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for err := try(ctx); err != nil; err = try(ctx) {
		select {
		case <-ctx.Done():
			c.t.Fatalf("cannot %s at %s: %v", what, c.List(), err)
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func (c *Cluster) removeOwn() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	isOthers := func(name string) bool { return !strings.HasPrefix(name, c.prefix) }
	// A group whose last member was killed cannot be removed yet. It lapses by itself.
	if groups, err := c.Admin.ListGroups(ctx); err == nil {
		_, _ = c.Admin.DeleteGroups(ctx, slices.DeleteFunc(groups.Groups(), isOthers)...)
	}
	topics, err := c.topicNames(ctx)
	if topics = slices.DeleteFunc(topics, isOthers); len(topics) > 0 {
		var deleted kadm.DeleteTopicResponses
		if deleted, err = c.Admin.DeleteTopics(ctx, topics...); err == nil {
			err = deleted.Error()
		}
	}
	if err != nil {
		c.t.Logf("the topics %s* may be left at %s: %v", c.prefix, c.List(), err)
	}
}
