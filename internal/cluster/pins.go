package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
)

// A sourceStart is what is pinned of a source at its first start.
type sourceStart struct {
	Topic   pinnedTopic
	Offsets []int64
	// IsByKey says that each partition is in the share that has its key. A partition never changes
	// shares, since its position is in its share's checkpoint.
	IsByKey bool
	// IsFinite says that it was started with an end, and so has never been followed.
	IsFinite bool `cbor:",omitempty"`
}

func (s *site) pinSources(ctx context.Context, writer string) error {
	s.sources = nil
	for _, declared := range s.Pipeline.Sources {
		source, err := s.pinSource(ctx, declared, writer)
		if err != nil {
			return fmt.Errorf("source %q: %w", declared.Name, err)
		}
		s.sources = append(s.sources, source)
	}
	return nil
}

// pinSource fixes where a source starts, and where it ends if it does, for all workers and for good.
// With no writer it only checks.
func (s *site) pinSource(ctx context.Context, declared *plan.Source, writer string) (*source, error) {
	topic, settings := s.Sources[declared.Name], s.Pipeline.Spec.Sources[declared.Name]
	isFinite := s.Until == local.End || settings.Finite
	start, err := pin(ctx, s.control, startKey+declared.Name, writer, func() (sourceStart, error) {
		at, err := ParseStart(settings.Start)
		if err != nil {
			return sourceStart{}, err
		}
		offsets, err := s.offsetsOf(ctx, topic, at)
		return sourceStart{s.pinnable(topic), offsets, declared.PinnedByKey, isFinite}, err
	})
	if err == nil {
		err = start.Topic.check(s.pinnable(topic))
	}
	if err != nil {
		return nil, err
	}
	if declared.PinnedByKey && !start.IsByKey {
		return nil, errors.New("a step now keys it by partition, as KeyByPartition, a call with no keys and a broadcast join do, " +
			"which would move its partitions away from their positions: give that step keys with KeyBy, or start over with the reset command or a new id")
	}
	present, err := s.offsetsOf(ctx, topic, broker.Newest)
	if err != nil {
		return nil, err
	}
	found := &source{Source: declared, start: *start, present: present, mayLose: settings.AllowMissing}
	end, err := lookUp[[]int64](s.control, endKey+declared.Name)
	if err == nil && isFinite && end == nil && !start.IsFinite {
		err = s.checkMayEnd(ctx, declared.Name)
	}
	switch {
	case err != nil:
		return nil, err
	case isFinite:
		end, err = pin(ctx, s.control, endKey+declared.Name, writer, func() ([]int64, error) { return present, nil })
	case end != nil || start.IsFinite:
		err = errEndIsFixed(declared.Name)
	}
	if end != nil {
		found.stops, found.isFinite = *end, true
	} else if s.Until == local.CaughtUp {
		found.stops = present
	}
	return found, err
}

// offsetsOf returns an offset for each partition that the topic had when it was described.
func (s *site) offsetsOf(ctx context.Context, topic string, at int64) ([]int64, error) {
	offsets, err := s.Client.Offsets(ctx, topic, at)
	if err == nil && len(offsets) != s.topics[topic].Partitions {
		err = fmt.Errorf("topic %s gained partitions while the worker was starting: start it again", topic)
	}
	return offsets, err
}

// checkMayEnd guards a source that has been followed. Its end closes all windows and cannot be taken
// back, so it takes two deliberate acts: stopping the workers, and naming the source.
func (s *site) checkMayEnd(ctx context.Context, source string) error {
	members, err := s.Client.Members(ctx, s.names.Group)
	if err == nil { // a member may be one that has just fixed the end
		err = s.control.refresh(ctx)
	}
	switch {
	case err != nil || slices.Contains(s.control.keysAfter(endKey), source):
		return err
	case !s.Pipeline.Spec.Sources[source].Finite:
		return fmt.Errorf("pipeline %q follows it, and --until end would end that for good, so nothing was changed: use --until caught-up or another id, "+
			"or, to end it, stop every worker and set sources.%s.finite=true", s.names.Group, source)
	case members > 0:
		return fmt.Errorf("sources.%s.finite would end it for good, so nothing was changed: %w", source, errRunning(s.names.Group, members))
	}
	return nil
}

func errEndIsFixed(source string) error {
	return fmt.Errorf("a worker has fixed where it ends, which cannot be taken back: run with --until end or sources.%s.finite=true too, "+
		"or start over with the reset command or a new id", source)
}

// ParseStart returns what [broker.Client.Offsets] takes for a source's start.
func ParseStart(start string) (int64, error) {
	switch strings.ToLower(start) {
	case "", "oldest":
		return broker.Oldest, nil
	case "newest":
		return broker.Newest, nil
	}
	at, err := time.Parse(time.RFC3339, start)
	if err != nil {
		return 0, errors.New("its start must be oldest, newest or a time such as 2026-01-31T00:00:00Z")
	}
	return max(at.UnixMilli(), 0), nil
}
