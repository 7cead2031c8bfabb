package status

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirstream/weir/internal/graph"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/task"
)

// A metric is a counter if its name ends in _total, and otherwise a gauge.
type metric struct {
	name, help string
	labels     []string
	collect    func(s *snapshot, add func(value float64, labels ...string))
}

type adder = func(value float64, labels ...string)

func one[N int | int64 | uint64](name, help string, value func(*snapshot) N) metric {
	return metric{name, help, nil, func(s *snapshot, add adder) { add(float64(value(s))) }}
}

// each has a series for every name from the start, so that a rate sees the first increase.
func each[S ~string](name, help, label string, names []S, tally func(*snapshot) local.Tally) metric {
	return metric{name, help, []string{label}, func(s *snapshot, add adder) {
		for _, name := range names {
			add(float64(tally(s)[string(name)]), string(name))
		}
	}}
}

func delays(name, help, label string, watermarks func(*snapshot) map[string]int64) metric {
	return metric{name, help, []string{label}, func(s *snapshot, add adder) {
		for name, watermark := range watermarks(s) {
			if delay, isReal := s.since(watermark); isReal {
				add(delay, name)
			}
		}
	}}
}

func flows(name, help string, g *graph.Graph, ports func(graph.Node) []*task.Port) metric {
	return metric{name, help, []string{"step"}, func(s *snapshot, add adder) {
		for _, n := range g.Nodes {
			if n.Kind == "step" {
				add(float64(s.flowThrough(ports(n))), n.Name)
			}
		}
	}}
}

func (s *snapshot) flowThrough(ports []*task.Port) (records int64) {
	for _, port := range ports {
		records += s.Flow[port]
	}
	return records
}

func (r *Run) metrics() []metric {
	names, g := r.Pipeline.Names(), graph.Of(r.Pipeline.Plan)
	all := []metric{
		one("ready", "1 if the run is ready, as /readyz says.", func(s *snapshot) int { return rank(s.phase() == running) }),
		one("failing", "1 from a failure or an outage until work commits again.", func(s *snapshot) int { return rank(s.Trouble != nil) }),
		one("retries_total", "Times that uncommitted work was undone after a failure.", func(s *snapshot) int64 { return s.Retries }),
		each("records_read_total", "Committed records that were read.", "source", names.Sources, func(s *snapshot) local.Tally { return s.Run.Read }),
		each("records_written_total", "Committed records that were written.", "sink", names.Sinks, func(s *snapshot) local.Tally { return s.Run.Written }),
		each("dead_letters_total", "Committed dead letters.", "reason", task.Reasons, func(s *snapshot) local.Tally { return s.Run.DeadLetters }),
		flows("step_records_in_total", "Committed records that were sent to a step.", g, func(n graph.Node) []*task.Port { return n.In }),
		flows("step_records_out_total", "Committed records that a step gave to what follows it.", g, func(n graph.Node) []*task.Port { return n.Out }),
		{"user_events_total", "Committed sums of what functions have counted.", []string{"step", "name"}, func(s *snapshot, add adder) {
			sums := map[string]int64{} // labels must be UTF-8, which can make two names one
			for name, n := range s.Run.Counters {
				sums[strings.ToValidUTF8(name, "\uFFFD")] += n
			}
			for full, n := range sums {
				step, name, _ := strings.Cut(full, ".")
				add(float64(n), step, name)
			}
		}},
		{"source_lag", "What is left to read of a source.", []string{"source", "unit"}, func(s *snapshot, add adder) {
			for source := range s.partitions {
				if lag, unit := s.lagOf(source); unit != "" {
					add(float64(lag), source, unit)
				}
			}
		}},
		delays("source_watermark_delay_seconds", "How far a source's watermark is behind the clock.", "source", func(s *snapshot) map[string]int64 { return s.Sources }),
		delays("step_watermark_delay_seconds", "How far a step's watermark is behind the clock.", "step", func(s *snapshot) map[string]int64 { return s.Steps }),
		{"time_stalled_seconds", "How long the partition that holds event time back has been quiet.", []string{"source", "partition"}, func(s *snapshot, add adder) {
			if i := slices.IndexFunc(s.Partitions, func(p local.PartitionSample) bool { return p.HoldsTime }); i >= 0 && s.Stall != "" {
				if quiet, isReal := s.since(s.Partitions[i].QuietSince); isReal {
					add(quiet, s.Partitions[i].Source, strings.ToValidUTF8(r.Secrets.Content(s.Partitions[i].Name), "\uFFFD"))
				}
			}
		}},
		one("state_cached_bytes", "Estimated memory of cached state and timers.", func(s *snapshot) int64 { return s.CachedBytes }),
		one("state_budget_bytes", "Memory that cached state and timers may take.", func(*snapshot) int64 { return int64(r.Pipeline.Spec.Runtime.StateBudget) }),
		one("state_disk_bytes", "Size of the store's files.", func(s *snapshot) int64 { return s.diskBytes }),
	}
	if !r.IsWorker {
		return all
	}
	return append(all,
		metric{"partition_lag_offsets", "What is left to read of a topic's partition.", []string{"source", "partition"}, func(s *snapshot, add adder) {
			for source, partitions := range s.partitions {
				for _, p := range partitions {
					add(float64(p.lag), source, p.Name)
				}
			}
		}},
		one("shares", "Shares that the pipeline has, among all its workers.", func(s *snapshot) int { return s.AllShares }),
		one("shares_running", "Shares that this worker runs.", func(s *snapshot) int { return len(s.Shares) }),
		one("shares_restoring", "Shares that this worker is restoring.", func(s *snapshot) int { return len(s.Restoring) }),
		one("restore_left_offsets", "What is left to read of their changelogs.", func(s *snapshot) int64 { return s.ToRestore - s.Restored }))
}

type collector struct {
	run     *Run
	metrics []metric
	descs   []*prometheus.Desc
	commits *prometheus.Desc
}

// Collector returns the run's metrics. Each has the pipeline's ID as a label, so that several
// pipelines can share a registry.
func (r *Run) Collector() prometheus.Collector {
	own := prometheus.Labels{"pipeline": strings.ToValidUTF8(r.Pipeline.Spec.ID, "\uFFFD")}
	c := &collector{run: r, metrics: r.metrics()}
	for _, m := range c.metrics {
		c.descs = append(c.descs, prometheus.NewDesc("weir_"+m.name, m.help, m.labels, own))
	}
	c.commits = prometheus.NewDesc("weir_commit_duration_seconds", "Time to commit an epoch and publish its output.", nil, own)
	return c
}

func (c *collector) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range c.descs {
		to <- desc
	}
	to <- c.commits
}

func (c *collector) Collect(to chan<- prometheus.Metric) {
	s := c.run.snapshot()
	for i, m := range c.metrics {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(m.name, "_total") {
			kind = prometheus.CounterValue
		}
		m.collect(s, func(value float64, labels ...string) {
			to <- prometheus.MustNewConstMetric(c.descs[i], kind, value, labels...)
		})
	}
	buckets := map[float64]uint64{}
	for i, bound := range local.CommitBounds {
		buckets[bound] = s.Commits.Within[i]
	}
	to <- prometheus.MustNewConstHistogram(c.commits, s.Commits.Count, s.Commits.Total.Seconds(), buckets)
}
