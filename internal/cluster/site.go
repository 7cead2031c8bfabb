package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
)

// A Binding ties a pipeline to the topics of some brokers.
type Binding struct {
	Pipeline *plan.Bound
	Client   broker.Client
	// Sources and Sinks hold topics, by name. A sink that has neither a topic nor a connector is discarded.
	Sources, Sinks map[string]string
	// Connectors holds the sinks that are not topics. Each is a [connect.Shared].
	Connectors map[string]connect.Sink
	// Shares is how many to make at the first start, or 0 to go by the sources' partitions.
	Shares int
	Until  local.Until
}

// A site is a pipeline's topics, as they were when the worker started.
type site struct {
	Binding
	names   Names
	layout  *layout
	control *control
	// writer names the worker. It is empty if nothing may be written.
	writer string
	// hasRun says that the pipeline's own topics exist.
	hasRun  bool
	topics  map[string]broker.Topic
	sources []*source
}

// ownTopics is what is pinned of the topics that hold a pipeline's state.
type ownTopics struct{ Shuffle, State pinnedTopic }

type pinnedTopic struct {
	Name       string
	ID         [16]byte
	Partitions int
}

// Check says why a worker could not start, and writes nothing. If it could, Check says how it would
// stand to the workers that are there.
func Check(ctx context.Context, b Binding) (verdict string, err error) {
	switch s, found, err := survey(ctx, b, ""); {
	case err != nil:
		return "", err
	case found.isFirst:
		return fmt.Sprintf("pipeline %q has not run on these brokers, and will have %d shares", s.names.Group, s.Shares), nil
	case found.next == nil:
		return "its workers can run beside the present ones", nil
	case len(found.toDrain) == 0:
		return "its graph or state has changed, so its workers will wait until the last of the present ones has left", nil
	default:
		return fmt.Sprintf("it cannot read what the present workers send to %s, so it does not roll: "+
			"stop them, run the old program once with --until caught-up, and then start this one",
			strings.Join(slices.Sorted(maps.Keys(found.toDrain)), ", ")), nil
	}
}

// survey checks the topics and the layout. Given a writer's name, it also makes the pipeline's own topics.
func survey(ctx context.Context, b Binding, writer string) (s *site, found succession, err error) {
	id := b.Pipeline.Spec.ID
	s = &site{
		Binding: b, names: NamesOf(id), layout: layoutOf(b.Pipeline), control: newControl(b.Client, id),
		writer: writer, topics: map[string]broker.Topic{},
	}
	if err = s.describeUsersTopics(ctx); err == nil {
		err = s.openOwnTopics(ctx)
	}
	// What is pinned binds the workers that are running, so one that is refused must have pinned nothing.
	if err == nil {
		err = s.pinSources(ctx, "")
	}
	if err == nil {
		found, err = s.succeed(ctx)
	}
	if err == nil && writer != "" {
		err = s.pinSources(ctx, writer)
	}
	return s, found, err
}

func (s *site) describeUsersTopics(ctx context.Context) error {
	var errs []error
	describe := func(noun string, topics map[string]string) {
		for _, name := range slices.Sorted(maps.Keys(topics)) {
			topic := topics[name]
			if topic == s.names.DeadLetters && noun == "sink" {
				continue
			}
			found, err := s.Client.Describe(ctx, topic)
			if s.topics[topic] = found; errors.Is(err, broker.ErrNoTopic) {
				err = fmt.Errorf("topic %s does not exist: create it, or name another with --%s %s=kafka:TOPIC", topic, noun, name)
			}
			if err != nil {
				errs = append(errs, fmt.Errorf("%s %q: %w", noun, name, err))
			}
		}
	}
	describe("source", s.Sources)
	describe("sink", s.Sinks)
	return errors.Join(errs...)
}

// ensure describes one of the pipeline's own topics, making it if it may. It reports whether that exists.
func (s *site) ensure(ctx context.Context, topic broker.NewTopic, mayMake bool) (exists bool, err error) {
	topic.MaxRecordBytes = local.MaxParcelBytes
	found, err := s.Client.Describe(ctx, topic.Name)
	if errors.Is(err, broker.ErrNoTopic) {
		if !mayMake || s.writer == "" {
			return false, nil
		}
		if err = s.Client.Create(ctx, topic); err == nil {
			found, err = s.Client.Describe(ctx, topic.Name)
		}
	}
	s.topics[topic.Name] = found
	// Someone else may have made it, for want of a permission.
	if err == nil && topic.Name != s.names.DeadLetters && (found.IsCompacted != topic.IsCompacted || found.IsTrimmed || found.MaxAge > 0) {
		policy := map[bool]string{true: "compact", false: "delete"}[topic.IsCompacted]
		err = fmt.Errorf("topic %s could lose records: give it cleanup.policy=%s, retention.ms=-1 and retention.bytes=-1", topic.Name, policy)
	}
	return err == nil, err
}

func (s *site) openOwnTopics(ctx context.Context) (err error) {
	s.hasRun, err = s.ensure(ctx, broker.NewTopic{Name: s.names.Control, Partitions: 1, IsCompacted: true}, true)
	if s.hasRun {
		err = s.control.refresh(ctx)
	}
	if err != nil {
		return err
	}
	asked := s.Shares
	if asked == 0 {
		s.Shares = s.defaultShares()
	}
	pinned, err := pin(ctx, s.control, topicsKey, s.writer, func() (ownTopics, error) {
		// Of workers that start together, the one that makes the first topic decides.
		exists, err := s.ensure(ctx, broker.NewTopic{Name: s.names.Shuffle, Partitions: s.Shares}, true)
		if s.hasRun = false; !exists {
			return ownTopics{}, err
		}
		s.hasRun, err = s.ensure(ctx, broker.NewTopic{Name: s.names.State, Partitions: s.topics[s.names.Shuffle].Partitions, IsCompacted: true}, true)
		return ownTopics{s.pinnable(s.names.Shuffle), s.pinnable(s.names.State)}, err
	})
	if err != nil || !s.hasRun {
		return err
	}
	for _, topic := range []pinnedTopic{pinned.Shuffle, pinned.State} {
		if _, err := s.ensure(ctx, broker.NewTopic{Name: topic.Name, IsCompacted: topic.Name == s.names.State}, false); err != nil {
			return err
		}
		if err := topic.check(s.pinnable(topic.Name)); err != nil {
			return err
		}
	}
	switch s.Shares = pinned.Shuffle.Partitions; {
	case s.Shares != pinned.State.Partitions || s.Shares > keys.Groups:
		return fmt.Errorf("topics %s and %s must have the same number of partitions, %d at most", s.names.Shuffle, s.names.State, keys.Groups)
	case asked != 0 && asked != s.Shares:
		return fmt.Errorf("runtime.tasks is %d, but pipeline %q was started with %d, which cannot change: leave it out, or start over with the reset command or a new id",
			asked, s.names.Group, s.Shares)
	case slices.Contains(slices.Collect(maps.Values(s.Sinks)), s.names.DeadLetters):
		_, err = s.ensure(ctx, broker.NewTopic{Name: s.names.DeadLetters, Partitions: 1}, true)
	}
	return err
}

// defaultShares gives each share as many of the widest source's partitions, and leaves room to scale.
func (s *site) defaultShares() int {
	const fewest, most = 6, 64
	widest := 1
	for _, topic := range s.Sources {
		widest = max(widest, s.topics[topic].Partitions)
	}
	return min((fewest+widest-1)/widest*widest, most)
}

func (s *site) pinnable(topic string) pinnedTopic {
	return pinnedTopic{topic, s.topics[topic].ID, s.topics[topic].Partitions}
}

func (was pinnedTopic) check(now pinnedTopic) error {
	const remedy = "start over with the reset command or a new id"
	switch {
	case now.Name != was.Name:
		return fmt.Errorf("it was topic %s, and is now %s: change it back, or "+remedy, was.Name, now.Name)
	case now.Partitions == 0:
		return fmt.Errorf("topic %s has been deleted, and the pipeline cannot go on without what it held: "+remedy, was.Name)
	case now.ID != was.ID:
		return fmt.Errorf("topic %s has been deleted and made again, so its offsets mean something else now: "+remedy, was.Name)
	case now.Partitions != was.Partitions:
		return fmt.Errorf("topic %s had %d partitions and now has %d, which moves keys and would break their order: "+remedy,
			was.Name, was.Partitions, now.Partitions)
	}
	return nil
}
