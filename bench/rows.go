package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/weirstream/weir/bench/workload"
)

// A row is one comparison.
type row struct {
	// name is a workload's letter, and perhaps more after a slash.
	name, title string
	job         workload.Job
	// peer is nil if Weir runs alone.
	peer   *peer
	target target
	// warmUp is how many records, or for a test how many repeats, come before those that are timed.
	warmUp int
	// files is how many the input is dealt out to.
	files int
	// pace is the records a second at which latency is measured, in place of throughput.
	pace int
	// isVariant says that the row runs only if it is asked for.
	isVariant bool
}

// A target is what Weir must reach. A zero field asks nothing.
type target struct {
	ratio     float64
	perSecond float64
	// cpuShare and memoryShare are the most of what the peer uses, and floorTimes the most of the floor's time.
	cpuShare, memoryShare, floorTimes float64
	peakBytes                         int64
}

const (
	thousand = 1000
	million  = 1000 * thousand

	// queriesMeanTarget is for the geometric mean of the ratios of workload E.
	queriesMeanTarget = 4
)

var queries = []workload.Kind{workload.Q1, workload.Q3, workload.Q5, workload.Q8, workload.Q11}

func allRows() []row {
	job := func(kind workload.Kind, records, keys int) workload.Job {
		return workload.Job{Kind: kind, Records: records, Keys: keys, Repeats: 1, Workers: 1}
	}
	a := row{
		name: "A", title: "running count", job: job(workload.Counting, 20*million, million),
		peer: flinkOnHeap, target: target{ratio: 3}, warmUp: 5 * million,
	}
	b := row{
		name: "B", title: "count in windows", job: job(workload.Windows, 20*million, 100*thousand),
		peer: flinkOnHeap, target: target{ratio: 6}, warmUp: 8 * million,
	}
	c := row{
		name: "C", title: "JSON lines", job: job(workload.Lines, 5*million, 100*thousand),
		peer: flinkOnHeap, target: target{ratio: 3}, warmUp: 3 * million, files: 1,
	}
	rows := []row{
		a, a.skewed(), b, b.skewed(), c, c.skewed(),
		c.variant("many-files", "500 files", func(r *row) { r.files = 500 }),
		{
			name: "D", title: "count with large state", job: job(workload.LargeCounting, 40*million, 20*million),
			peer: flinkOnRocksDB, target: target{ratio: 2, peakBytes: 1 << 30}, warmUp: 2 * million,
		},
	}
	for _, query := range queries {
		events := 20 * million
		if query == workload.Q11 {
			events = 6 * million // Flink's sessions would take minutes over more
		}
		rows = append(rows, row{
			name: "E/" + string(query), title: "Nexmark " + string(query), job: job(query, events, 0),
			peer: flinkOnHeap, target: target{ratio: 2}, warmUp: events / 2,
		})
	}

	lines := row{
		name: "F/C", title: "JSON lines on topics", job: job(workload.TopicLines, 5*million, 100*thousand),
		peer: kafkaStreams, target: target{ratio: 2, cpuShare: 0.5, memoryShare: 0.25}, warmUp: 2 * million,
	}
	windows := lines
	windows.name, windows.title, windows.job.Kind = "F/B", "windows on topics", workload.TopicWindows
	twoWorkers := func(r *row) { r.job.Workers = 2 }
	linesOnTwo := lines.variant("two-workers", "two workers", twoWorkers)
	linesOnTwo.isVariant = false

	tests := func(kind workload.Kind, records, repeats int) workload.Job {
		return workload.Job{Kind: kind, Records: records, Keys: 10, Repeats: repeats}
	}
	return append(rows, lines, linesOnTwo, windows, windows.variant("two-workers", "two workers", twoWorkers),
		row{
			name: "G", title: "latency at 10k records/s", job: job(workload.TopicLines, 100*thousand, 100*thousand),
			peer: kafkaStreams, target: target{ratio: 1}, warmUp: million, pace: 10 * thousand,
		},
		row{
			name: "H", title: "test of 100 records", job: tests(workload.Tests, 100, 1000),
			peer: testDriver, target: target{ratio: 10, floorTimes: 2}, warmUp: 2000,
		},
		row{
			name: "I", title: "test of 100,000 records", job: tests(workload.Tests, 100*thousand, 2),
			peer: testDriver, target: target{ratio: 5}, warmUp: 3,
		},
		row{name: "J", title: "simulated runs of H", job: tests(workload.Simulations, 100, 2000), target: target{perSecond: 1000}},
	)
}

func (r row) variant(name, title string, change func(*row)) row {
	r.name, r.title, r.isVariant = r.name+"/"+name, r.title+", "+title, true
	change(&r)
	return r
}

func (r row) skewed() row {
	return r.variant("skewed", "skewed keys", func(r *row) { r.job.Skewed = true })
}

// countsRepeats reports whether the row's rate is of whole tests or runs, and not of records.
func (r row) countsRepeats() bool { return r.name == "H" || r.name == "J" }

// scaled returns the row with more or less input.
func (r row) scaled(scale float64) row {
	times := func(n int, by float64) int { return int(math.Ceil(float64(n) * by)) }
	// Flink's tasks take equal shares.
	records := func(n int, by float64) int { return (times(n, by) + cores() - 1) / cores() * cores() }
	// A longer run has no more keys and needs no more warm-up.
	down := min(scale, 1)
	switch {
	case r.countsRepeats():
		r.job.Repeats, r.warmUp = times(r.job.Repeats, scale), times(r.warmUp, down)
	case r.job.Kind == workload.Tests:
		r.job.Records = times(r.job.Records, scale)
	case r.job.Kind == workload.LargeCounting:
		r.job.Records, r.job.Keys, r.warmUp = records(r.job.Records, scale), times(r.job.Keys, scale), records(r.warmUp, down)
	default:
		r.job.Records, r.job.Keys, r.warmUp = records(r.job.Records, scale), times(r.job.Keys, down), records(r.warmUp, down)
	}
	return r
}

// chooseRows returns the rows that have one of some names or letters, or all if there are none.
func chooseRows(only []string, withVariants bool) ([]row, error) {
	isIn := func(r row, name string) bool {
		return strings.EqualFold(r.name, name) || strings.EqualFold(r.name[:1], name) && (withVariants || !r.isVariant)
	}
	rows := allRows()
	for _, name := range only {
		if !slices.ContainsFunc(rows, func(r row) bool { return isIn(r, name) }) {
			var names []string
			for _, r := range rows {
				names = append(names, r.name)
			}
			return nil, fmt.Errorf("there is no workload %q; give a letter, or one of %s", name, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(rows, func(r row) bool {
		if len(only) == 0 {
			return !isIn(r, r.name[:1])
		}
		return !slices.ContainsFunc(only, func(name string) bool { return isIn(r, name) })
	}), nil
}

func cores() int { return runtime.GOMAXPROCS(0) }

// partitions is how many each topic has: one for each core, and as many for each of two workers.
func partitions() int { return cores() + cores()%2 }
