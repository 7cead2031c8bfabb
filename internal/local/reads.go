package local

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/task"
)

// A read is one partition's share of a round.
type read struct {
	partition *partition
	// It takes up to so many chunks of up to so many records.
	chunks, records int
	got             []*chunk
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
	tasks, behind := e.Pipeline.Stages[0].Tasks, instant.End
	isLoading := slices.ContainsFunc(e.inputs, (*input).isLoadingTable)
	for _, in := range e.inputs {
		for _, p := range in.partitions {
			if in.hasWatermark && (!isLoading || in.isLoadingTable()) && p.canRead() && p.quietSince == instant.None {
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
			case p.quietSince != instant.None: // all at once, or one's records could make another's late
				polled = append(polled, p)
			case !in.hasWatermark || p.Core.Watermark == behind:
				chosen = append(chosen, p)
			}
		}
		if in.follow {
			slices.SortStableFunc(chosen[first:], func(a, b *partition) int { return cmp.Compare(a.readAt, b.readAt) })
		}
		chosen = chosen[:min(len(chosen), first+readersFor(chosen[first:], tasks))]
	}
	r.chosen, r.polled = chosen, polled

	all := len(chosen) + len(polled)
	if all == 0 {
		return
	}
	// Starting from another partition each time keeps small epochs from starving any.
	for i := range all {
		var p *partition
		if i = (i + int(e.manifest.Epoch%uint64(all))) % all; i < len(chosen) {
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
// another, which keeps their order. Unpacking, and a function that needs each partition to itself,
// take several to fill the cores.
func readersFor(candidates []*partition, tasks int) int {
	if len(candidates) > 0 && (candidates[0].sequential || candidates[0].input.Pinned || candidates[0].input.follow) {
		return tasks
	}
	return 1
}

func (e *Engine) read(r *read) {
	p := r.partition
	for range r.chunks {
		c, err := p.read(e.ctx, r.records)
		if err != nil {
			r.err = fmt.Errorf("source %q: %w", p.input.Name, err)
			return
		}
		if r.got = append(r.got, c); !p.canRead() {
			return
		}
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
			p.resting = false
		}
	}
	return nil
}

// A pace is how many records a chunk holds. Large chunks are efficient, but an epoch cannot end
// until those in flight are done. So they start small, and grow while rounds stay short and light.
type pace struct {
	records int
	// The rounds since records last changed: how many, the longest, and whether any read in full.
	rounds  int
	longest time.Duration
	filled  bool
}

// observe adjusts the pace after a round. A change takes depth rounds to reach the last stage.
func (p *pace) observe(took, epoch time.Duration, isHeavy bool, depth int) {
	p.rounds, p.longest = p.rounds+1, max(p.longest, took)
	next := p.records
	switch {
	case took > epoch/2 || isHeavy:
		next /= 2
	case p.rounds < depth || !p.filled:
		return
	case p.longest < epoch/8:
		next *= 4
	default:
		next += next/4 + 1
	}
	*p = pace{records: min(max(next, 1), task.BatchRecords)}
}
