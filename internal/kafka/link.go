package kafka

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A link is a set of connections to the brokers, each made when it is first needed. A broker answers
// a connection's requests in order, so work that must not queue behind other work has its own link.
//
// franz-go takes its seeds in turn, so a dead one in kafka.brokers would fail requests for ever.
// A link gives it one seed, and changes that only after a failure.
type link struct {
	*kgo.Client
	seeds []string

	mu sync.Mutex
	// reseeds counts the changes of seed, so that requests which fail together make one.
	reseeds int
}

func (c *client) open(options ...kgo.Opt) (*link, error) {
	conn, err := c.security.open(c.firstSeed, options...)
	if err != nil {
		return nil, err
	}
	return &link{Client: conn, seeds: c.settings.Brokers}, nil
}

// Request sends a request to whichever broker it is for.
func (l *link) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	l.mu.Lock()
	reseeds := l.reseeds
	l.mu.Unlock()
	response, err := l.Client.Request(ctx, request)
	if _, isAnswer := errors.AsType[*kerr.Error](err); err == nil || isAnswer || errors.Is(err, context.Canceled) {
		return response, err
	}
	l.reseed(reseeds)
	// franz-go keeps a coordinator for as long as it can be dialled, as a frozen one can, or one
	// behind a proxy. It looks for another once that broker is no longer listed.
	if request.Key() != kmsg.Metadata.Int16() && ctx.Err() == nil {
		l.relearn(ctx)
	}
	return response, err
}

// reseed changes the seed, unless that has been done since there were so many changes.
func (l *link) reseed(reseeds int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reseeds == reseeds && len(l.seeds) > 1 {
		l.reseeds++
		_ = l.UpdateSeedBrokers(l.seeds[rand.IntN(len(l.seeds))]) // The addresses have been checked.
	}
}

// relearn asks where the brokers are, for one may come back at another address.
func (l *link) relearn(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = l.Request(ctx, brokersRequest())
}
