package app

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirstream/weir/deadletter"
)

// An outcome is how a run went.
type outcome struct {
	Status
	setup                  *setup
	err                    error
	wasStopped, owedOutput bool
	took                   time.Duration
}

// report prints the closing summary, and returns the exit code.
func (p *program) report(o outcome) int {
	switch {
	case o.err != nil:
		return p.reportFailure(o)
	case o.WasComplete && o.owedOutput:
		p.say("complete in %v, with the output that the last run had left to write%s", rounded(o.took), o.table(o.Total, "all runs"))
	case o.WasComplete && o.setup.isWorker():
		p.say("already complete, so there is nothing to do; to start over, use the command \"reset\" or a new id")
	case o.WasComplete:
		p.say("already complete, so there is nothing to do; to start over, use the command \"reset\" or a new --state folder%s",
			o.table(o.Total, "all runs"))
	case o.Complete:
		p.say("complete in %v%s", rounded(o.took), o.table(o.Run, ""))
	case o.setup.Until == UntilCaughtUp && !o.wasStopped && !o.AskedToStop:
		p.say("caught up in %v%s", rounded(o.took), o.table(o.Run, ""))
	default:
		p.say("stopped after %v%s", rounded(o.took), o.table(o.Run, ""))
	}
	if o.Stall != "" && o.setup.Until == UntilCaughtUp {
		p.say("some timers or windows are still open: %s", o.Stall)
	}
	switch {
	case o.setup.Until == UntilEnd && !o.Complete && !o.AskedToStop:
		p.say("not finished: %s", o.setup.howToGoOn())
		return exitFailed
	case o.Run.DeadLetters.Sum() > 0 || o.Complete && o.Total.DeadLetters.Sum() > 0:
		return exitDeadLetters
	}
	return exitDone
}

func (p *program) reportFailure(o outcome) int {
	if o.Run.Read.Sum() > 0 {
		p.say("failed after %v%s", rounded(o.took), o.table(o.Run, ""))
	}
	exit := p.fail(o.err)
	if o.setup.needsOverwriteNext() {
		p.say("%s", o.setup.howToGoOn())
	}
	return exit
}

// howToGoOn tells someone whose run ended early what the next one will do.
func (s *setup) howToGoOn() string {
	const startsOver = "without --state the next run starts from the beginning"
	switch {
	case s.State != "" || s.isWorker():
		return "run the same command again to resume"
	case s.needsOverwriteNext():
		return startsOver + ", and needs --overwrite"
	}
	return startsOver
}

func (s *setup) needsOverwriteNext() bool {
	return s.State == "" && !s.Overwrite && slices.ContainsFunc(s.outputs, func(out output) bool {
		now := locate(out.where)
		return out.kind == kindFile && now.exists() && now.info.Size() > 0
	})
}

// table lays counts out in rows, each after a newline. A scope, if there is one, says whose they are.
func (o outcome) table(counts Counts, scope string) string {
	var b strings.Builder
	row := func(label, text string) { fmt.Fprintf(&b, "\n  %-13s %s", label, text) }
	if scope != "" {
		row("counted over", scope)
	}
	names := o.setup.pipeline.Names()
	row("read", listed(counts.Read, names.Sources, "%s from %s"))
	if sinks := slices.DeleteFunc(names.Sinks, func(name string) bool { return name == deadletter.Sink }); len(sinks) > 0 {
		row("written", listed(counts.Written, sinks, "%s to %s"))
	}
	row("dead letters", o.deadLetters(counts.DeadLetters))
	if o.Retries > 0 {
		row("retries", grouped(o.Retries))
	}
	for _, name := range slices.Sorted(maps.Keys(counts.Counters)) {
		row("counter", name+" = "+grouped(counts.Counters[name]))
	}
	return b.String()
}

func (o outcome) deadLetters(byReason Tally) string {
	text := grouped(byReason.Sum())
	if byReason.Sum() > 0 {
		text += " (" + listed(byReason, slices.Sorted(maps.Keys(byReason)), "%s %s") + ")"
	}
	// They decide the exit code of a complete pipeline, so they must not go unmentioned.
	earlier := o.Total.DeadLetters.Sum() - byReason.Sum()
	if earlier > 0 && o.Complete {
		text += ", and " + grouped(earlier) + " from earlier runs"
	} else if byReason.Sum() == 0 {
		return "none"
	}
	i := slices.IndexFunc(o.setup.outputs, func(out output) bool { return out.name == deadletter.Sink })
	switch out := o.setup.outputs[i]; out.kind {
	case kindOpaque:
		return text + ", discarded"
	case kindTopic:
		return text + ", in topic " + out.where
	case kindStandard:
		return text + ", on " + out.where
	default:
		return text + ", in " + out.where
	}
}

// listed formats the number and then the name, for each of the names.
func listed(t Tally, names []string, format string) string {
	items := make([]string, len(names))
	for i, name := range names {
		items[i] = fmt.Sprintf(format, grouped(t[name]), name)
	}
	return strings.Join(items, ", ")
}

// grouped writes a number with commas between its thousands.
func grouped(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// rounded keeps about three digits.
func rounded(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return max(d.Round(time.Millisecond), time.Millisecond)
	case d < time.Minute:
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(time.Second)
}
