package weir_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

type service interface {
	Answer(ctx context.Context, e event) (string, error)
}

type serviceFunc func(context.Context, event) (string, error)

func (f serviceFunc) Answer(ctx context.Context, e event) (string, error) { return f(ctx, e) }

var remote = weir.NewResource("remote", func(context.Context, struct{}) (service, error) { return nil, nil })

func answering(f serviceFunc) weirtest.Option { return weirtest.Fake(remote).With(f) }

// slowEcho takes as many seconds as the event has.
func slowEcho(ctx context.Context, e event) (string, error) {
	weirtest.Takes(ctx, time.Duration(e.Second)*time.Second)
	return e.Says, nil
}

func callingByKey(options ...weir.CallOption) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.Call("call", keyedEvents(p, events), remote, service.Answer, options...).To(lines)
	}
}

func callingFreely(options ...weir.CallOption) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.Call("call", weir.Read(p, events), remote, service.Answer, options...).To(lines)
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// atEveryCommit runs a test once for each commit that it makes, with a crash at that commit.
func atEveryCommit(t *testing.T, start func(*testing.T) *weirtest.Runner, test func(*testing.T, *weirtest.Runner)) {
	t.Helper()
	for n, struck := 1, true; struck && !t.Failed(); n++ {
		t.Run(fmt.Sprint("commit ", n), func(t *testing.T) {
			r := start(t)
			r.CrashAtCommit(n)
			test(t, r)
			if struck = r.Crashes() > 0; !struck && n == 1 {
				t.Error("the test made no commit")
			}
		})
	}
}

func TestASlowCallHoldsUpOnlyItsKeyAndSurvivesACrash(t *testing.T) {
	r := weirtest.Start(t, callingByKey(), answering(slowEcho))
	weirtest.Send(r, events, event{"a", 5, "first"}, event{"a", 0, "second"}, event{"b", 0, "other"})
	weirtest.Output(r, lines).InOrder("other")
	r.Advance(4 * time.Second)
	r.Crash()
	r.Advance(4 * time.Second)
	weirtest.Output(r, lines).Empty()
	r.End()
	weirtest.Output(r, lines).InOrder("first", "second")
	wantNothingStored(t, r)
}

func TestCallsWithNoKeysOverlapAndKeepTheOrderOfTheirPartition(t *testing.T) {
	r := weirtest.Start(t, callingFreely(), answering(slowEcho))
	weirtest.SendTo(r, events, 0, event{"", 3, "a"}, event{"", 2, "b"}, event{"", 1, "c"})
	weirtest.SendTo(r, events, 1, event{"", 1, "other"})
	r.Advance(2 * time.Second)
	weirtest.Output(r, lines).InOrder("other")
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("a", "b", "c")
}

func TestNoResultIsLostOrDoubledWhicheverCommitFails(t *testing.T) {
	sent := []event{{"a", 3, "a1"}, {"b", 1, "b1"}, {"a", 0, "a2"}, {"c", 2, "c1"}, {"b", 4, "b2"}, {"a", 1, "a3"}}
	for name, build := range map[string]func(*weir.Pipeline){"keyed": callingByKey(), "unkeyed": callingFreely()} {
		t.Run(name, func(t *testing.T) {
			atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
				return weirtest.Start(t, build, answering(slowEcho), weirtest.Set("runtime.epoch_records", 2))
			}, func(t *testing.T, r *weirtest.Runner) {
				weirtest.Send(r, events, sent...)
				r.End()
				weirtest.Output(r, lines).PerKey(func(s string) any { return s[0] }, "a1", "a2", "a3", "b1", "b2", "c1")
				wantNothingStored(t, r)
			})
		})
	}
}

func TestAnAsyncStepMultipliesInOrderOnEachPartition(t *testing.T) {
	type multiplier struct{ By int }
	numbers := weir.NewSource("numbers", codec.JSON[int]())
	type product struct{ Partition, N int }
	products := weir.NewSink("products", codec.JSON[product]()).WithPartitioner(func(p product, _ int) int { return p.Partition })
	factor := weir.NewResource("factor", func(_ context.Context, m multiplier) (multiplier, error) { return m, nil })
	build := func(p *weir.Pipeline) {
		multiplied := weir.Call("multiply", weir.Read(p, numbers), factor, func(m multiplier, ctx context.Context, n int) (int, error) {
			weirtest.Takes(ctx, time.Second/time.Duration(n)) // so that they finish backwards
			return n * m.By, nil
		})
		weir.ProcessFunc("place", weir.KeyByPartition(multiplied), func(c *weir.Context[weir.Partition, product], n int) error {
			c.Emit(product{int(c.Key().Name[0] - '0'), n})
			return nil
		}).To(products)
	}
	for _, partitions := range []int{1, 5} {
		options := []weirtest.Option{
			weirtest.Real(factor), weirtest.Set("resources.factor.by", 10),
			weirtest.Partitions(numbers, partitions), weirtest.Partitions(products, partitions),
		}
		want := map[int][]product{}
		for i := range partitions {
			options = append(options, weirtest.InputTo(numbers, i, 1, 2, 3, 4, 5))
			want[i] = []product{{i, 10}, {i, 20}, {i, 30}, {i, 40}, {i, 50}}
		}
		weirtest.Output(weirtest.Run(t, build, options...), products).PerPartition(want)
	}
}

func TestCallIDIsTheRecordsInEveryAttemptAndAfterACrash(t *testing.T) {
	recordIDs, callIDs := map[string]string{}, map[string][]string{}
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		in := weir.Read(p, events)
		weir.ProcessFunc("note", in, func(c *weir.Context[weir.NoKey, weir.None], e event) error {
			recordIDs[e.Key] = c.ID()
			return nil
		})
		weir.Call("call", in, remote, service.Answer).To(lines)
	}, answering(func(ctx context.Context, e event) (string, error) {
		if callIDs[e.Key] = append(callIDs[e.Key], weir.CallID(ctx)); len(callIDs[e.Key]) < 3 {
			return "", errBusy
		}
		return e.Key, nil
	}))
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "b"})
	r.Crash()
	r.End()
	for _, key := range []string{"a", "b"} {
		wantEqual(t, key, callIDs[key], slices.Repeat([]string{recordIDs[key]}, 3))
	}
	wantEqual(t, "the ID outside a call", weir.CallID(t.Context()), "")
}

func TestAResultKeepsItsRecordsTimeAndHeadersThroughACrash(t *testing.T) {
	headers := []connect.Header{{Key: "tenant", Value: []byte("t1")}}
	r := weirtest.Start(t, callingByKey(), answering(slowEcho))
	weirtest.SendRecords(r, events, weirtest.Record[event]{Value: event{"a", 7, "x"}, Headers: headers})
	r.Crash()
	r.End()
	got := weirtest.Output(r, lines).Raw()[0]
	wantEqual(t, "the time", got.Time, second(7))
	wantEqual(t, "the headers", got.Headers, headers)
}

func TestAWindowWaitsForCallsInFlight(t *testing.T) {
	build := func(p *weir.Pipeline) {
		answers := weir.Call("call", keyedEvents(p, events), remote, service.Answer)
		counts := window.Count("count", answers, window.Tumbling(10*time.Second))
		weir.Map(counts, func(r window.Result[weir.NoKey, int64]) string { return fmt.Sprint(secondOf(r.Start), ":", r.Value) }).To(lines)
	}
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		return weirtest.Start(t, build, answering(func(ctx context.Context, e event) (string, error) {
			if e.Says == "slow" {
				weirtest.Takes(ctx, 20*time.Second)
			}
			return e.Key, nil
		}), weirtest.Set("sources.events.max_delay", 0))
	}, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, events, event{"a", 1, ""}, event{"b", 12, "slow"}, event{"c", 13, ""}, event{"d", 25, ""}, event{"e", 31, ""})
		r.Upgrade(build, weirtest.Set("runtime.tasks", 2))
		r.Advance(19 * time.Second)
		weirtest.Output(r, lines).Empty()
		r.Advance(time.Minute)
		weirtest.Output(r, lines).InOrder("0:1", "10:2", "20:1")
	})
}

func TestResultsOfAWindowCanBeCalledWithNoKeys(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		counts := window.Count("count", keyedEvents(p, events), window.Tumbling(10*time.Second))
		asEvents := weir.Map(counts, func(r window.Result[string, int64]) event { return event{"", 1, fmt.Sprint(r.Key, r.Value)} })
		weir.Call("call", asEvents, remote, service.Answer).To(lines)
	}, answering(slowEcho))
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "b"}, event{Key: "a"})
	r.Watermark(second(10))
	r.Crash()
	r.End()
	weirtest.Output(r, lines).AnyOrder("a2", "b1")
}

func TestATableBehindCallsLoadsWhileLaterCallsAreInFlight(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		rows := weir.KeyBy(weir.Call("call", weir.Read(p, others), remote, service.Answer), func(row string) string { return row[:1] })
		weir.LeftJoin("join", keyedEvents(p, events), weir.NewTable("rows", rows), func(e event, row string, _ bool) string {
			return e.Key + ":" + row
		}).To(lines)
	}, answering(slowEcho), weirtest.Input(others, event{"", 2, "a-row"}), weirtest.Input(events, event{Key: "a"}))
	r.Advance(time.Second)
	weirtest.Send(r, others, event{"", 20, "b-row"})
	weirtest.Output(r, lines).Empty()
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("a:a-row")
}

func TestACallStepCannotBeDroppedWhileRecordsWaitInIt(t *testing.T) {
	r := weirtest.Start(t, callingByKey(), answering(slowEcho), weirtest.AllowFailures())
	weirtest.Send(r, events, event{"a", 1, "x"})
	r.Upgrade(processing(ignore))
	wantError(t, r.Err(), `state of step "call"`, "no longer has that step")

	r.Upgrade(callingByKey(), answering(slowEcho))
	r.Advance(time.Second)
	weirtest.Output(r, lines).InOrder("x")
	r.Upgrade(processing(ignore))
}
