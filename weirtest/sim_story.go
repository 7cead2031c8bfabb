package weirtest

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/trace"
)

// A story tells of a failure.
type story struct {
	Headline string
	// Sent lists the records, out of so many.
	Sent     []string
	OutOf    int
	Setting  string
	Moments  []moment
	Differed []string
	// First is the moment that gave the first output which differs, if one did.
	First          *moment
	Cause, Command string
}

// fail shrinks a scenario that has a finding, and ends the test with its story.
func (s *simulation) fail(c scenario, run *simRun, found *finding) {
	s.t.Helper()
	small := c
	if found.check != checkRepeat { // what differs by chance cannot be shrunk
		small, found = s.shrink(c, run, found)
	}
	told, _ := s.run(small, true)
	st := s.storyOf(small, told, found)
	st.OutOf, st.Command = len(c.Records), s.command(c)

	text := st.String()
	if *saveFlag {
		if path, err := s.save(small); err != nil {
			text += fmt.Sprintf("\nIt could not be saved: %v", err)
		} else {
			text += fmt.Sprintf("\nIt is saved in %s, and will always be replayed.", path)
		}
	}
	s.t.Fatalf("%s", text+s.writeTimeline(st))
}

func (s *simulation) command(c scenario) string {
	var parts []string
	for part := range strings.SplitSeq(s.t.Name(), "/") {
		parts = append(parts, "^"+regexp.QuoteMeta(part)+"$")
	}
	command := "go test -run '" + strings.ReplaceAll(strings.Join(parts, "/"), "'", `'\''`) + "'"
	if c.Seed == 0 || c.isSaved {
		return command
	}
	return fmt.Sprintf("%s -weirtest.seed=%d", command, c.Seed)
}

func (s *simulation) storyOf(c scenario, run *simRun, found *finding) *story {
	st := &story{Moments: run.moments, Setting: "values pass by reference"}
	if c.isStrict() {
		st.Setting = "values pass through their codecs"
	}
	if c.isOnCluster() {
		st.Setting = "on Kafka, with " + counted(run.tasks, "share") + "; " + st.Setting
	}
	offsets := map[string]int{}
	for _, r := range c.Records {
		lane := fmt.Sprintf("%s[%d]", r.Source, r.Partition)
		value := strings.ToValidUTF8(string(r.Value), "?")
		if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' }) {
			value = fmt.Sprintf("%q", r.Value)
		}
		if r.Tombstone {
			value = fmt.Sprintf("a tombstone for %q", r.Key)
		}
		st.Sent = append(st.Sent, fmt.Sprintf("%s record %d: %s", lane, offsets[lane], cut(value)))
		offsets[lane]++
	}
	other := st.explain(found, run)
	if found.err != nil {
		st.Differed = strings.Split(found.err.Error(), "\n")
		if panicked, ok := errors.AsType[*task.Panic](found.err); ok {
			st.Differed = append(st.Differed, strings.Split(userFrames(panicked.Stack), "\n")...)
		}
		return st
	}
	for i, side := range [][]trace.Output{found.extra, found.lacks} {
		if len(side) > 0 {
			st.Differed = append(st.Differed, fmt.Sprintf("%s only %s:", found.what, []string{"in this run", other}[i]))
			st.Differed = append(st.Differed, strings.Split(strings.TrimSuffix(listed(side, showOutput), "\n"), "\n")...)
		}
	}
	if name, isStep := strings.CutPrefix(found.where, `step "`); isStep && len(found.extra) > 0 && found.what == "output" {
		st.First = run.momentOf(strings.TrimSuffix(name, `"`), found.extra[0])
	}
	return st
}

// momentOf finds where a step gave an output. That is the last place, as the others were undone.
func (run *simRun) momentOf(step string, out trace.Output) *moment {
	given := givenOutput{out.Meta.Digest(), out.Fingerprint}
	for i, m := range slices.Backward(run.moments) {
		if m.Lane == laneOf(step, out.Task) && slices.Contains(m.outputs, given) {
			return &run.moments[i]
		}
	}
	return nil
}

func showOutput(o trace.Output) string {
	if entry, ok := o.Value.(*storedEntry); ok {
		return fmt.Sprintf("state %q of %s is %s", entry.State, entry.Key, show(entry.Value))
	}
	return showPointee(o.Value)
}

// explain gives the story its headline and its likely cause, and returns what the run is compared to.
func (st *story) explain(found *finding, run *simRun) (other string) {
	const remedies = "If the step should see its records by event time, put its input InEventOrder(). " +
		"If any order is right, give it the option weir.OrderDependent(), which exempts it and what follows it."
	switch found.check {
	case checkRun:
		st.Headline, st.Cause = "the run fails", "The error says it: the run fails even with no faults."
		if run.chance != nil {
			st.Cause = "The calm run passes, so the step expects something that only one order, or only a run with no crash, gives it. " + remedies
		}
	case checkInvariant:
		st.Headline, st.Cause = "an invariant does not hold", "It does not hold even with no faults."
		if run.hasLostWork() {
			st.Cause = "A fault undoes uncommitted work and discards function instances. So a call to another system can be made again, " +
				"and needs c.ID() as its idempotency key; and what a function holds in its fields must be passed on in FinishBundle."
		} else if run.chance != nil {
			st.Cause = "It holds in the calm run, so it depends on the order of records, on where bundles are cut or on the number of tasks. " +
				"What a function holds in its fields must be passed on in FinishBundle."
		}
	case checkRepeat:
		st.Headline, other = "the pipeline is nondeterministic: two calm runs differ"+at(found.where), "in the first run"
		st.Cause = "Usually time.Now (use c.Now), random numbers or IDs (use c.ID), the order of a Go map (sort its keys), " +
			"or a package variable or a shared fake that remembers the run before (use keyed state, and weirtest.EachRun)."
	case checkFaults:
		st.Headline, other = found.where+" gives other results after a fault than without it", "when what committed is replayed with no faults"
		st.Cause = "The function keeps something outside keyed state, such as in a field, which a fault loses, or in a variable that " +
			"a fault does not undo; or it changes a value after emitting it; or a fake's answers depend on how often it is called."
	case checkBatching:
		st.Headline, other = found.where+" gives other results when its bundles are cut elsewhere", "with one record in each bundle"
		st.Cause = "Where bundles are cut differs from run to run, so no result may depend on which records share one."
	case checkOrder:
		st.Headline, other = found.where+" gives other results when its records come in another order", "in the calm run"
		st.Cause = "Order is kept only among the records of one source partition and key; timers and other inputs can come anywhere between. " + remedies
		if !strings.HasPrefix(found.where, "step ") {
			st.Cause = "No step's output differs, so look at the functions given to Map, Filter and the like: they must keep nothing between calls."
		}
	case checkEngine:
		st.Headline, other = found.where+" does not have just what committed", "in what committed"
		st.Cause = "Unless a function given to this step keeps something between calls, this is a fault in Weir itself. Please report it."
	}
	return other
}

func at(where string) string {
	if where == "" {
		return ""
	}
	return " at " + where
}

func (st *story) String() string {
	var b strings.Builder
	section := func(title string, lines []string, most int) {
		fmt.Fprintf(&b, "\n\n%s", title)
		hidden := 0
		for i, line := range lines {
			if len(lines) > most+1 && i >= most/2 && i < len(lines)-most/2 && !strings.HasPrefix(line, "FAULT") {
				hidden++
				continue
			}
			if hidden > 0 {
				fmt.Fprintf(&b, "\n  (%d more)", hidden)
			}
			hidden = 0
			b.WriteString("\n  " + line)
		}
	}
	b.WriteString(st.Headline)
	section(fmt.Sprintf("Sent, %d of the %s:", len(st.Sent), counted(st.OutOf, "record")), st.Sent, 8)
	var happened []string
	for _, m := range st.Moments {
		switch m.Kind {
		case "read":
			happened = append(happened, "read "+m.Lane+" "+m.Text)
		case "work":
			happened = append(happened, m.Lane+" "+m.Text)
		case "fault":
			happened = append(happened, "FAULT: "+m.Text)
		default:
			happened = append(happened, m.Text)
		}
	}
	section("What happened ("+st.Setting+"):", happened, 24)
	section("What went wrong:", st.Differed, 24)
	section("Likely cause:", wrapped(st.Cause, 76), 24)
	section("Replay it with:", []string{st.Command}, 1)
	return b.String()
}

func wrapped(text string, width int) []string {
	lines := []string{""}
	for word := range strings.FieldsSeq(text) {
		if last := &lines[len(lines)-1]; *last == "" {
			*last = word
		} else if len(*last)+1+len(word) <= width {
			*last += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
