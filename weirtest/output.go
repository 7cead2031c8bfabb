package weirtest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Records are some output, for a test to check. Every check is exact: a record too many fails it.
// A check that fails reports at the test's line, and lets the test go on.
//
// Values are compared as a codec would keep them: times by their instant, and nil like empty.
type Records[T any] struct {
	rig *rig
	// what names them in messages.
	what    string
	codec   codec.Codec[T]
	values  []T
	written []*written
	options []cmp.Option
}

// Output takes what has been written to a sink since it was last taken, decoded again.
func Output[T any](r *Runner, of *weir.Sink[T]) Records[T] {
	r.t.Helper()
	s := r.sinks[of.Name()]
	if s == nil {
		r.t.Fatalf("the pipeline does not write sink %q: it writes %q", of.Name(), slices.Sorted(maps.Keys(r.sinks)))
	}
	c := chosenCodec(r, (*plan.SinkHandle[T])(of).Format().Codec, r.pipeline.Spec.Sinks[of.Name()].Codec)
	return recordsOf(&r.rig, fmt.Sprintf("sink %q", of.Name()), c, s.take())
}

func recordsOf[T any](g *rig, what string, c codec.Codec[T], all []*written) Records[T] {
	g.t.Helper()
	values := make([]T, len(all))
	for i, w := range all {
		if value, ok := w.value.(*T); ok {
			values[i] = *value
		} else if w.detail().isTombstone {
			continue
		} else if err := c.Decode(w.encoded, &values[i]); err != nil { // it is from before an upgrade, or from a topic
			g.t.Fatalf("%s: record %d is not a %T: %v", what, i+1, values[i], err)
		}
	}
	return Records[T]{rig: g, what: what, codec: c, values: values, written: all}
}

// Values returns the values, in order.
func (r Records[T]) Values() []T { return r.values }

// Raw returns the records as the sink wrote them, with their keys, times, headers, partitions and IDs.
// [SendRecords] takes them, to feed one pipeline with the output of another.
func (r Records[T]) Raw() []Record[T] {
	records := make([]Record[T], len(r.values))
	for i, w := range r.written {
		d := w.detail()
		records[i] = Record[T]{Value: r.values[i], Key: w.key, Time: d.time, Headers: d.headers, Tombstone: d.isTombstone, Partition: w.partition}
		if w.from != nil {
			records[i].ID = w.from.Env.ID(&w.meta)
		}
	}
	return records
}

// With returns the same records, to be compared with go-cmp options such as cmpopts.IgnoreFields.
func (r Records[T]) With(options ...cmp.Option) Records[T] {
	r.options = append(slices.Clip(r.options), options...)
	return r
}

// InOrder checks that these are the records, in this order.
//
// Production promises order only within a key. Here the records of different keys come in the order
// of the input that caused them, so far as the tasks' own orders allow.
func (r Records[T]) InOrder(want ...T) {
	r.rig.t.Helper()
	r.report(r.inOrder(r.values, want))
}

// AnyOrder checks that these are the records, each as many times, in any order.
func (r Records[T]) AnyOrder(want ...T) {
	r.rig.t.Helper()
	r.report(r.anyOrder(r.values, want))
}

// Empty checks that there are no records.
func (r Records[T]) Empty() {
	r.rig.t.Helper()
	r.InOrder()
}

// PerPartition checks each partition's records, in order. One that is left out must have none.
func (r Records[T]) PerPartition(want map[int][]T) {
	r.rig.t.Helper()
	got, partitions := map[int][]T{}, slices.Collect(maps.Keys(want))
	for i, w := range r.written {
		got[w.partition], partitions = append(got[w.partition], r.values[i]), append(partitions, w.partition)
	}
	slices.Sort(partitions)
	r.report(perGroup(r, "partition", slices.Compact(partitions), got, want))
}

// PerKey checks that these are the records, and that those which share a key are in this order.
func (r Records[T]) PerKey(key func(T) any, want ...T) {
	r.rig.t.Helper()
	var keys []any
	groups := [2]map[any][]T{{}, {}}
	for side, values := range [2][]T{r.values, want} {
		for _, value := range values {
			k := key(value)
			if groups[0][k] == nil && groups[1][k] == nil {
				keys = append(keys, k)
			}
			groups[side][k] = append(groups[side][k], value)
		}
	}
	r.report(perGroup(r, "key", keys, groups[0], groups[1]))
}

func perGroup[G comparable, T any](r Records[T], kind string, groups []G, got, want map[G][]T) string {
	var differences []string
	for _, group := range groups {
		if difference := r.inOrder(got[group], want[group]); difference != "" {
			differences = append(differences, fmt.Sprintf("%s %s: %s", kind, show(group), strings.TrimSuffix(difference, "\n")))
		}
	}
	const most = 3
	if more := len(differences) - most; more > 0 {
		differences = append(differences[:most], fmt.Sprintf("and %s", counted(more, "other "+kind)))
	}
	return strings.Join(differences, "\n")
}

// Each checks that there are n records, and that each satisfies a predicate.
func (r Records[T]) Each(n int, isRight func(T) bool) {
	r.rig.t.Helper()
	wrong := slices.DeleteFunc(slices.Clone(r.values), isRight)
	switch {
	case len(r.values) != n:
		r.report(fmt.Sprintf("got %s, want %d\n%s", counted(len(r.values), "record"), n, listed(r.values, show)))
	case len(wrong) > 0:
		r.report(fmt.Sprintf("the predicate is false for %d of %s\n%s", len(wrong), counted(n, "record"), listed(wrong, show)))
	}
}

func (r Records[T]) report(difference string) {
	r.rig.t.Helper()
	if difference != "" {
		r.rig.t.Errorf("%s: %s", r.what, strings.TrimSuffix(difference, "\n"))
	}
}

// Letters are dead letters, for a test to check.
type Letters struct{ Records[deadletter.Letter] }

// DeadLetters takes the dead letters that have been made since they were last taken.
// Any that are never taken fail the test when it ends.
func (g *rig) DeadLetters() Letters {
	g.t.Helper()
	return Letters{recordsOf(g, "dead letters", task.LetterCodec, g.letters.take())}
}

// Reasons checks that there is one letter for each of these reasons, in any order.
func (l Letters) Reasons(want ...deadletter.Reason) {
	l.rig.t.Helper()
	var got []deadletter.Reason
	for _, letter := range l.values {
		got = append(got, letter.Reason)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		l.report(fmt.Sprintf("got the reasons %v, want %v\n%s", got, want, listed(l.written, describeLetter)))
	}
}

func describeLetter(w *written) string {
	letter := w.value.(*deadletter.Letter)
	where := fmt.Sprintf("source %q", letter.Source)
	if letter.Step != "" {
		where = fmt.Sprintf("step %q", letter.Step)
	}
	return fmt.Sprintf("%s: %s: %s: %s", where, letter.Reason, letter.Error, cut(letter.Content+string(letter.Binary)))
}
