package local

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// A read is one partition's share of a round.
type read struct {
	partition *partition
	// It takes up to so many chunks of up to so many records.
	chunks, records int
	got             []*chunk
	foundGone       bool
	err             error
}

// chunksPerTask gives a round enough jobs that its cores finish together.
const chunksPerTask = 4

// planReads chooses what a round reads, given how many records the epoch has room for.
//
// Among the partitions that have watermarks it takes the one furthest behind, whatever its source,
// because reading ahead in time only fills state. Other sources take their partitions in order if
// they end, and in turn if they are followed.
func (e *Engine) planReads(room int) {
	r := &e.rounds
	tasks, behind := e.width(), instant.End
	isLoading := slices.ContainsFunc(e.inputs, (*input).isLoadingTable)
	for _, in := range e.inputs {
		for _, p := range in.partitions {
			if in.hasWatermark && (!isLoading || in.isLoadingTable()) && p.canRead() && p.QuietSince == instant.None {
				behind = min(behind, p.Core.Watermark)
			}
		}
	}
	chosen, polled := r.chosen[:0], r.polled[:0]
	for _, in := range e.inputs {
		first := len(chosen)
		for _, p := range in.partitions {
			switch {
			case !p.canRead() || isLoading && !in.isLoadingTable():
			case p.QuietSince != instant.None: // all at once, or one's records could make another's late
				polled = append(polled, p)
			case !in.hasWatermark || p.Core.Watermark == behind:
				chosen = append(chosen, p)
			}
		}
		if in.follow {
			slices.SortStableFunc(chosen[first:], func(a, b *partition) int { return cmp.Compare(a.readAt, b.readAt) })
		}
		chosen = chosen[:min(len(chosen), first+readersFor(chosen[first:], tasks, r.pace.records))]
	}
	r.chosen, r.polled = chosen, polled
	r.pace.filled = r.pace.filled || len(chosen) >= r.pace.records // small files fill a round by their number

	all := len(chosen) + len(polled)
	if all == 0 {
		return
	}
	// Starting from another partition each time keeps small epochs from starving any.
	first := 0
	if room < all*r.pace.records {
		first = int(e.seals % uint64(all))
	}
	for i := range all {
		var p *partition
		if i = (i + first) % all; i < len(chosen) {
			p = chosen[i]
		} else {
			p = polled[i-len(chosen)]
		}
		records := min(r.pace.records, max(tasks*chunksPerTask*task.BatchRecords/all, 1), room)
		if records == 0 {
			return
		}
		chunks := min(max(tasks*chunksPerTask/all, 1), room/records)
		room -= chunks * records
		p.readAt = r.count
		r.reads = append(r.reads, read{partition: p, chunks: chunks, records: records})
	}
}

// isLoadingTable reports whether the source should be read before any that feeds no table, whose
// records might only wait in state.
func (in *input) isLoadingTable() bool {
	return in.FeedsTable && !in.record.Loaded && slices.ContainsFunc(in.partitions, (*partition).canRead)
}

// readersFor says how many of a source's partitions to read at once. Plain files are read one after
// another, or as many as make a batch. Unpacking, and a function that needs each partition to
// itself, take several to fill the cores.
func readersFor(candidates []*partition, tasks, pace int) (n int) {
	for left := int64(0); n < min(len(candidates), pace, 256) && candidates[n].size > 0 && left < connect.BatchBytes; n++ {
		left += candidates[n].size - candidates[n].Progress
	}
	if len(candidates) > 0 && (candidates[0].sequential || candidates[0].input.Pinned || candidates[0].input.follow) {
		return max(n, tasks)
	}
	return max(n, 1)
}

func (e *Engine) read(r *read) {
	p := r.partition
	var err error
	// One large record makes a chunk many times the usual size, so counting chunks would not bound a round.
	for n, room := 0, 2*r.chunks*connect.BatchBytes; n < r.chunks && room > 0 && err == nil && p.canRead(); n++ {
		var c *chunk
		if c, err = p.read(e.ctx, r.records); err == nil {
			r.got, room = append(r.got, c), room-len(c.Raw.Data)
			p.isIdle = p.isIdle && c.len() == 0 // time must not move on while the chunk is decoded
			// A run that takes what is there must not chase a partition that is growing.
			p.resting = p.resting || e.Until == CaughtUp && p.input.follow && p.size > 0 && c.progress > p.size
		}
	}
	if p.input.allows(err) {
		p.isGone, r.foundGone, err = true, true, p.closeReader()
	}
	if err = cmp.Or(err, p.spareReader()); err != nil {
		r.err = fmt.Errorf("source %q: %w", p.input.Name, err)
	}
}

// poll wakes the partitions that were caught up, in followed sources too if asked, and may look
// for new ones.
func (e *Engine) poll(list, followed bool) error {
	for _, in := range e.inputs {
		if in.record.Ended || in.follow && !followed {
			continue
		}
		if list && in.follow {
			if err := in.list(e.ctx); err != nil {
				return fmt.Errorf("source %q: %w", in.Name, err)
			}
		}
		for _, p := range in.partitions {
			p.resting, in.isStale = false, in.isStale || p.isIdle
		}
	}
	return nil
}
