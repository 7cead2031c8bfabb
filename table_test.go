package weir_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/pebbletest"
	"github.com/weirstream/weir/window"
)

type eventTable = weir.Table[string, event]

func withRow(e, row event, _ bool) string { return e.Key + ":" + row.Says }

func isDelete(e event) bool { return e.Says == "delete" }

// joinedTo looks events up in a table of the others, which change may alter.
func joinedTo(change func(eventTable) *eventTable) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.LeftJoin("join", keyedEvents(p, events), change(*weir.NewTable("rows", keyedEvents(p, others))), withRow).To(lines)
	}
}

func asItIs(t eventTable) *eventTable { return &t }

func TestTenViewsAreDecoratedFromTenProfilesOnEitherStore(t *testing.T) {
	var views, profiles []weirtest.Record[event]
	var want []string
	for i := range 10 {
		member := fmt.Sprint(i)
		views = append(views, weirtest.Record[event]{Value: event{Key: member}, Partition: i % 3})
		profiles = append(profiles, weirtest.Record[event]{Value: event{Key: member, Says: "name" + member}, Partition: i % 2})
		want = append(want, member+":name"+member)
	}
	for name, store := range map[string][]weirtest.Option{"memory": nil, "Pebble": {pebbletest.Store()}} {
		t.Run(name, func(t *testing.T) {
			r := weirtest.Start(t, joinedTo(asItIs), append(store, weirtest.InputRecords(events, views...), weirtest.InputRecords(others, profiles...))...)
			weirtest.Output(r, lines).AnyOrder(want...)
			r.Crash()
			weirtest.SendRecords(r, events, views...)
			weirtest.Output(r, lines).AnyOrder(want...)
		})
	}
}

func TestRecordsWithNoEventTimeThatWaitedForATableGoOnOnceItIsLoaded(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		all := weir.KeyBy(weir.Read(p, events), event.key)
		table := weir.NewTable("rows", all.Filter(func(e event) bool { return e.Says != "" }))
		weir.LeftJoin("join", all.Filter(func(e event) bool { return e.Says == "" }), table, withRow).To(lines)
	}, weirtest.Set("runtime.epoch_records", 1), weirtest.Input(events, event{Key: "a"}, event{Key: "a", Says: "old"}, event{Key: "a", Says: "new"}))
	weirtest.Output(r, lines).InOrder("a:new")
}

func TestALatestTableNeverHoldsTimeBack(t *testing.T) {
	r := weirtest.Start(t, countedPerTen(func(p *weir.Pipeline) weir.Stream[string] {
		return weir.LeftJoin("join", keyedEvents(p, events), weir.NewTable("rows", keyedEvents(p, others)), withRow)
	}), weirtest.Partitions(others, 2))
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	weirtest.Watermark(r, events, second(10))
	weirtest.Output(r, lines).InOrder("1 from 0")
	wantStall(t, r)
}

func TestAStallIsNotBlamedOnALatestTable(t *testing.T) {
	r := weirtest.Start(t, countedPerTen(func(p *weir.Pipeline) weir.Stream[string] {
		return weir.LeftJoin("join", keyedEvents(p, events), weir.NewTable("rows", keyedEvents(p, others)), withRow)
	}), weirtest.Partitions(others, 2))
	weirtest.Send(r, events, event{Key: "a", Second: 1})
	weirtest.Watermark(r, events, second(5))
	wantStall(t, r, `source "events"`)
}

func TestAnAsOfTableHoldsRecordsUntilItsOwnWatermarkIsPastThem(t *testing.T) {
	r := weirtest.Start(t, joinedTo(eventTable.AsOf))
	weirtest.Send(r, events, event{Key: "a", Second: 4}, event{Key: "a", Second: 5})
	weirtest.Watermark(r, events, second(100))
	weirtest.Send(r, others, event{"a", 6, "later"}, event{"a", 5, "then"})
	weirtest.Watermark(r, others, second(5))
	weirtest.Output(r, lines).InOrder("a:")
	weirtest.Watermark(r, others, second(7))
	weirtest.Output(r, lines).InOrder("a:then")
	weirtest.Send(r, others, event{"a", 6, "too late"})
	r.DeadLetters().Reasons(deadletter.Late)
}

func TestAnAsOfTableIsReadBeforeItsWholeHistoryIs(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		all := keyedEvents(p, events)
		table := weir.NewTable("rows", all).AsOf()
		weir.ProcessFunc("step", all, func(c *eventContext, e event) error {
			if e.Second == 0 {
				c.Emit(fmt.Sprint("the watermark is before the last write: ", c.Watermark().Before(second(9))))
			}
			return nil
		}, weir.Uses(table)).To(lines)
	}, weirtest.Set("sources.events.max_delay", 0), weirtest.Set("runtime.epoch_records", 1),
		weirtest.Input(events, event{Second: 0}, event{Second: 3}, event{Second: 6}, event{Second: 9}))
	weirtest.Output(r, lines).InOrder("the watermark is before the last write: true")
}

func TestAnEarlierWriteBringsARowBackOnlyOnceItsDeleteIsForgotten(t *testing.T) {
	r := weirtest.Start(t, joinedTo(func(t eventTable) *eventTable { return t.DeleteIf(isDelete).ForgetDeletes(time.Hour) }))
	weirtest.Send(r, others, event{"a", 5, "delete"})
	for _, wait := range []time.Duration{time.Hour - 1, 1} {
		r.Advance(wait)
		weirtest.Send(r, others, event{"a", 4, "stale"})
		weirtest.Send(r, events, event{Key: "a"})
	}
	weirtest.Output(r, lines).InOrder("a:", "a:stale")
}

func TestATableThatAWindowWritesIsLoadedWithAllItsResults(t *testing.T) {
	type count = window.Result[string, int64]
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		counts := weir.NewTable("counts", window.Count("count", keyedEvents(p, others), window.Tumbling(10*time.Second)))
		weir.Join("join", keyedEvents(p, events), counts, func(_ event, row count) string { return countText(row) }).To(lines)
	}, weirtest.Set("runtime.epoch_records", 1), weirtest.Input(events, event{Key: "a"}),
		weirtest.Input(others, event{"a", 11, ""}, event{"a", 1, ""}, event{"a", 12, ""}))
	weirtest.Output(r, lines).InOrder("a: 2 from 10")
}

func TestABroadcastTableJoinsAStreamThatIsAlreadyInPlace(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		firsts := weir.Distinct("firsts", keyedEvents(p, events), time.Minute)
		weir.LeftJoin("join", firsts, weir.NewTable("rows", keyedEvents(p, others)).Broadcast(), withRow).To(lines)
	}, weirtest.Input(events, event{Key: "a"}, event{Key: "b"}, event{Key: "a"}), weirtest.Input(others, event{Key: "a", Says: "row"}))
	weirtest.Output(r, lines).AnyOrder("a:row", "b:")
}

func TestABroadcastTableJoinsWindowResultsThatWereKeyedAgain(t *testing.T) {
	type count = window.Result[string, int64]
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		counts := weir.KeyBy(window.Count("count", keyedEvents(p, events), window.Tumbling(time.Minute)), func(count) string { return "all" })
		weir.Join("join", counts, weir.NewTable("rows", keyedEvents(p, others)).Broadcast(), func(c count, row event) string { return c.Key + row.Says }).To(lines)
	}, weirtest.Input(events, event{Key: "a"}, event{Key: "b"}), weirtest.Input(others, event{Key: "all", Says: "!"}))
	weirtest.Output(r, lines).AnyOrder("a!", "b!")
}

func TestReadingATableInTheWrongWayStopsTheRun(t *testing.T) {
	for want, read := range map[string]func(*eventTable, *weir.Context[int, string]){
		"use Lookup": func(table *eventTable, c *weir.Context[int, string]) { table.Get(c) },
		"use Get":    func(_ *eventTable, c *weir.Context[int, string]) { new(eventTable).Lookup(c, "a") },
	} {
		job, err := app.Start(t.Context(), "test", func(p *weir.Pipeline) {
			all := weir.Read(p, events)
			table := weir.NewTable("rows", weir.KeyBy(all, event.key)).Broadcast()
			weir.ProcessFunc("step", weir.KeyBy(all, func(e event) int { return e.Second }), func(c *weir.Context[int, string], _ event) error {
				read(table, c)
				return nil
			}, weir.Uses(table)).Discard()
		}, app.Config{Stdin: strings.NewReader("{}"), Spec: &spec.Spec{Sources: map[string]spec.Source{"events": {From: "-"}}}})
		if err != nil {
			t.Fatal(err)
		}
		wantError(t, job.Wait(), want)
	}
}
