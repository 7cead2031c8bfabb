package window_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

func TestTheWatermarkAloneClosesAWindow(t *testing.T) {
	r := weirtest.Start(t, summing(tenSeconds))
	weirtest.Send(r, readings, reading{"a", 0, 1}, reading{"a", 1, 2})
	r.Watermark(second(10).Add(-1))
	weirtest.Output(r, lines).Empty()
	r.Watermark(second(10))
	weirtest.Output(r, lines).InOrder("a 0-10: 3")
}

func TestEachWindowOfAKeyHasItsOwnStateAndFreesIt(t *testing.T) {
	r := weirtest.Start(t, summing(tenSeconds))
	weirtest.Send(r, readings, reading{"a", 9, 1}, reading{"a", 10, 2}, reading{"a", 0, 4})
	wantStored(t, r, map[string]int{"sum/@windows": 2})
	r.Watermark(second(10))
	wantStored(t, r, map[string]int{"sum/@windows": 1})
	r.Watermark(second(20))
	wantStored(t, r, nil)
	weirtest.Output(r, lines).InOrder("a 0-10: 5", "a 10-20: 2")
}

func TestARecordTooNewForAnEarlyPaneIsInTheLastOne(t *testing.T) {
	everyFour := tenSeconds.EarlyAfter(4 * time.Second).Discarding()
	for _, w := range []window.Windows{everyFour, everyFour.OnClock()} {
		r := weirtest.Start(t, summing(w), weirtest.Clock(second(0)))
		weirtest.Send(r, readings, reading{"a", 0, 1})
		r.Advance(9 * time.Second)
		weirtest.Send(r, readings, reading{"a", 9, 2})
		r.Advance(time.Second)
		r.Watermark(second(10))
		weirtest.Output(r, lines).InOrder("a 0-10: 1 so far", "a 0-10: 2")
		wantStored(t, r, nil)
	}
}

// panesOfTwo sends the keys 1, 2, 1, 2, 1, 2, 1, 2, 3 into one window, and then closes it.
func panesOfTwo(t *testing.T, w window.Windows) weirtest.Records[string] {
	r := weirtest.Start(t, summing(w.OnClock().EarlyEvery(2)), weirtest.Clock(second(0)))
	for _, key := range "121212123" {
		weirtest.Send(r, readings, reading{Key: string(key), N: 1})
	}
	r.Advance(10 * time.Second)
	return weirtest.Output(r, lines)
}

func TestDiscardingPanesHoldOnlyTheirOwnRecords(t *testing.T) {
	panesOfTwo(t, tenSeconds.Discarding()).InOrder("1 0-10: 2 so far", "2 0-10: 2 so far", "1 0-10: 2 so far", "2 0-10: 2 so far", "3 0-10: 1")
}

func TestAccumulatingPanesHoldAllRecordsSoFar(t *testing.T) {
	panesOfTwo(t, tenSeconds).PerKey(func(line string) any { return line[0] },
		"1 0-10: 2 so far", "2 0-10: 2 so far", "1 0-10: 4 so far", "2 0-10: 4 so far", "1 0-10: 4", "2 0-10: 4", "3 0-10: 1")
}

func TestARecordBetweenTwoSessionsJoinsThem(t *testing.T) {
	r := weirtest.Start(t, summing(window.Session(10*time.Second)))
	weirtest.Send(r, readings, reading{"a", 0, 1}, reading{"a", 18, 2}, reading{"a", 28, 4})
	r.Crash()
	weirtest.Send(r, readings, reading{"a", 9, 8})
	r.End()
	weirtest.Output(r, lines).InOrder("a 0-28: 11", "a 28-38: 4")
}

func TestARecordIsLateForAllItsSlidingWindowsOnceTheEarliestHasClosed(t *testing.T) {
	r := weirtest.Start(t, summing(window.Sliding(20*time.Second, 10*time.Second)))
	r.Watermark(second(10))
	weirtest.Send(r, readings, reading{"a", 9, 1}, reading{"a", 10, 2})
	r.End()
	weirtest.Output(r, lines).InOrder("a 0-20: 2", "a 10-30: 2")
	r.DeadLetters().Reasons(deadletter.Late)
}

func TestASlidingWindowStoresARecordOnceWhateverItsOverlap(t *testing.T) {
	r := weirtest.Start(t, summing(window.Sliding(1000*time.Second, time.Second)), weirtest.Input(readings, reading{"a", 0, 1}))
	wantStored(t, r, map[string]int{"sum/@ends": 1, "sum/@windows": 1})
}

func TestTrailingForgetsWhatIsOutOfReach(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		window.Trailing("sum", keyed(p), 10*time.Second, window.Sum(reading.number)).Discard()
	})
	for at := range 100 {
		weirtest.Send(r, readings, reading{"a", at, 1})
		r.Watermark(second(at + 1))
		if kept := r.Stored()["sum/@slices"]; kept > 20 {
			t.Fatalf("at %d s it keeps %d seconds, which is over twice its length", at, kept)
		}
	}
}

func TestASourceThatIsAddedBehindAWindowIsLateForIt(t *testing.T) {
	added := weir.NewSource("added", codec.JSON[reading]())
	r := weirtest.Start(t, summing(tenSeconds), weirtest.Input(readings, reading{"a", 0, 4}))
	r.Watermark(second(10))
	r.Upgrade(func(p *weir.Pipeline) {
		both := weir.KeyBy(weir.Merge[reading](keyed(p), weir.Read(p, added, weir.EventTime(reading.time))), reading.key)
		weir.Map(window.Aggregate("sum", both, tenSeconds, window.Sum(reading.number)), text).To(lines)
	})
	weirtest.Send(r, added, reading{"a", 9, 1}, reading{"a", 10, 2})
	r.End()
	weirtest.Output(r, lines).InOrder("a 0-10: 4", "a 10-20: 2")
	r.DeadLetters().Reasons(deadletter.Late)
}

func TestEarlyPanesCanBeAddedAndRemovedUnderOpenWindows(t *testing.T) {
	r := weirtest.Start(t, summing(tenSeconds), weirtest.Input(readings, reading{"a", 0, 1}))
	r.Upgrade(summing(tenSeconds.EarlyEvery(2)), weirtest.Input(readings, reading{"a", 0, 2}))
	r.Upgrade(summing(tenSeconds), weirtest.Input(readings, reading{"a", 0, 4}))
	r.End()
	weirtest.Output(r, lines).InOrder("a 0-10: 3 so far", "a 0-10: 7")
}
