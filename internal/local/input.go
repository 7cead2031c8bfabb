package local

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/spec"
)

// An input is a source that the engine reads.
type input struct {
	*plan.Source
	share     *share
	connector connect.Source
	settings  spec.Source
	follow    bool
	// hasWatermark says that the partitions' watermarks move as they are read.
	hasWatermark, isNumbered bool

	// partitions is in the order in which they were first seen, which gives them their numbers
	// unless they have their own.
	partitions []*partition
	byName     map[string]*partition

	record, sealed sourceRecord
	// promised is the progress that the tasks were last sent. isStale says that it may be behind.
	promised task.Progress
	isStale  bool
	progress []task.Progress
	// keptBytes is the size of what the sequential partitions have kept in the open epoch.
	keptBytes atomic.Int64
}

// A Numbered source's partitions are named 0, 1 and so on, and keep those numbers whichever are listed.
type Numbered interface{ NumbersPartitions() }

func newInput(s *share, source *plan.Source, connector connect.Source, settings spec.Source, follow bool) *input {
	_, isNumbered := connector.(Numbered)
	_, setsWatermarks := connector.(connect.Watermarked)
	return &input{
		Source: source, share: s, connector: connector, settings: settings,
		follow: follow, isNumbered: isNumbered, hasWatermark: source.MaxDelay != nil || setsWatermarks,
		byName: map[string]*partition{},
	}
}

var partitionCodec = codec.CBOR[partitionRecord]()

func (in *input) keyOf(number uint32) []byte {
	return binary.BigEndian.AppendUint32(append([]byte(in.Name), 0), number)
}

func (in *input) load(view store.View, record sourceRecord) error {
	in.record, in.sealed = record, record
	var decodeErr error
	from, to := store.Positions.Key(nil, in.keyOf(0)), store.Positions.Key(nil, append([]byte(in.Name), 1))
	err := view.Scan(from, to, func(_, value []byte) bool {
		var stored partitionRecord
		decodeErr = partitionCodec.Decode(value, &stored)
		stored.Ended = record.Ended
		in.add(stored).isGone = true // until the source lists it
		return decodeErr == nil
	})
	if err == nil {
		err = decodeErr
	}
	if err != nil {
		return fmt.Errorf("cannot read the positions of source %q: %w", in.Name, err)
	}
	return nil
}

func (in *input) add(record partitionRecord) *partition {
	p := &partition{
		partitionRecord: record, sealed: record, input: in, number: uint32(len(in.partitions)),
		exhausted: record.Ended,
	}
	if in.isNumbered {
		number, _ := strconv.Atoi(p.Name)
		p.number = uint32(number)
	}
	in.partitions, in.byName[p.Name], in.isStale = append(in.partitions, p), p, true
	return p
}

// start checks that each partition is still what was read before.
func (in *input) start(ctx context.Context) error {
	if err := in.list(ctx); err != nil {
		return err
	}
	for _, p := range in.partitions {
		switch {
		case p.isGone || p.Position == nil:
		case in.record.Ended:
			if c, err := p.read(ctx, 1); err != nil {
				return err
			} else if c.len() > 0 {
				return fmt.Errorf("%s has grown since the source ended, and what was closed then cannot take more: "+
					"start over with the reset command, and use --until caught-up for input that grows", p.Name)
			}
			if err := p.closeReader(); err != nil {
				return err
			}
			p.exhausted = true
		default:
			if err := p.open(ctx, in.follow); err != nil {
				return err
			}
			if err := p.spareReader(); err != nil {
				return err
			}
		}
	}
	return nil
}

// list brings the partitions up to date with what the source has.
func (in *input) list(ctx context.Context) error {
	listed, err := in.connector.Partitions(ctx)
	if in.allows(err) && len(in.partitions) > 0 {
		// A file may have vanished while the others were being listed, so once is not proof.
		if listed, err = in.connector.Partitions(ctx); in.allows(err) {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	for _, p := range in.partitions {
		p.isGone = true
	}
	var unknown []string
	for _, info := range listed {
		p := in.byName[info.Name]
		if p == nil {
			unknown = append(unknown, info.Name)
			p = in.add(partitionRecord{Name: info.Name, File: info.File, Position: info.Start, LoadSize: info.Size, QuietSince: instant.None, Core: task.Partition{Watermark: in.record.Watermark}})
			p.changed = true
		}
		p.isGone, p.size, p.sequential = false, info.Size, info.Sequential
	}
	if in.record.Ended && len(unknown) > 0 {
		return fmt.Errorf("%s was not part of the source when it ended, and what was closed then cannot take more: "+
			"start over with the reset command, and use --until caught-up for input that grows", unknown[0])
	}
	if i := slices.IndexFunc(in.partitions, (*partition).isMissed); i >= 0 && !in.settings.AllowMissing {
		return fmt.Errorf("%s was being read and is gone: restore it under that name, or set sources.%s.allow_missing=true "+
			"to go on without whatever of it was not read", in.partitions[i].Name, in.Name)
	}
	in.isStale = true
	for _, p := range in.partitions {
		if p.isGone {
			err = errors.Join(err, p.closeReader())
		}
	}
	return err
}

// allows reports whether an error tells of missing input that the run is to go on without.
func (in *input) allows(err error) bool {
	return in.settings.AllowMissing && errors.Is(err, connect.ErrGone)
}

func (in *input) hasMany() bool { return len(in.partitions) > 128 && !in.isNumbered }

func (p *partition) isMissed() bool { return p.isGone && !p.Ended }

// canRead reports whether a partition may have records now.
func (p *partition) canRead() bool { return !p.exhausted && !p.resting && !p.isGone }

// mark takes a partition's next decoded chunk.
func (in *input) mark(c *chunk, now int64) error {
	p := c.partition
	// An idle partition that wakes may be behind what the source has promised.
	p.Core.Watermark = max(p.Core.Watermark, in.record.Watermark)
	if err := in.Mark(&p.Core, p.origin(), &c.Chunk); err != nil {
		return err
	}
	p.changed = p.changed || c.progress != p.Progress
	p.Core.Watermark, p.Progress, p.Ended = max(p.Core.Watermark, c.watermark), c.progress, c.isLast
	isQuiet := c.len() == 0 && c.watermark == instant.None
	p.Loaded = p.Loaded || c.isLast || in.follow && (isQuiet && !c.isBehind || p.LoadSize > 0 && p.Progress >= p.LoadSize)
	p.changed = p.changed || !isQuiet || c.isLast || p.Loaded != p.sealed.Loaded
	in.isStale = true
	// Only a read that finds nothing can make a partition idle, so a slow pipeline never does.
	if c.len() > 0 || c.isBehind {
		p.QuietSince, p.isIdle = instant.None, false
	} else if p.QuietSince == instant.None {
		p.QuietSince, p.changed = now, p.changed || in.settings.IdleAfter > 0
	} else if after := in.settings.IdleAfter; after > 0 && in.follow {
		p.isIdle = now-p.QuietSince >= int64(after)
	}
	if c.isLast {
		return in.End(&p.Core, p.origin())
	}
	return nil
}

// advance brings the source's record up to date with its partitions, and returns its progress.
func (in *input) advance(now int64) task.Progress {
	in.progress = in.progress[:0]
	allEnded := true
	for _, p := range in.partitions {
		if allEnded = allEnded && (p.Ended || p.isGone); !p.Ended && !p.isGone {
			// One that a poll has woken may have records, which a small epoch has had no room to read.
			in.progress = append(in.progress, task.Progress{Watermark: p.Core.Watermark, Idle: p.isIdle && p.resting, Loaded: p.Loaded})
		}
	}
	progress := task.Least(in.progress)
	// A followed source may gain partitions, unless its own have come to an end regardless.
	hasEnded := allEnded && (!in.follow || slices.ContainsFunc(in.partitions, func(p *partition) bool { return p.Ended }))
	if allEnded && !hasEnded && in.share.link == nil { // a share that has no partitions never gains any
		progress.Watermark, progress.Idle = instant.None, in.settings.IdleAfter > 0
	}
	if progress.Idle && in.settings.AdvanceWhenIdle {
		progress.Watermark, progress.Idle = max(progress.Watermark, in.WatermarkAt(now)), false
	}
	r := &in.record
	r.Watermark, r.Loaded, r.Ended = max(r.Watermark, progress.Watermark), r.Loaded || progress.Loaded, r.Ended || hasEnded
	return task.Progress{Watermark: r.Watermark, Idle: progress.Idle, Loaded: r.Loaded}
}

func (in *input) seal(changes *store.Changes) error {
	for _, p := range in.partitions {
		if p.changed {
			buffer, err := partitionCodec.Encode(changes.Begin(store.Positions, in.keyOf(p.number)), p.toStore())
			if err != nil {
				return err
			}
			changes.End(buffer)
		}
		p.seal()
	}
	in.sealed = in.record
	in.keptBytes.Store(0)
	return nil
}

func (in *input) rewind() error {
	in.record, in.isStale = in.sealed, true
	in.keptBytes.Store(0)
	for _, p := range in.partitions {
		if err := p.rewind(); err != nil {
			return err
		}
	}
	return nil
}

// sendProgress tells each source's tasks how far it has come.
func (e *Engine) sendProgress(s *share) {
	var few [4]task.Progress
	all := few[:0]
	for _, in := range s.inputs {
		progress := in.promised
		if in.isStale || progress == task.Unstarted {
			progress, in.isStale = in.advance(e.taskNow), false
		}
		all = append(all, progress)
	}
	ended := s.sourcesEnded()
	for i, in := range s.inputs {
		if all[i].Ended = ended; all[i] == in.promised {
			continue
		}
		in.promised = all[i]
		for _, w := range e.tasksOf(s, in.Edge.To) {
			w.Deliver(task.Message{Edge: in.Edge, Progress: in.promised})
		}
	}
}
