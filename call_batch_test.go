package weir_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

// A directory answers with each key and the number of the call. It refuses a batch with the key "!".
type directory struct {
	asked []string
	takes time.Duration
	err   error
}

var keyDirectory = weir.NewResource("directory", func(context.Context, struct{}) (*directory, error) { return nil, nil })

func (d *directory) option() weirtest.Option { return weirtest.Fake(keyDirectory).With(d) }

func (d *directory) getAll(ctx context.Context, keys []string) (rows []string, err error) {
	weirtest.Takes(ctx, d.takes)
	if d.asked = append(d.asked, strings.Join(keys, "")); slices.Contains(keys, "!") {
		return nil, errRefused
	}
	for _, key := range keys {
		rows = append(rows, fmt.Sprint(key, len(d.asked)))
	}
	return rows, d.err
}

func (d *directory) get(ctx context.Context, key string) (string, error) {
	rows, err := d.getAll(ctx, []string{key})
	return strings.Join(rows, ""), err
}

func withKeys(keys string) (all []event) {
	for _, key := range keys {
		all = append(all, event{Key: string(key)})
	}
	return all
}

func batching(settings weir.CallSettings) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		keys := weir.Map(weir.Read(p, events), event.key)
		weir.Map(weir.CallBatch("call", keys, keyDirectory, (*directory).getAll, settings), func(row string) string { return row[:1] }).To(lines)
	}
}

func besideRow(e event, row string) string { return e.Says + row }

func lookingUp(settings weir.CallSettings) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.Lookup("call", keyedEvents(p, events), keyDirectory, (*directory).get, besideRow, settings).To(lines)
	}
}

func TestABatchWaitsToFillOnlySoLongAndNotAtTheEnd(t *testing.T) {
	var d directory
	r := weirtest.Start(t, batching(weir.CallSettings{Batch: 3, BatchWait: time.Second}), d.option())
	weirtest.Send(r, events, withKeys("abcd")...)
	r.Advance(time.Second - 1)
	weirtest.Send(r, events, withKeys("e")...)
	weirtest.Output(r, lines).InOrder("a", "b", "c")
	r.Advance(1)
	weirtest.Output(r, lines).InOrder("d", "e")

	weirtest.Send(r, events, withKeys("f")...)
	r.Crash()
	before := r.Now()
	r.End()
	weirtest.Output(r, lines).InOrder("f")
	wantEqual(t, "the batches", d.asked, []string{"abc", "de", "f"})
	wantEqual(t, "the clock", r.Now(), before)
}

func TestRecordsThatTrickleInWhileCallsAreBusyShareABatch(t *testing.T) {
	d := directory{takes: 10 * time.Second}
	r := weirtest.Start(t, batching(weir.CallSettings{Concurrency: 1}), d.option())
	for _, e := range withKeys("abcde") {
		weirtest.Send(r, events, e)
		r.Advance(time.Second)
	}
	r.Advance(time.Minute)
	wantEqual(t, "the batches", d.asked, []string{"a", "bcde"})
}

func TestABatchStepKeepsUpWithMoreRecordsThanItsRateHasCalls(t *testing.T) {
	var d directory
	r := weirtest.Start(t, batching(weir.CallSettings{Rate: 1, Concurrency: 2}), d.option())
	for range 300 {
		weirtest.Send(r, events, event{Key: "a"})
		r.Advance(100 * time.Millisecond)
	}
	r.Advance(5 * time.Second)
	wantEqual(t, "the results", len(weirtest.Output(r, lines).Values()), 300)
}

func TestOnlyTheRecordThatSpoilsABatchFails(t *testing.T) {
	var d *directory
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		d = new(directory)
		return weirtest.Start(t, batching(weir.CallSettings{Attempts: 2, OnFailure: weir.MakeDeadLetter}), d.option())
	}, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, events, withKeys("a!b")...)
		r.End()
		weirtest.Output(r, lines).InOrder("a", "b")
		r.DeadLetters().Reasons(deadletter.CallFailed)
	})
	wantEqual(t, "the calls with no crash", d.asked, []string{"a!b", "a!b", "a", "!", "b"})
}

func TestAnOutageDoesNotBreakABatchUp(t *testing.T) {
	d := directory{err: errBusy}
	r := weirtest.Start(t, batching(weir.CallSettings{}), d.option())
	weirtest.Send(r, events, withKeys("ab")...)
	r.Advance(time.Minute)
	d.err = nil
	r.End()
	wantEqual(t, "the batches", slices.Compact(d.asked), []string{"ab"})
	weirtest.Output(r, lines).InOrder("a", "b")
}

func TestOneLookupServesAllTheWaitingRecordsOfItsKey(t *testing.T) {
	d := directory{takes: time.Second}
	r := weirtest.Start(t, lookingUp(weir.CallSettings{}), d.option())
	weirtest.Send(r, events, event{"a", 0, "x"}, event{"a", 0, "y"})
	r.Advance(time.Second)
	weirtest.Send(r, events, event{"a", 0, "z"})
	r.End()
	weirtest.Output(r, lines).InOrder("xa1", "ya1", "za2")
	wantNothingStored(t, r)
}

func TestACachedAnswerLastsItsTTLThroughRestarts(t *testing.T) {
	var d directory
	build := lookingUp(weir.CallSettings{Cache: time.Minute})
	r := weirtest.Start(t, build, d.option())
	weirtest.Send(r, events, event{Key: "a"})
	r.Advance(time.Minute - 1)
	r.Upgrade(build, weirtest.Set("runtime.tasks", 2))
	weirtest.Send(r, events, event{Key: "a"})
	r.Advance(1)
	weirtest.Send(r, events, event{Key: "a"})
	weirtest.Output(r, lines).InOrder("a1", "a1", "a2")
	r.Advance(time.Minute)
	wantNothingStored(t, r)
}

func TestAFallbackIsNotCached(t *testing.T) {
	d := directory{err: errRefused}
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		settings := weir.CallSettings{Cache: time.Hour, Attempts: 1}
		weir.Lookup("call", keyedEvents(p, events), keyDirectory, (*directory).get, besideRow, settings, weir.Fallback(sayWhy)).To(lines)
	}, d.option())
	weirtest.Send(r, events, event{Key: "a"})
	d.err = nil
	weirtest.Send(r, events, event{Key: "a"})
	weirtest.Output(r, lines).InOrder("refused", "a2")
}

func TestACacheNeverRefusesAnUpgrade(t *testing.T) {
	cached := weir.CallSettings{Cache: time.Hour}
	for want, build := range map[string]func(*weir.Pipeline){
		"a2": lookingUp(weir.CallSettings{}),
		"7": func(p *weir.Pipeline) {
			seven := func(*directory, context.Context, string) (int, error) { return 7, nil }
			weir.Lookup("call", keyedEvents(p, events), keyDirectory, seven, func(_ event, n int) string { return fmt.Sprint(n) }, cached).To(lines)
		},
	} {
		r := weirtest.Start(t, lookingUp(cached), new(directory).option())
		weirtest.Send(r, events, event{Key: "a"})
		r.Upgrade(build)
		weirtest.Send(r, events, event{Key: "a"})
		weirtest.Output(r, lines).InOrder("a1", want)
	}
}

func TestARemoteTableIsReadInBatchesWithinItsRateAndThenFromTheCache(t *testing.T) {
	var d directory
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.LookupBatch("call", keyedEvents(p, events), keyDirectory, (*directory).getAll, besideRow,
			weir.CallSettings{Batch: 2, Rate: 1, Cache: time.Hour}).To(lines)
	}, d.option(), weirtest.Set("runtime.tasks", 1))
	weirtest.Send(r, events, withKeys("abacd")...)
	r.Advance(time.Second)
	weirtest.Output(r, lines).AnyOrder("a1", "a1", "b1")
	r.Crash()
	r.Advance(time.Second)
	weirtest.Send(r, events, withKeys("ad")...)
	weirtest.Output(r, lines).AnyOrder("c2", "d2", "a1", "d2")
	wantEqual(t, "the batches", d.asked, []string{"ab", "cd"})
}
