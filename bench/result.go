package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A result is the medians of a row's sides. Those that did not run are zero.
type result struct {
	row
	weir, other, floor sample
	// mean is the ratio of a result that only sums others up.
	mean float64
}

// meanOfQueries returns the geometric mean of workload E, if its last query has just ended and all have ratios.
func meanOfQueries(results []result) (mean result, isDue bool) {
	if len(results) < len(queries) {
		return mean, false
	}
	last, product := results[len(results)-len(queries):], 1.0
	for i, r := range last {
		if r.job.Kind != queries[i] || r.ratio() == 0 {
			return mean, false
		}
		product *= r.ratio()
	}
	return result{
		row:  row{name: "E", title: "Nexmark, geometric mean", peer: last[0].peer, target: target{ratio: queriesMeanTarget}},
		mean: math.Pow(product, 1/float64(len(last))),
	}, true
}

func (r result) unit() string {
	if r.countsRepeats() {
		return "runs"
	}
	return "records"
}

func (r result) perSecond(s sample) float64 {
	switch {
	case !s.isTaken():
		return 0
	case r.countsRepeats():
		return float64(r.job.Repeats) / s.Seconds
	}
	return float64(r.job.Repeats) * float64(r.job.Records) / s.Seconds
}

// ratio says how many times better Weir is than the peer. It is 0 if no peer ran.
func (r result) ratio() float64 {
	switch {
	case !r.other.isTaken():
		return r.mean
	case r.pace > 0:
		return r.other.p99.Seconds() / r.weir.p99.Seconds()
	}
	return r.other.Seconds / r.weir.Seconds
}

// A condition is one part of a target.
type condition struct {
	name, asks     string
	isKnown, holds bool
}

func (r result) conditions() (all []condition) {
	t, weirBytes, peerBytes := r.target, float64(r.weir.peakBytes), float64(r.other.peakBytes)
	add := func(limit float64, c condition) {
		if limit > 0 {
			all = append(all, c)
		}
	}
	add(t.ratio, condition{"ratio", fmt.Sprintf("%g×", t.ratio), r.ratio() > 0, r.ratio() >= t.ratio})
	add(t.perSecond, condition{"rate", rate(t.perSecond) + "/s", true, r.perSecond(r.weir) >= t.perSecond})
	add(t.cpuShare, condition{
		"CPU", fmt.Sprintf("%g%% of the CPU", 100*t.cpuShare), r.other.isTaken(), r.weir.CPUSeconds <= t.cpuShare*r.other.CPUSeconds,
	})
	add(t.memoryShare, condition{
		"memory", fmt.Sprintf("%g%% of the memory", 100*t.memoryShare), peerBytes > 0, weirBytes <= t.memoryShare*peerBytes,
	})
	add(float64(t.peakBytes), condition{"memory", "under " + mebibytes(t.peakBytes) + " MiB", weirBytes > 0, r.weir.peakBytes < t.peakBytes})
	add(t.floorTimes, condition{
		"floor", fmt.Sprintf("%g× the floor's time", t.floorTimes), r.floor.isTaken(), r.weir.Seconds <= t.floorTimes*r.floor.Seconds,
	})
	return all
}

const (
	met     = "met"
	missed  = "missed"
	unknown = "–"
)

// verdict says whether the target is met, and if it has several parts, which of them are not.
func (r result) verdict() string {
	all := r.conditions()
	var failed []string
	for _, c := range all {
		if c.isKnown && !c.holds {
			failed = append(failed, c.name)
		}
	}
	switch {
	case len(failed) > 0 && len(all) > 1:
		return missed + ": " + strings.Join(failed, ", ")
	case len(failed) > 0:
		return missed
	case slices.ContainsFunc(all, func(c condition) bool { return !c.isKnown }):
		return unknown
	}
	return met
}

func (r result) peerName() string {
	if r.ratio() == 0 {
		return ""
	}
	return r.peer.name
}

const tableHead = `| | Workload | Peer | Weir | Peer | Ratio | Target | Result | CPU s, Weir / peer | Peak MiB, Weir / peer | Go floor |
|---|---|---|--:|--:|--:|---|---|--:|--:|--:|`

func (r result) asMarkdown() string {
	speed := func(s sample) string {
		switch {
		case !s.isTaken():
			return unknown
		case r.pace > 0:
			return fmt.Sprintf("p99 %d ms", s.p99.Milliseconds())
		case r.countsRepeats():
			return rate(r.perSecond(s)) + " runs/s"
		}
		return rate(r.perSecond(s)) + "/s"
	}
	var asks []string
	for _, c := range r.conditions() {
		asks = append(asks, c.asks)
	}
	return "| " + strings.Join([]string{
		r.name[:1], r.title, cmp.Or(r.peerName(), unknown), speed(r.weir), speed(r.other),
		times(r.ratio()), strings.Join(asks, ", "), r.verdict(),
		figure(r.weir.CPUSeconds) + " / " + figure(r.other.CPUSeconds),
		mebibytes(r.weir.peakBytes) + " / " + mebibytes(r.other.peakBytes), speed(r.floor),
	}, " | ") + " |"
}

func (r result) asJSON() string {
	millis := func(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
	line, _ := json.Marshal(struct { // which cannot fail, since every figure is finite
		Workload       string  `json:"workload"`
		Peer           string  `json:"peer"`
		Unit           string  `json:"unit"`
		WeirPerSecond  float64 `json:"weir_per_s"`
		PeerPerSecond  float64 `json:"peer_per_s"`
		Ratio          float64 `json:"ratio"`
		Target         float64 `json:"target,omitzero"`
		Result         string  `json:"result"`
		WeirCPUSeconds float64 `json:"weir_cpu_s"`
		PeerCPUSeconds float64 `json:"peer_cpu_s"`
		WeirPeakBytes  int64   `json:"weir_peak_bytes"`
		PeerPeakBytes  int64   `json:"peer_peak_bytes"`
		FloorPerSecond float64 `json:"floor_per_s,omitzero"`
		WeirP99Millis  float64 `json:"weir_p99_ms,omitzero"`
		PeerP99Millis  float64 `json:"peer_p99_ms,omitzero"`
	}{
		r.name, r.peerName(), r.unit(), r.perSecond(r.weir), r.perSecond(r.other), r.ratio(), r.target.ratio, r.verdict(),
		r.weir.CPUSeconds, r.other.CPUSeconds, r.weir.peakBytes, r.other.peakBytes,
		r.perSecond(r.floor), millis(r.weir.p99), millis(r.other.p99),
	})
	return string(line)
}

// figure gives about three digits.
func figure(x float64) string {
	if x == 0 {
		return unknown
	}
	return strconv.FormatFloat(x, 'f', min(max(2-int(math.Floor(math.Log10(x))), 0), 2), 64)
}

func times(ratio float64) string {
	if ratio == 0 {
		return unknown
	}
	return figure(ratio) + "×"
}

func rate(perSecond float64) string {
	switch {
	case perSecond >= million:
		return figure(perSecond/million) + "M"
	case perSecond >= 10*thousand:
		return figure(perSecond/thousand) + "k"
	}
	return figure(perSecond)
}

func mebibytes(bytes int64) string {
	if bytes == 0 {
		return unknown
	}
	return strconv.FormatInt(bytes>>20, 10)
}
