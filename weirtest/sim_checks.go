package weirtest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/trace"
)

// A check is one of the things that a simulation looks at.
type check uint8

const (
	checkRun check = iota
	checkInvariant
	checkRepeat
	checkFaults
	checkBatching
	checkOrder
	checkEngine
)

// A finding is a check that did not pass.
type finding struct {
	check check
	// where describes the step or sink at fault.
	where string
	// It has an error or a difference.
	err error
	*difference
}

// calm returns the outcome of the calm run on some records.
func (s *simulation) calm(records []simRecord) *outcome {
	s.t.Helper()
	if s.reference == nil || len(records) != len(s.referenceOf) || len(records) > 0 && &records[0] != &s.referenceOf[0] {
		_, s.reference = s.run(scenario{Records: records}, false)
		s.referenceOf = records
	}
	return s.reference
}

func (o *outcome) failure() *finding {
	if o.err != nil {
		where := ""
		if failure, ok := errors.AsType[*task.Failure](o.err); ok {
			where = failure.Where
		}
		return &finding{check: checkRun, where: where, err: o.err}
	}
	if o.broken != nil {
		return &finding{check: checkInvariant, err: o.broken}
	}
	return nil
}

// checkRepeatability repeats the calm run, at another real time too. A pipeline that does not
// give one result can be checked for nothing else.
func (s *simulation) checkRepeatability(records []simRecord) {
	s.t.Helper()
	calm := scenario{Records: records}
	if found := s.calm(records).failure(); found != nil {
		s.fail(calm, nil, found)
	}
	s.report.Exempt = exemptSteps(s.reference, s.reference)
	// Go orders a small map the same way more often than not.
	for i := range max(4, min(40, 4000/len(records))) {
		var again *outcome
		if i == 0 {
			s.atAnotherTime(func() { _, again = s.run(calm, false) })
		} else {
			_, again = s.run(calm, false)
		}
		if found := cmp.Or(again.failure(), firstDifference(again, s.reference, nil)); found != nil {
			found.check = checkRepeat
			s.fail(calm, nil, found)
		}
	}
}

// atAnotherTime calls f where time.Now differs from the present in every field, if it can.
func (s *simulation) atAnotherTime(f func()) {
	t, isTest := s.t.(*testing.T)
	// A real resource may use the network, which a bubble cannot wait for; nor can bubbles nest.
	now := time.Now()
	if !isTest || len(s.given.settings.Real) > 0 || now.Year() == 2000 {
		f()
		return
	}
	synctest.Test(t, func(*testing.T) {
		time.Sleep(time.Until(now.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second + time.Millisecond)))
		f()
	})
}

// exemptSteps lists the steps whose results may differ between two runs, and be right in both.
func exemptSteps(a, b *outcome, more ...string) []string {
	exempt := more
	for _, step := range a.plan.Steps {
		name := step.Node.Name
		traits := step.Traits | a.traits[name] | b.traits[name]
		if traits&task.ByOrder != 0 || traits&task.ByClock != 0 && (a.clockMoved || b.clockMoved) {
			exempt = append(exempt, name)
		}
	}
	return exempt
}

// sourcesAheadOfClock lists the sources that let in a record in one run which max_ahead refused in
// the other, because the clock had moved.
func sourcesAheadOfClock(a, b *outcome) (names []string) {
	for _, source := range a.plan.Sources {
		if (a.clockMoved || b.clockMoved) && source.MaxDelay != nil && a.badTimes[source.Name] != b.badTimes[source.Name] {
			names = append(names, source.Name)
		}
	}
	return names
}

// firstDifference compares the results of two runs, apart from what follows some steps. If they
// differ, it blames the first step upstream whose output does.
func firstDifference(got, want *outcome, exempt []string) *finding {
	nodes := got.plan.Nodes()
	sources := sourcesAheadOfClock(got, want)
	isExempt := got.plan.Following(func(n *task.Node) bool {
		if n.Kind == "source" {
			return slices.Contains(sources, n.Name)
		}
		return slices.Contains(exempt, n.Title()) && n.Kind != "sink"
	})
	for i, node := range nodes {
		var d *difference
		switch {
		case isExempt[node]:
		case node.IsStep():
			d = cmp.Or(differ("dead letters", got.letters[node.Name], want.letters[node.Name]), differ("final state", got.states[node.Name], want.states[node.Name]))
		case node.Kind == "sink":
			d = differ("output", got.outputs[trace.SinkName(node.Name, i)], want.outputs[trace.SinkName(node.Name, i)])
		}
		if d == nil {
			continue
		}
		for _, earlier := range nodes[:i+1] {
			if earlier.IsStep() && got.plan.Following(func(n *task.Node) bool { return n == earlier })[node] {
				if first := differAt(earlier.Name, got, want); first != nil {
					return &finding{check: checkOrder, where: earlier.Describe(), difference: first}
				}
			}
		}
		return &finding{check: checkOrder, where: node.Describe(), difference: d}
	}
	if len(exempt)+len(sources) > 0 {
		return nil
	}
	if d := differ("dead letters", got.letters[""], want.letters[""]); d != nil {
		return &finding{check: checkOrder, where: "the pipeline", difference: d}
	}
	return nil
}

// examine runs a scenario, and makes every check of it.
func (s *simulation) examine(c scenario) (*simRun, *finding) {
	s.t.Helper()
	reference := s.calm(c.Records)
	run, got := s.run(c, false)
	if found := cmp.Or(got.failure(), reference.failure()); found != nil || c.Seed == 0 {
		return run, found
	}
	if sink, d := run.published(got); d != nil {
		return run, &finding{check: checkEngine, where: fmt.Sprintf("sink %q", sink), difference: d}
	}
	replayed := s.replay(run, false)
	if replayed.err != nil {
		return run, &finding{check: checkFaults, where: replayed.failure().where, err: replayed.err}
	}
	if found := differsFromReplay(got, replayed); found != nil {
		return run, found
	}

	exempt := exemptSteps(got, reference, run.log.Swallowed()...)
	byOrder := firstDifference(got, reference, exempt)
	if byOrder != nil && run.hasRescaled {
		// The replay had to make new instances too, and so could not see what the old ones kept.
		c.SameTasks = true
		if same, found := s.examine(c); found != nil && found.check == checkFaults {
			return same, found
		}
	}
	// A step may cut its output by bundle, if one that follows puts it together again. So it is at
	// fault only if it is the last, or the results differ.
	if !run.log.HasBundles(got.plan) {
		return run, byOrder
	}
	singly := s.replay(run, true)
	if singly.err != nil {
		return run, &finding{check: checkBatching, where: singly.failure().where, err: singly.err}
	}
	for _, step := range got.plan.Steps {
		if !trace.Covers(step) {
			continue
		}
		isToBlame := byOrder != nil && byOrder.where == step.Node.Describe() || got.plan.IsLast(step)
		if d := differAt(step.Node.Name, got, singly); d != nil && isToBlame {
			return run, &finding{check: checkBatching, where: step.Node.Describe(), difference: d}
		}
	}
	return run, byOrder
}

func differsFromReplay(got, replayed *outcome) *finding {
	for _, step := range got.plan.Steps {
		if !trace.Covers(step) {
			continue
		}
		if d := differAt(step.Node.Name, got, replayed); d != nil {
			check := checkFaults
			if step.Function == nil { // it runs none of the user's code that could keep anything
				check = checkEngine
			}
			return &finding{check: check, where: step.Node.Describe(), difference: d}
		}
	}
	return nil
}
