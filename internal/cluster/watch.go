package cluster

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/local"
)

const (
	watchEvery = time.Second
	// A worker that waits for the others to finish looks more often, and one that tidies up less.
	awaitEvery = 25 * time.Millisecond
	tidyEvery  = 10 * time.Second
)

// A watch keeps up with what happens outside the worker: how far the sources reach, what the
// workers are told, and whether the run is over.
type watch struct {
	errand
	startedAt, lookedAt, listedAt, tidiedAt time.Time
	// hasHadTurn stays true once it is.
	hasHadTurn bool
	// awaited holds the offsets that the group must reach in the present wave, which has a number.
	awaited map[broker.Partition]int64
	wave    int
	isOver  bool
	purged  map[broker.Partition]int64
	// cannotPurge says that the log has been told so.
	cannotPurge bool
}

func (w *Worker) tendWatch() (isOver bool, err error) {
	watch, now := &w.watch, w.Engine.Now()
	if watch.isOut.Load() {
		return false, nil
	}
	allEnd := !slices.ContainsFunc(w.site.sources, func(s *source) bool { return !s.isFinite })
	if watch.isOver && allEnd {
		w.report.complete()
	}
	if watch.err != nil || watch.isOver {
		return watch.isOver, watch.err
	}
	awaitsEnd, awaitsWave := allEnd && w.engine.IsComplete(), !allEnd && w.site.Until == local.CaughtUp && w.hasHadTurn(now)
	mayList := now.Sub(watch.listedAt) >= watchEvery
	if !mayList && (!awaitsEnd && !awaitsWave || now.Sub(watch.lookedAt) < awaitEvery) {
		return false, nil
	}
	read := map[broker.Partition]int64{}
	for share, t := range w.tenures {
		if t != nil && t.parcelsRead.Load() > watch.purged[w.inbox(share)] {
			read[w.inbox(share)] = t.parcelsRead.Load()
		}
	}
	watch.lookedAt = now
	w.send(&watch.errand, func() (err error) {
		if mayList {
			watch.listedAt, err = now, w.list(now)
		}
		if err == nil && (awaitsEnd || awaitsWave) {
			watch.isOver, err = w.isOver(allEnd)
		}
		if err == nil && (watch.isOver || now.Sub(watch.tidiedAt) >= tidyEvery) {
			watch.tidiedAt, err = now, w.checkTopics()
			w.purge(read)
		}
		return err
	})
	return false, nil
}

// hasHadTurn reports whether the worker has run its shares, or has waited long enough to be given none.
// Until then the group's offsets may be those of an earlier run, which knew nothing of the timers that
// have fallen due since, or of someone who has reset them.
func (w *Worker) hasHadTurn(now time.Time) bool {
	held, committed := 0, 0
	for _, t := range w.tenures {
		if t != nil {
			held++
		}
		if t != nil && t.hasCommitted.Load() {
			committed++
		}
	}
	// The group may have to wait out the session of a worker that was killed.
	patience := 2 * w.site.Pipeline.Spec.Kafka.SessionTimeout
	w.watch.hasHadTurn = w.watch.hasHadTurn || held == committed && (held > 0 || now.Sub(w.watch.startedAt) >= patience)
	return w.watch.hasHadTurn
}

func (w *Worker) list(now time.Time) error {
	if err := w.site.control.refresh(w.ctx); err != nil {
		return err
	}
	w.passOnCommands()
	ended := w.site.control.keysAfter(endKey)
	for _, source := range w.site.sources {
		if source.isFinite {
			continue
		}
		ends, err := w.Client.Offsets(w.ctx, source.start.Topic.Name, broker.Newest)
		switch {
		case slices.Contains(ended, source.Name):
			err = errEndIsFixed(source.Name)
		case errors.Is(err, broker.ErrNoTopic) || err == nil && len(ends) != len(source.present):
			return w.checkTopics()
		case err == nil:
			source.latest.Store(&listing{ends, now})
		}
		if err != nil {
			return fmt.Errorf("source %q: %w", source.Name, err)
		}
	}
	return nil
}

func (w *Worker) passOnCommands() {
	for _, step := range w.site.control.keysAfter(completeKey) {
		_ = w.engine.CompleteVisitor(step) // its visitor may be endless no more
	}
}

// CompleteVisitor is the function of that name for the worker's pipeline. Any goroutine may call it.
func (w *Worker) CompleteVisitor(step string) error {
	if err := w.site.Pipeline.CheckEndless(step); err != nil {
		return err
	}
	return CompleteVisitor(w.ctx, w.Client, w.site.names.Group, step)
}

// checkTopics looks for one that has changed under the running pipeline.
func (w *Worker) checkTopics() error {
	check := func(was pinnedTopic) error {
		now, err := w.Client.Describe(w.ctx, was.Name)
		if err != nil && !errors.Is(err, broker.ErrNoTopic) {
			return err
		}
		return was.check(pinnedTopic{was.Name, now.ID, now.Partitions})
	}
	for _, source := range w.site.sources {
		if err := check(source.start.Topic); err != nil {
			return fmt.Errorf("source %q: %w", source.Name, err)
		}
	}
	if err := check(w.site.pinnable(w.site.names.Shuffle)); err != nil {
		return err
	}
	if err := check(w.site.pinnable(w.site.names.State)); err != nil {
		return err
	}
	return w.checkSinks()
}

// checkSinks keeps this worker from placing keys by one number of partitions, and a later one by another.
func (w *Worker) checkSinks() error {
	for _, name := range slices.Sorted(maps.Keys(w.sinks)) {
		sink := w.sinks[name]
		now, err := w.Client.Describe(w.ctx, sink.name)
		switch {
		case err != nil:
		case now.ID != sink.topic.ID:
			err = fmt.Errorf("topic %s has been deleted and made again: start the worker again to write to the new one", sink.name)
		case now.Partitions != sink.topic.Partitions:
			err = fmt.Errorf("topic %s had %d partitions and now has %d, which moves keys: start the worker again to use them all; nothing is lost",
				sink.name, sink.topic.Partitions, now.Partitions)
		}
		if err != nil {
			return fmt.Errorf("sink %q: %w", name, err)
		}
	}
	return nil
}

func (w *Worker) purge(read map[broker.Partition]int64) {
	if len(read) == 0 {
		return
	}
	switch err := w.Client.Purge(w.ctx, read); {
	case err == nil:
		maps.Copy(w.watch.purged, read)
	case !w.watch.cannotPurge && w.ctx.Err() == nil:
		w.watch.cannotPurge = true
		w.Engine.Logger.Warn("the shuffle topic will grow, since what has been read cannot be deleted", "error", err)
	}
}

// allAre reports whether each share's last commit had one of some notes.
func (w *Worker) allAre(committed map[broker.Partition]broker.Offset, notes ...string) bool {
	for share := range w.site.Shares {
		if !slices.Contains(notes, committed[w.inbox(share)].Note) {
			return false
		}
	}
	return true
}

// isOver reports whether all the workers together have completed the pipeline, or else caught up.
//
// They catch up in waves. The first is what the sources held when this worker started, and each of
// the others is what the shuffles hold once the one before has been done. A record crosses one
// shuffle in each wave at least, so there are no more such waves than shuffles.
func (w *Worker) isOver(allEnd bool) (bool, error) {
	watch := &w.watch
	committed, err := w.Client.Committed(w.ctx, w.site.names.Group)
	if err != nil || allEnd {
		return err == nil && w.allAre(committed, NoteComplete), err
	}
	if watch.awaited == nil {
		watch.awaited = map[broker.Partition]int64{}
		for _, source := range w.site.sources {
			watch.await(source.start.Topic.Name, source.stops)
		}
	}
	for partition, offset := range watch.awaited {
		if committed[partition].At < offset {
			return false, nil
		}
	}
	if !w.allAre(committed, NoteIdle, NoteComplete) {
		return false, nil
	}
	if watch.wave++; watch.wave > len(w.site.Pipeline.Shuffles) {
		return true, nil
	}
	ends, err := w.Client.Offsets(w.ctx, w.site.names.Shuffle, broker.Newest)
	watch.await(w.site.names.Shuffle, ends)
	return false, err
}

func (watch *watch) await(topic string, ends []int64) {
	for i, end := range ends {
		watch.awaited[broker.Partition{Topic: topic, Index: i}] = end
	}
}
