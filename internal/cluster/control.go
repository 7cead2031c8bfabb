package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/version"
)

// control is what a pipeline's workers must agree on, kept in a compacted topic of one partition.
//
// A key's last value stands, except that a pinned one is written under its key, a # and its writer's
// name, so that compaction keeps them all, and the first stands.
type control struct {
	client broker.Client
	topic  string

	mu     sync.Mutex
	next   int64
	values map[string][]byte
}

// The keys, or their starts.
const (
	layoutKey   = "layout"
	topicsKey   = "topics"
	startKey    = "start/"
	endKey      = "end/"
	completeKey = "complete/"
)

func newControl(client broker.Client, id string) *control {
	return &control{client: client, topic: NamesOf(id).Control, values: map[string][]byte{}}
}

// refresh reads what has been written since it was last called. Each value starts with its format,
// and one that is newer fails it, whatever its key.
func (c *control) refresh(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ends, err := c.client.Offsets(ctx, c.topic, broker.Newest)
	if err != nil {
		return err
	}
	var unreadable error
	err = readRange(ctx, c.client, broker.Partition{Topic: c.topic}, c.next, ends[0], func(r *connect.Record) {
		if len(r.Value) > 0 && unreadable == nil {
			unreadable = version.Check("topic "+c.topic, uint64(r.Value[0]))
		}
		key, _, isPinned := strings.Cut(string(r.Key), "#")
		if !isPinned || c.values[key] == nil {
			c.values[key] = r.Value
		}
	})
	if errors.Is(err, broker.ErrOutOfRange) {
		return fmt.Errorf("records have been deleted from topic %s, which must keep them all: start over with the reset command or a new id", c.topic)
	}
	if err = cmp.Or(err, unreadable); err == nil {
		c.next = ends[0]
	}
	return err
}

// readRange visits some of a partition's records, and waits for them.
func readRange(ctx context.Context, client broker.Client, from broker.Partition, start, end int64, visit func(*connect.Record)) error {
	if start >= end {
		return nil
	}
	ready := make(chan struct{}, 1)
	cursor := client.Read(from, start, func() {
		select {
		case ready <- struct{}{}:
		default:
		}
	})
	defer cursor.Close()
	for {
		err := cursor.Read(end, func(_ int64, r *connect.Record) bool {
			visit(r)
			return true
		})
		if err != nil || cursor.Position() >= end {
			return err
		}
		select {
		case <-ready:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// keysAfter returns the rest of each key that has some start.
func (c *control) keysAfter(start string) (rests []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(c.values)) {
		if rest, found := strings.CutPrefix(key, start); found {
			rests = append(rests, rest)
		}
	}
	return rests
}

// lookUp returns a key's value as of the last refresh, or nil.
func lookUp[V any](c *control, key string) (*V, error) {
	c.mu.Lock()
	data := c.values[key]
	c.mu.Unlock()
	if len(data) == 0 {
		return nil, nil
	}
	value := new(V)
	if err := codec.CBOR[V]().Decode(data[1:], value); err != nil {
		return nil, fmt.Errorf("cannot read %q in topic %s: %w", key, c.topic, err)
	}
	return value, nil
}

func put[V any](ctx context.Context, c *control, key string, value *V) error {
	data, err := codec.CBOR[V]().Encode([]byte{version.Format}, value)
	if err != nil {
		return err
	}
	return c.client.Append(ctx, &broker.Record{Topic: c.topic, Record: connect.Record{Key: []byte(key), Value: data}})
}

// pin returns a key's first value. If it has none yet, it proposes one, unless the writer has no name.
func pin[V any](ctx context.Context, c *control, key, writer string, propose func() (V, error)) (*V, error) {
	if pinned, err := lookUp[V](c, key); pinned != nil || err != nil {
		return pinned, err
	}
	value, err := propose()
	if err != nil || writer == "" {
		return &value, err
	}
	if err := put(ctx, c, key+"#"+writer, &value); err != nil {
		return nil, err
	}
	if err := c.refresh(ctx); err != nil {
		return nil, err
	}
	return lookUp[V](c, key)
}

// CompleteVisitor tells every worker of a pipeline, present and future, that a step's endless
// visitor may make its last pass.
func CompleteVisitor(ctx context.Context, client broker.Client, id, step string) error {
	c := newControl(client, id)
	if _, err := client.Describe(ctx, c.topic); errors.Is(err, broker.ErrNoTopic) {
		return neverRan(id)
	} else if err != nil {
		return err
	}
	if err := c.refresh(ctx); err != nil {
		return err
	}
	return put(ctx, c, completeKey+step, new(true))
}
