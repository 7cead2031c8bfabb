package weir_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

type keyedEventStream = weir.KeyedStream[string, event]

func bothSay(left, right event) string { return left.Says + right.Says }

func TestEachMistakeWithJoinsTablesAndOrderIsReportedAloneAtItsLine(t *testing.T) {
	const year = 365 * 24 * time.Hour
	minute := weir.Interval{To: time.Minute}
	timeless := func(p *weir.Pipeline) keyedEventStream { return weir.KeyBy(weir.Read(p, events), event.key) }
	rows := func(p *weir.Pipeline) *eventTable { return weir.NewTable("rows", keyedEvents(p, others)) }
	within := func(i weir.Interval, join func(l, r event) string) func(*weir.Pipeline) {
		return func(p *weir.Pipeline) {
			weir.JoinWithin("step", keyedEvents(p, events), keyedEvents(p, others), i, join).To(lines)
		}
	}
	for _, mistake := range []struct {
		want  string
		build func(*weir.Pipeline)
	}{
		{`step "step" joins within {From:0s To:0s}: From must be less than To`, within(weir.Interval{}, bothSay)},
		{`and both within ten years`, within(weir.Interval{From: -11 * year}, bothSay)},
		{`step "step" is given a nil function`, within(minute, nil)},
		{`step "step" works on event time, but source "events" has none`, func(p *weir.Pipeline) {
			weir.JoinWithin("step", timeless(p), keyedEvents(p, others), minute, bothSay).To(lines)
		}},
		{`a stream that is put InEventOrder must go to a function`, func(p *weir.Pipeline) {
			weir.JoinWithin("step", keyedEvents(p, events).InEventOrder(), keyedEvents(p, others), minute, bothSay).To(lines)
		}},
		{`a stream that is put InEventOrder must go to a function`, func(p *weir.Pipeline) {
			weir.Map(keyedEvents(p, events).InEventOrder(), event.key).To(lines)
		}},
		{`step "step" works on event time, but source "events" has none`, func(p *weir.Pipeline) {
			weir.ProcessFunc("step", timeless(p).InEventOrder(), say).To(lines)
		}},
		{`step "step" is given a nil function`, func(p *weir.Pipeline) {
			weir.Join[string, event, event, string]("step", keyedEvents(p, events), rows(p), nil).To(lines)
		}},
		{`step "step" uses a nil handle`, func(p *weir.Pipeline) { weir.Join("step", keyedEvents(p, events), nil, bothSay).To(lines) }},
		{`"no good" cannot name a table`, func(p *weir.Pipeline) {
			weir.Join("step", keyedEvents(p, events), weir.NewTable("no good", keyedEvents(p, others)), bothSay).To(lines)
		}},
		{`uses table "rows", but its input has no keys`, func(p *weir.Pipeline) {
			weir.ProcessFunc("step", weir.Read(p, events), func(*weir.Context[weir.NoKey, string], event) error { return nil }, weir.Uses(rows(p))).To(lines)
		}},
		{`has keys of type int, and uses table "rows", whose keys are string`, func(p *weir.Pipeline) {
			bySecond := weir.KeyBy(weir.Read(p, events), func(e event) int { return e.Second })
			weir.ProcessFunc("step", bySecond, func(*weir.Context[int, string], event) error { return nil }, weir.Uses(rows(p))).To(lines)
		}},
		{`is broadcast and so can have neither AsOf nor ForgetDeletes`, joinedTo(func(t eventTable) *eventTable { return t.Broadcast().AsOf() })},
		{`forgets deletes after a negative time`, joinedTo(func(t eventTable) *eventTable { return t.DeleteIf(isDelete).ForgetDeletes(-1) })},
		{`works on event time, but source "events" has none`, func(p *weir.Pipeline) {
			weir.Join("step", keyedEvents(p, others), weir.NewTable("rows", timeless(p)).AsOf(), bothSay).To(lines)
		}},
		{`step "step" has two states named "rows"`, func(p *weir.Pipeline) {
			weir.ProcessFunc("step", keyedEvents(p, events), say, weir.Uses(rows(p), weir.NewValue[int]("rows"))).To(lines)
		}},
		{`drops records within 0s, which must be longer than 0`, func(p *weir.Pipeline) { weir.Distinct("step", keyedEvents(p, events), 0).Discard() }},
		{`drops records within -1s`, func(p *weir.Pipeline) { weir.DistinctOnClock("step", timeless(p), -time.Second).Discard() }},
		{`Late takes the output of a step that works on event time`, func(p *weir.Pipeline) {
			in := keyedEvents(p, events)
			out := weir.ProcessFunc("step", in, say)
			out.To(lines)
			weir.Late(out, in).Discard()
		}},
		{`and one of that step's inputs, both just as they were`, func(p *weir.Pipeline) {
			in := keyedEvents(p, events)
			out := weir.Distinct("step", in.Filter(isDelete), time.Minute)
			out.Discard()
			weir.Late(out, in).Discard()
		}},
		{`go nowhere: send them To a sink, or Discard them`, func(p *weir.Pipeline) {
			in := keyedEvents(p, events)
			out := weir.Distinct("step", in, time.Minute)
			out.Discard()
			weir.Late(out, in)
		}},
	} {
		err := wiringError(mistake.build)
		if wantError(t, err, mistake.want, "_test.go:"); err != nil && strings.Count(err.Error(), "\n") > 1 {
			t.Errorf("one mistake gives several errors: %v", err)
		}
	}
}

func TestAdvanceWhenIdleNeedsIdleAfter(t *testing.T) {
	err := app.Validate("test", countingKeys, app.Config{Spec: &spec.Spec{Sources: map[string]spec.Source{"events": {AdvanceWhenIdle: true}}}})
	wantError(t, err, "advance_when_idle needs that source's idle_after and max_delay")
}

func TestAJoinWhoseIntervalChangesUnderItsStateRefusesTheStart(t *testing.T) {
	within := func(to time.Duration) func(*weir.Pipeline) {
		return func(p *weir.Pipeline) {
			weir.JoinWithin("join", keyedEvents(p, events), keyedEvents(p, others), weir.Interval{To: to}, bothSay).To(lines)
		}
	}
	r := weirtest.Start(t, within(time.Minute), weirtest.AllowFailures(), weirtest.Input(events, event{Key: "a"}))
	r.Upgrade(within(time.Hour))
	wantError(t, r.Err(), "from 0s to 1m0s", "from 0s to 1h0m0s")
}
