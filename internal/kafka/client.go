// Package kafka implements the broker seam for Apache Kafka.
//
// franz-go supplies connections, logins, coordinator lookup and the protocol's messages. Its producer,
// consumer and group are not used: they resend, skip and commit by rules of their own, and spend a
// struct on each record. Here a request is sent once unless its caller knows that twice is safe, and
// records go straight into and out of batches.
package kafka

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/spec"
)

type client struct {
	settings spec.Kafka
	security security
	// firstSeed is the one of kafka.brokers that answered at the start.
	firstSeed string
	logger    *slog.Logger
	// life ends at Close.
	life context.Context
	end  context.CancelFunc

	// conn carries all that is not a fetch, a transaction or a group's business.
	conn    *link
	fetcher *fetcher
	outage  outage

	idleAppender        atomic.Pointer[writer]
	lastLeaseID         atomic.Uint64
	warnOldTransactions sync.Once

	mu      sync.Mutex
	topics  map[string]*topicCache
	members map[*member]struct{}
}

var _ broker.Client = (*client)(nil)

func newClient(settings spec.Kafka, security security, firstSeed string, logger *slog.Logger) (*client, error) {
	c := &client{
		settings:  settings,
		security:  security,
		firstSeed: firstSeed,
		logger:    logger,
		outage:    outage{logger: logger},
		topics:    map[string]*topicCache{},
		members:   map[*member]struct{}{},
	}
	var err error
	if c.conn, err = c.open(); err != nil {
		return nil, err
	}
	if c.fetcher, err = newFetcher(c); err != nil {
		c.conn.Close()
		return nil, err
	}
	c.life, c.end = context.WithCancel(context.Background())
	return c, nil
}

func (c *client) Trouble() error { return c.outage.current() }

func (c *client) Close() {
	c.mu.Lock()
	members := slices.Collect(maps.Keys(c.members))
	c.members = nil
	c.mu.Unlock()
	for _, m := range members {
		m.Close()
	}
	c.end()
	c.conn.Close()
	c.fetcher.close()
}
