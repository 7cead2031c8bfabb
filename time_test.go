package weir_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

// countingKeys counts each key's events in windows of ten seconds. The watermark is the newest time.
func countingKeys(p *weir.Pipeline) {
	all := weir.Read(p, events, weir.EventTime(event.time).MaxDelay(0))
	weir.Map(window.Count("count", weir.KeyBy(all, event.key), window.Tumbling(10*time.Second)), countText).To(lines)
}

// countingBoth does so for two sources, which have no max_delay.
func countingBoth(p *weir.Pipeline) {
	both := weir.KeyBy(weir.Merge[event](keyedEvents(p, events), keyedEvents(p, others)), event.key)
	weir.Map(window.Count("count", both, window.Tumbling(10*time.Second)), countText).To(lines)
}

func countText(r window.Result[string, int64]) string {
	return fmt.Sprint(r.Key, ": ", r.Value, " from ", secondOf(r.Start))
}

var (
	twoPartitions   = weirtest.Partitions(events, 2)
	idleAfterTen    = weirtest.Set("sources.events.idle_after", 10*time.Second)
	advanceWhenIdle = weirtest.Set("sources.events.advance_when_idle", true)
)

func wantStall(t *testing.T, r *weirtest.Runner, parts ...string) {
	t.Helper()
	if stall := r.Stall(); len(parts) == 0 && stall != "" {
		t.Errorf("there is a stall: %s", stall)
	}
	for _, part := range parts {
		if !strings.Contains(r.Stall(), part) {
			t.Errorf("got the stall %q, want one with %q", r.Stall(), part)
		}
	}
}

func TestAnotherKeysRecordClosesAWindow(t *testing.T) {
	r := weirtest.Start(t, countingKeys)
	weirtest.Send(r, events, event{Key: "a", Second: 1}, event{Key: "b", Second: 25})
	weirtest.Output(r, lines).InOrder("a: 1 from 0")
}

func TestAWindowOfAKeyThatIsNeverSeenAgainClosesOnceAfterACrash(t *testing.T) {
	r := weirtest.Start(t, countingKeys)
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	r.Crash()
	r.CrashAtCommit(1)
	r.Watermark(second(10))
	r.Crash()
	r.End()
	weirtest.Output(r, lines).InOrder("a: 1 from 0")
	same(t, "crashes", r.Crashes(), 3)
}

func TestARecordACenturyAheadIsADeadLetterAndMakesNoOtherLate(t *testing.T) {
	const century = 100 * 365 * 24 * 60 * 60
	r := weirtest.Run(t, countingKeys, weirtest.Clock(second(0)),
		weirtest.Input(events, event{Key: "a", Second: 1}, event{Key: "a", Second: century}, event{Key: "a", Second: 2}))
	weirtest.Output(r, lines).InOrder("a: 2 from 0")
	r.DeadLetters().Reasons(deadletter.BadTime)
}

func TestATimerThatTheLastOfFiveRecordsCancelsNeverFires(t *testing.T) {
	atTen := timing(func(*eventContext, event) weir.Timer { return weir.Timer{At: second(10)} })
	r := weirtest.Run(t, toLines(atTen), weirtest.Input(events,
		event{"a", 0, ""}, event{"b", 1, ""}, event{"b", 2, ""}, event{"b", 3, ""}, event{"a", 4, "cancel"}))
	weirtest.Output(r, lines).InOrder("b@10")
}

func TestAStallIsReportedWithItsCause(t *testing.T) {
	r := weirtest.Start(t, toLines(inTenSeconds), twoPartitions, weirtest.Set("sources.events.max_delay", 0))
	wantStall(t, r)
	weirtest.SendTo(r, events, 0, event{Key: "a", Second: 5})
	wantStall(t, r, "at its start", `partition 1 of source "events"`, "sources.events.idle_after")
	weirtest.SendTo(r, events, 1, event{Key: "a", Second: 7})
	wantStall(t, r, "at 2001-01-01T00:00:05Z", `partition 0 of source "events"`, "quiet since 2050-01-01T00:00:00Z")
	r.Watermark(second(17))
	wantStall(t, r)
}

func TestAQuietPartitionHoldsTimeBackUntilItIsIdle(t *testing.T) {
	r := weirtest.Start(t, countingKeys, twoPartitions, idleAfterTen)
	r.Advance(9 * time.Second)
	weirtest.Send(r, events, event{Key: "a", Second: 1}, event{Key: "b", Second: 25})
	weirtest.Output(r, lines).Empty()
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("a: 1 from 0")
}

func TestAPartitionThatWakesIsLateOnlyForWhatWasClosed(t *testing.T) {
	r := weirtest.Start(t, countingKeys, twoPartitions, idleAfterTen)
	weirtest.Send(r, events, event{Key: "a", Second: 25})
	r.Advance(10 * time.Second)
	r.Crash()
	weirtest.SendTo(r, events, 1, event{Key: "a", Second: 19}, event{Key: "a", Second: 20})
	r.End()
	weirtest.Output(r, lines).InOrder("a: 2 from 20")
	r.DeadLetters().Reasons(deadletter.Late)
}

func TestAPartitionWithAnUnreadRecordIsNotIdle(t *testing.T) {
	for ahead := range 2 {
		for _, epochRecords := range []int{1, 100} {
			r := weirtest.Start(t, countingKeys, twoPartitions, idleAfterTen, weirtest.Set("runtime.epoch_records", epochRecords))
			r.Advance(time.Minute)
			weirtest.SendRecords(r, events,
				weirtest.Record[event]{Partition: ahead, Value: event{Key: "a", Second: 100}},
				weirtest.Record[event]{Partition: 1 - ahead, Value: event{Key: "b", Second: 5}})
			r.End()
			weirtest.Output(r, lines).AnyOrder("a: 1 from 100", "b: 1 from 0")
		}
	}
}

func TestASourceWithAnUnreadRecordIsNotIdle(t *testing.T) {
	for _, sources := range [][2]*weir.Source[event]{{events, others}, {others, events}} {
		r := weirtest.Start(t, countingBoth, weirtest.Partitions(events, 1), weirtest.Partitions(others, 1), weirtest.Set("runtime.epoch_records", 1),
			idleAfterTen, weirtest.Set("sources.others.idle_after", 10*time.Second), weirtest.Set("sources."+sources[0].Name()+".max_delay", 0))
		r.Advance(time.Minute)
		r.Upgrade(countingBoth, weirtest.Input(sources[0], event{Key: "a", Second: 100}), weirtest.Input(sources[1], event{Key: "b", Second: 5}))
		r.End()
		weirtest.Output(r, lines).AnyOrder("a: 1 from 100", "b: 1 from 0")
	}
}

func TestAPartitionWithARecordEverySecondIsNeverIdle(t *testing.T) {
	r := weirtest.Start(t, countingKeys, twoPartitions, idleAfterTen)
	for i := range 30 {
		weirtest.SendTo(r, events, 0, event{Key: "ahead", Second: 100 + i})
		weirtest.SendTo(r, events, 1, event{Key: "behind", Second: 5})
		r.Advance(time.Second)
	}
	weirtest.Output(r, lines).Empty()
	r.Watermark(second(10))
	weirtest.Output(r, lines).InOrder("behind: 30 from 0")
}

func TestTimeStandsWhenAllPartitionsAreIdle(t *testing.T) {
	r := weirtest.Start(t, countingKeys, idleAfterTen, weirtest.Clock(second(0)))
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	r.Advance(time.Hour)
	weirtest.Output(r, lines).Empty()
	wantStall(t, r, "sources.events.advance_when_idle")
}

func TestTimeCanFollowTheClockWhileAllPartitionsAreIdle(t *testing.T) {
	r := weirtest.Start(t, countingKeys, idleAfterTen, advanceWhenIdle, weirtest.Set("sources.events.max_delay", time.Minute), weirtest.Clock(second(0)))
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	r.Advance(69 * time.Second)
	weirtest.Output(r, lines).Empty()
	wantStall(t, r)
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("a: 1 from 0")

	r.Crash()
	weirtest.Send(r, events, event{Key: "a", Second: 9}, event{Key: "a", Second: 10})
	r.DeadLetters().Reasons(deadletter.Late)
	r.Advance(9 * time.Second)
	weirtest.Output(r, lines).Empty()
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("a: 1 from 10")
}

func TestAnIdleSourceDoesNotHoldAnotherBack(t *testing.T) {
	r := weirtest.Start(t, countingBoth, twoPartitions, idleAfterTen)
	weirtest.Send(r, others, event{Key: "a", Second: 1})
	weirtest.Watermark(r, others, second(10))
	weirtest.Output(r, lines).Empty()
	r.Advance(10 * time.Second)
	weirtest.Output(r, lines).InOrder("a: 1 from 0")

	weirtest.Send(r, events, event{Key: "a", Second: 9})
	r.DeadLetters().Reasons(deadletter.Late)
}

func TestAPendingTimerHoldsTimeBackEvenWhileItsSourceIsIdle(t *testing.T) {
	r := weirtest.Start(t, countedPerTen(inAMinute), idleAfterTen)
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	r.Watermark(second(50))
	r.Advance(30 * time.Second)
	r.Advance(30 * time.Second)
	weirtest.Output(r, lines).InOrder("1 from 0")
}

func TestARecordFromAnInputThatWakesIsLateForWhatAJoinHasDropped(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.LeftJoinWithin("join", keyedEvents(p, events), keyedEvents(p, others), weir.Interval{To: 10 * time.Second}, withRow).To(lines)
	}, weirtest.Set("runtime.tasks", 1), weirtest.Partitions(others, 1), weirtest.Set("sources.others.idle_after", time.Second))
	// The second record holds the step's own watermark back at 5 s, though it has closed up to 10 s.
	weirtest.Send(r, events, event{Key: "a", Second: 0}, event{Key: "b", Second: 5})
	weirtest.Watermark(r, events, second(10))
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("a:")
	r.Crash()
	weirtest.Send(r, others, event{"a", 7, "would have matched"})
	r.DeadLetters().Reasons(deadletter.Late)
}
