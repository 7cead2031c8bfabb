package weirtest

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/trace"
)

// A difference is what one side has more of than the other.
type difference struct {
	// what is "output", "dead letters" or "final state".
	what         string
	extra, lacks []trace.Output
}

// differ compares two multisets of values, and returns nil if they are the same.
func differ(what string, got, want []trace.Output) *difference {
	type likeness struct {
		label       string
		fingerprint uint64
	}
	return differBy(what, got, want, func(o *trace.Output) likeness { return likeness{o.Label, o.Fingerprint} })
}

func differBy[K comparable](what string, got, want []trace.Output, key func(*trace.Output) K) *difference {
	// What both start with needs no counting, and in a replay that is usually all.
	for len(got) > 0 && len(want) > 0 && key(&got[0]) == key(&want[0]) {
		got, want = got[1:], want[1:]
	}
	extra := unmatched(got, want, key)
	if len(extra) == 0 && len(got) == len(want) {
		return nil
	}
	return &difference{what, extra, unmatched(want, got, key)}
}

// unmatched returns what is left of all when each of the others has taken one that is like it.
func unmatched[K comparable](all, others []trace.Output, key func(*trace.Output) K) (left []trace.Output) {
	counts := make(map[K]int, len(others))
	for i := range others {
		counts[key(&others[i])]++
	}
	for i := range all {
		k := key(&all[i])
		if counts[k]--; counts[k] < 0 {
			left = append(left, all[i])
		}
	}
	return left
}

// differAt compares what a step came to in two outcomes.
func differAt(step string, got, want *outcome) *difference {
	return cmp.Or(
		differ("output", got.outputs[step], want.outputs[step]),
		differ("dead letters", got.letters[step], want.letters[step]),
		differ("final state", got.states[step], want.states[step]))
}

// published checks the engine: that each sink has just what was given to it in the epochs that committed.
func (run *simRun) published(o *outcome) (string, *difference) {
	for _, name := range slices.Sorted(maps.Keys(run.runner.sinks)) {
		var given []trace.Output
		for i, node := range o.plan.Nodes() {
			if node.Kind == "sink" && node.Name == name {
				given = append(given, o.outputs[trace.SinkName(name, i)]...)
			}
		}
		published := make([]trace.Output, len(run.runner.sinks[name].published))
		for i, w := range run.runner.sinks[name].published {
			published[i] = trace.Output{Value: w.value, Meta: &w.meta}
		}
		d := differBy("output", published, given, func(out *trace.Output) task.Digest { return out.Meta.Digest() })
		if d != nil && (len(d.extra) > 0 || len(d.lacks) != o.refusedBy(name)) {
			return name, d
		}
	}
	return "", nil
}

// refusedBy counts the records that a sink made dead letters of.
func (o *outcome) refusedBy(sink string) (n int) {
	for _, letter := range o.letters[""] {
		if letter.Label == sink {
			n++
		}
	}
	return n
}
