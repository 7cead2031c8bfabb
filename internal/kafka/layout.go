package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirstream/weir/internal/broker"
)

// How old a topic's layout may be.
const (
	// usualAge bounds how long a leader that was replaced without knowing it can keep a reader waiting.
	usualAge = time.Minute
	// ageAfterFailure lets the many cursors that one broker's failure upsets share a lookup.
	ageAfterFailure = 50 * time.Millisecond
)

// missingGrace is how long a topic that was there may be unknown before it counts as deleted.
// Brokers hear of a new topic one after another.
const missingGrace = 2 * time.Second

// A layout says where a topic's partitions are. It never changes.
type layout struct {
	id      [16]byte
	leaders []leader
}

// A leader's node is negative while the partition has none.
type leader struct{ node, epoch int32 }

// A topicCache holds what was last learned about a topic.
type topicCache struct {
	// described is what the runtime was last told. Reads and writes are held to its ID.
	described atomic.Pointer[broker.Topic]
	// isDoubted says that a write has failed since the last lookup, so a leader may have changed.
	isDoubted atomic.Bool

	// turn is held for a lookup, and guards the fields below.
	turn chan struct{}
	// layout outlasts lookups that fail.
	layout       layout
	err          error
	lookedUp     time.Time
	hasExisted   bool
	missingSince time.Time
}

func (c *client) cacheOf(topic string) *topicCache {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.topics[topic] == nil {
		c.topics[topic] = &topicCache{turn: make(chan struct{}, 1)}
	}
	return c.topics[topic]
}

// layoutOf makes one try to find a topic's layout, unless there is a recent enough result.
func (c *client) layoutOf(ctx context.Context, topic string, maxAge time.Duration) (layout, error) {
	cache := c.cacheOf(topic)
	select {
	case cache.turn <- struct{}{}:
		defer func() { <-cache.turn }()
	case <-ctx.Done():
		return layout{}, ctx.Err()
	}
	if cache.err != nil || cache.isDoubted.Load() {
		maxAge = min(maxAge, ageAfterFailure)
	}
	if time.Since(cache.lookedUp) < maxAge {
		return cache.layout, cache.err
	}
	found, err := c.lookUp(ctx, topic)
	switch {
	case ctx.Err() != nil:
		return layout{}, ctx.Err()
	case err == nil:
		cache.layout, cache.hasExisted, cache.missingSince = found.noOlderThan(cache.layout), true, time.Time{}
		cache.isDoubted.Store(false)
	case isTransient(err):
		cache.missingSince = time.Time{}
	case errors.Is(err, broker.ErrNoTopic) && cache.hasExisted:
		if cache.missingSince.IsZero() {
			cache.missingSince = time.Now()
		}
		if time.Since(cache.missingSince) < missingGrace {
			err = transient{fmt.Errorf("a broker does not know topic %q", topic)}
		}
	}
	cache.err, cache.lookedUp = err, time.Now()
	return cache.layout, err
}

// noOlderThan keeps the leaders that are known to be later. A broker that lags, or is cut off from
// the controller, names an earlier one, which may answer for a log that has since grown elsewhere.
func (l layout) noOlderThan(known layout) layout {
	if l.id != known.id || l.id == [16]byte{} {
		return l
	}
	leaders := slices.Clone(l.leaders)
	for i, last := range known.leaders {
		if i == len(leaders) {
			leaders = append(leaders, last)
		} else if leaders[i].epoch >= 0 && leaders[i].epoch < last.epoch {
			leaders[i] = last
		}
	}
	return layout{l.id, leaders}
}

func (c *client) lookUp(ctx context.Context, topic string) (layout, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &topic}}
	request.AllowAutoTopicCreation = false
	response, err := ask[*kmsg.MetadataResponse](ctx, c.conn, request)
	if err == nil && len(response.Topics) != 1 {
		err = errLeftOut
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return layout{}, fmt.Errorf("topic %q: %w", topic, broker.ErrNoTopic)
	case errors.Is(err, kerr.InvalidTopicException):
		return layout{}, fmt.Errorf("%q cannot be a topic's name: use up to 249 letters, digits, dots, dashes and underscores", topic)
	case err != nil:
		return layout{}, explain(err, fmt.Sprintf("looking up topic %q", topic), onTopic("Describe", topic))
	}
	partitions := response.Topics[0].Partitions
	found := layout{id: response.Topics[0].TopicID, leaders: make([]leader, len(partitions))}
	for _, p := range partitions {
		if p.Partition < 0 || int(p.Partition) >= len(partitions) {
			return layout{}, errLeftOut
		}
		found.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
	}
	return found, nil
}

var errLeftOut = transient{errors.New("a broker's answer left out what was asked for")}

// leaderOf makes one try to find a partition's leader, in the topic that has that ID.
func (c *client) leaderOf(ctx context.Context, p broker.Partition, topicID [16]byte, maxAge time.Duration) (leader, error) {
	found, err := c.layoutOf(ctx, p.Topic, maxAge)
	if err != nil {
		return leader{}, err
	}
	if found.id != topicID {
		return leader{}, fmt.Errorf("topic %q was deleted and made again while in use, so its offsets no longer mean what they did", p.Topic)
	}
	return found.leaderOf(p)
}

func (l layout) leaderOf(p broker.Partition) (leader, error) {
	if p.Index < 0 || p.Index >= len(l.leaders) {
		return leader{}, fmt.Errorf("topic %q has no partition %d: it has %d", p.Topic, p.Index, len(l.leaders))
	}
	if l.leaders[p.Index].node < 0 {
		return leader{}, transient{fmt.Errorf("%s has no leader", nameOf(p))}
	}
	return l.leaders[p.Index], nil
}

func nameOf(p broker.Partition) string {
	return fmt.Sprintf("partition %d of topic %q", p.Index, p.Topic)
}
