package weirtest

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Result is what came of one call to a harness. Its own checks are of all the main output.
type Result[O any] struct {
	Records[O]
	// Groups has one for each record and timer that the function was given, in order.
	Groups []Group[O]
	// Set and Cancelled list the timers of all the groups, as the function gave them, in UTC.
	Set, Cancelled []weir.Timer
	// AskedToCommit and AskedToStop say that the function called RequestCommit and RequestStop.
	AskedToCommit, AskedToStop bool

	side []emitted
}

// A Group is what came of one record or timer.
type Group[O any] struct {
	// ParentID is what c.ID returned. It is empty for the output of a keyless hook that names no parent.
	ParentID       string
	Outputs        []O
	Set, Cancelled []weir.Timer
}

// SecondOutput returns what the function emitted to a second output.
func SecondOutput[O, T any](r Result[O], of *weir.Output[T]) Records[T] {
	r.rig.t.Helper()
	var all []*written
	for _, e := range r.side {
		if e.output == any(of) {
			all = append(all, e.written)
		}
	}
	return recordsOf(r.rig, fmt.Sprintf("output %q", of.Name()), codec.JSON[T](), all)
}

// An observer notes what the step in a harness does.
type observer struct {
	requests task.Requests
	step     *plan.Step
	calls    []string
	counters map[string]int64
	emitted  int
	// groups are those of the present call.
	groups   []*group
	byParent map[task.Digest]*group
}

func (o *observer) reset() {
	o.requests = task.Requests{}

	o.groups = nil
	clear(o.byParent)
}

type group struct {
	id             string
	emitted        []emitted
	set, cancelled []weir.Timer
}

type emitted struct {
	*written
	// output is the handle of a second output, or nil.
	output any
	// number is the record's place among all those of the call.
	number int
}

func (o *observer) groupFor(env *task.Env, parent *task.Meta) *group {
	digest := parent.Digest()
	if g := o.byParent[digest]; g != nil {
		return g
	}
	g := new(group)
	if parent.Source != 0 {
		g.id = env.ID(parent)
	}
	o.groups, o.byParent[digest] = append(o.groups, g), g
	return g
}

func (o *observer) Calling(s *task.Step, hook string) {
	if o.calls = append(o.calls, hook); hook == "OnTimer" || hook == "OnVisit" {
		o.groupFor(s.Task.Env, s.Meta)
	}
}

func (o *observer) TimerChanged(s *task.Step, timer task.Timer, set bool) {
	g, changed := o.groupFor(s.Task.Env, s.Meta), weir.Timer{Name: timer.Name, At: instant.Time(timer.At), Clock: timer.Clock}
	if changed.EventTime = instant.Time(timer.EventTime); set {
		g.set = append(g.set, changed)
	} else {
		g.cancelled = append(g.cancelled, changed)
	}
}

func (o *observer) Emitted(s *task.Step, output, value any, parent, meta *task.Meta) {
	if parent == nil {
		parent = &task.Meta{}
	}
	g := o.groupFor(s.Task.Env, parent)
	o.emitted++
	w := &written{value: value, own: &ownDetail{time: instant.Time(meta.Time), headers: meta.Headers()}, meta: *meta, from: s.Task}
	g.emitted = append(g.emitted, emitted{w, output, o.emitted})
}

func (o *observer) count(tally task.Tally) {
	for name, n := range tally.Counters {
		o.counters[name[1]] += n
	}
}

func resultOf[O any](g *rig, o *observer) Result[O] {
	g.t.Helper()
	r := Result[O]{AskedToCommit: o.requests.Commit, AskedToStop: o.requests.Stop}
	var all []emitted
	for _, from := range o.groups {
		to := Group[O]{ParentID: from.id, Set: from.set, Cancelled: from.cancelled}
		for _, e := range from.emitted {
			if all = append(all, e); e.output == nil {
				to.Outputs = append(to.Outputs, *e.value.(*O))
			}
		}
		r.Groups, r.Set, r.Cancelled = append(r.Groups, to), append(r.Set, from.set...), append(r.Cancelled, from.cancelled...)
	}
	slices.SortFunc(all, func(a, b emitted) int { return a.number - b.number })
	var main []*written
	for _, e := range all {
		if e.output == nil {
			main = append(main, e.written)
		} else {
			r.side = append(r.side, e)
		}
	}
	r.Records = recordsOf(g, fmt.Sprintf("step %q", o.step.Node.Name), codec.JSON[O](), main)
	return r
}

// then joins the results of two calls.
func (r Result[O]) then(next Result[O]) Result[O] {
	r.values, r.written = append(r.values, next.values...), append(r.written, next.written...)
	r.AskedToCommit, r.AskedToStop = r.AskedToCommit || next.AskedToCommit, r.AskedToStop || next.AskedToStop
	r.Groups, r.side = append(r.Groups, next.Groups...), append(r.side, next.side...)
	r.Set, r.Cancelled = append(r.Set, next.Set...), append(r.Cancelled, next.Cancelled...)
	return r
}
