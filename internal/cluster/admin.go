package cluster

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/catalog"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/version"
)

// Stored is what a pipeline has on the brokers, as a command sees it from outside the group.
type Stored struct {
	client  broker.Admin
	names   Names
	control *control
	topics  ownTopics
	layout  layout
}

// ErrNeverRan says that the brokers have nothing of a pipeline.
var ErrNeverRan = errors.New("give the spec or the id that its workers have")

func neverRan(id string) error {
	return fmt.Errorf("no pipeline %q has run on these brokers: %w", id, ErrNeverRan)
}

// OpenStored finds a pipeline by its control topic, whose records are what shows that topics of
// these names are Weir's.
func OpenStored(ctx context.Context, client broker.Admin, id string) (*Stored, error) {
	s := &Stored{client: client, names: NamesOf(id), control: newControl(client, id)}
	oldest, err := client.Offsets(ctx, s.names.Control, broker.Oldest)
	if errors.Is(err, broker.ErrNoTopic) {
		return nil, neverRan(id)
	} else if err != nil {
		return nil, err
	}
	s.control.next = oldest[0] // a reset must work even if records have been lost
	// What looks like a newer format is someone else's data if the topic lacks this key.
	if err := s.control.refresh(ctx); err != nil && (!errors.Is(err, version.ErrNewer) || s.control.values[topicsKey] != nil) {
		return nil, err
	}
	topics, err := lookUp[ownTopics](s.control, topicsKey)
	if err != nil {
		return nil, err
	} else if topics == nil || topics.Shuffle.Name != s.names.Shuffle || topics.State.Name != s.names.State {
		return nil, fmt.Errorf("topic %s does not describe a pipeline, so nothing shows that it, %s and %s are Weir's: "+
			"if they are, delete them with Kafka's own tools", s.names.Control, s.names.State, s.names.Shuffle)
	}
	recorded, err := lookUp[layout](s.control, layoutKey)
	if s.topics = *topics; recorded != nil {
		s.layout = *recorded
	}
	return s, err
}

// Catalog returns the states that the pipeline has had.
func (s *Stored) Catalog() []plan.StateInfo { return s.layout.States }

// Shares returns how many there are.
func (s *Stored) Shares() int { return s.topics.State.Partitions }

// Read returns the committed entries of a share whose keys start with one of some prefixes.
// It goes through the share's whole changelog.
func (s *Stored) Read(ctx context.Context, share int, prefixes ...[]byte) (store.Store, error) {
	entries := new(store.Memory)
	var changes store.Changes
	err := s.readChangelog(ctx, share, prefixes, func(r *connect.Record) {
		if changes.Reset(); r.Tombstone {
			changes.Delete(store.PrefixOf(r.Key), r.Key[store.PrefixBytes:])
		} else {
			changes.Put(store.PrefixOf(r.Key), r.Key[store.PrefixBytes:], r.Value)
		}
		_ = entries.Commit([]*store.Changes{&changes}) // memory cannot fail
	})
	return entries, err
}

func (s *Stored) readChangelog(ctx context.Context, share int, prefixes [][]byte, visit func(*connect.Record)) error {
	topic, what := s.names.State, "topic "+s.names.State
	now, err := s.client.Describe(ctx, topic)
	if err == nil || errors.Is(err, broker.ErrNoTopic) {
		err = s.topics.State.check(pinnedTopic{topic, now.ID, now.Partitions})
	}
	// The second pass finds a key whose record was compacted away, during the first, for a later one.
	for pass, from := 0, int64(0); pass < 2 && err == nil; pass++ {
		var ends []int64
		if ends, err = s.client.Offsets(ctx, topic, broker.Newest); err != nil {
			break
		}
		var unreadable error
		err = readRange(ctx, s.client, broker.Partition{Topic: topic, Index: share}, from, ends[share], func(r *connect.Record) {
			unreadable = cmp.Or(unreadable, local.CheckEntry(what, r.Key, r.Value))
			if slices.ContainsFunc(prefixes, func(prefix []byte) bool { return bytes.HasPrefix(r.Key, prefix) }) {
				visit(r)
			}
		})
		from, err = ends[share], cmp.Or(err, unreadable)
	}
	return err
}

// CheckStopped fails if the pipeline has workers.
func (s *Stored) CheckStopped(ctx context.Context) error {
	members, err := s.client.Members(ctx, s.names.Group)
	if err == nil && members > 0 {
		err = errRunning(s.names.Group, members)
	}
	return err
}

func errRunning(id string, members int) error {
	return fmt.Errorf("pipeline %q is running, with %d in its group: stop all its workers first. "+
		"One that was killed, or has a kafka.instance_id, counts until its kafka.session_timeout is over", id, members)
}

// Drop removes states from the changelog, and from the catalog in the control topic.
//
// The states are first marked in the catalog. A worker joins the group before it reads that, so
// either it is found in the group afterwards, or it finds the mark and refuses to start.
func (s *Stored) Drop(ctx context.Context, names []state.Name) error {
	for share := range s.Shares() { // one that cannot be read is found before anything is written
		if err := s.readChangelog(ctx, share, nil, nil); err != nil {
			return err
		}
	}
	if err := s.checkUnchanged(ctx); err != nil {
		return err
	}
	// With no fingerprint, the next worker checks the catalog and records its own, whatever its program.
	record := func(states []plan.StateInfo) error {
		return put(ctx, s.control, layoutKey, &layout{States: states, Shuffles: s.layout.Shuffles})
	}
	if err := record(catalog.Doomed(s.layout.States, names)); err != nil {
		return err
	}
	if err := s.CheckStopped(ctx); err != nil {
		return fmt.Errorf("%w. The state has been marked, and new workers are refused until this command has been run again", err)
	}
	var prefixes [][]byte
	for _, name := range names {
		for _, part := range state.Parts {
			prefixes = append(prefixes, name.Prefix(part).Key(nil, nil))
		}
	}
	for share := range s.Shares() {
		if err := s.erase(ctx, share, prefixes); err != nil {
			return err
		}
	}
	return record(catalog.Without(s.layout.States, names))
}

// checkUnchanged finds workers that have started since the catalog was read, perhaps while the user
// was being asked. A mark would leave no way on but to finish the drop, and an old catalog would hide their state.
func (s *Stored) checkUnchanged(ctx context.Context) error {
	if err := s.CheckStopped(ctx); err != nil {
		return err
	}
	if err := s.control.refresh(ctx); err != nil {
		return err
	}
	now, err := lookUp[layout](s.control, layoutKey)
	if err == nil && (now == nil || !reflect.DeepEqual(*now, s.layout)) {
		err = fmt.Errorf("pipeline %q has changed since this command started, so nothing was dropped: run it again", s.names.Group)
	}
	return err
}

// erase writes a tombstone for each live key, which also reaches the copies on the workers' disks.
func (s *Stored) erase(ctx context.Context, share int, prefixes [][]byte) error {
	live := map[string]struct{}{}
	err := s.readChangelog(ctx, share, prefixes, func(r *connect.Record) {
		if live[string(r.Key)] = struct{}{}; r.Tombstone {
			delete(live, string(r.Key))
		}
	})
	const keysPerWrite = 1 << 14
	for keys := range slices.Chunk(slices.Collect(maps.Keys(live)), keysPerWrite) {
		tombstones := make([]*broker.Record, len(keys))
		for i, key := range keys {
			tombstones[i] = &broker.Record{Topic: s.names.State, Record: connect.Record{Key: []byte(key), Tombstone: true, Partition: share}}
		}
		if err == nil {
			err = s.client.AppendAll(ctx, tombstones)
		}
	}
	return err
}

// Topics lists those that the pipeline has made for itself and that still exist, the control topic
// last. One that has been made anew under the same name is someone else's.
func (s *Stored) Topics(ctx context.Context, withDeadLetters bool) (topics []string, err error) {
	own := []pinnedTopic{s.topics.State, s.topics.Shuffle}
	if withDeadLetters {
		own = append(own, pinnedTopic{Name: s.names.DeadLetters})
	}
	for _, was := range own {
		switch now, err := s.client.Describe(ctx, was.Name); {
		case errors.Is(err, broker.ErrNoTopic):
		case err != nil:
			return nil, err
		case now.ID == was.ID || was.Name == s.names.DeadLetters:
			topics = append(topics, was.Name)
		}
	}
	return append(topics, s.names.Control), nil
}

// Reset deletes the group, which the brokers refuse if a worker has joined it, and then what
// [Stored.Topics] gave. Until the control topic has gone, it can be run again.
func (s *Stored) Reset(ctx context.Context, topics []string) error {
	err := s.client.DeleteGroup(ctx, s.names.Group)
	for i := 0; i < len(topics) && err == nil; i++ {
		err = s.client.DeleteTopic(ctx, topics[i])
	}
	return err
}

// ReadTopic visits the values that a topic has committed by now, a partition at a time.
func ReadTopic(ctx context.Context, client broker.Client, topic string, visit func(value []byte) error) error {
	ends, err := client.Offsets(ctx, topic, broker.Newest)
	if err != nil {
		return err
	}
	oldest, err := client.Offsets(ctx, topic, broker.Oldest)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	for i := 0; i < len(ends) && err == nil; i++ {
		err = readRange(ctx, client, broker.Partition{Topic: topic, Index: i}, oldest[i], ends[i], func(r *connect.Record) {
			if ctx.Err() == nil {
				if err := visit(r.Value); err != nil {
					cancel(err)
				}
			}
		})
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}
