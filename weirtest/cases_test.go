package weirtest_test

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

func TestRecordsOfAllPartitionsMeetUnderOneKey(t *testing.T) {
	t.Parallel()
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		rekeyed := weir.KeyBy(weir.Read(p, words), func(string) string { return "u" })
		weir.ProcessFunc("count", rekeyed, countWord, weir.Uses(total)).To(counts)
	}, weirtest.InputTo(words, 0, "a"), weirtest.InputTo(words, 1, "b"), weirtest.InputTo(words, 2, "c"))
	weirtest.Output(r, counts).InOrder(count{"u", 1}, count{"u", 2}, count{"u", 3})
}

func TestSinksOwnPartitionerIsUsed(t *testing.T) {
	t.Parallel()
	modulo := results.WithPartitioner(func(n, _ int) int { return n % 3 })
	r := weirtest.Run(t, func(p *weir.Pipeline) { weir.Read(p, numbers).To(modulo) }, weirtest.Input(numbers, 0, 1, 2, 3, 4, 5))
	weirtest.Output(r, modulo).PerPartition(map[int][]int{0: {0, 3}, 1: {1, 4}, 2: {2, 5}})
}

func TestDeduplicationDoesNotDependOnTheSizeOfEpochs(t *testing.T) {
	t.Parallel()
	firstOnly := eachWord(func(c *weir.Context[string, count], word string) error {
		if _, isSeen := total.Get(c); isSeen {
			return nil
		}
		return countWord(c, word)
	})
	for _, size := range []int{1, 2, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			r := weirtest.Run(t, firstOnly, weirtest.Set("runtime.epoch_records", size), weirtest.Input(words, "A", "B", "B", "A", "C"))
			weirtest.Output(r, counts).InOrder(count{"A", 1}, count{"B", 1}, count{"C", 1})
		})
	}
}

func TestAssertionCanIgnoreARandomField(t *testing.T) {
	t.Parallel()
	type ticket struct{ ID, Word string }
	tickets := weir.NewSink("tickets", codec.JSON[ticket]())
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		weir.Map(weir.Read(p, words), func(word string) ticket { return ticket{rand.Text(), word} }).To(tickets)
	}, weirtest.Input(words, "a"))
	weirtest.Output(r, tickets).With(cmpopts.IgnoreFields(ticket{}, "ID")).InOrder(ticket{Word: "a"})
}

func TestStateCanBeAssertedWithNoOutput(t *testing.T) {
	t.Parallel()
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		weir.ProcessFunc("count", byWord(p), func(c *weir.Context[string, weir.None], _ string) error {
			*total.Mut(c)++
			return nil
		}, weir.Uses(total))
	}, weirtest.Input(words, "a", "a"))
	n, _ := total.Get(r.State("count", "a"))
	equal(t, n, 2)
}

func TestClosureOverATestsVariableIsAStep(t *testing.T) {
	t.Parallel()
	var seen []string
	weirtest.Run(t, eachWord(func(_ *weir.Context[string, count], word string) error {
		seen = append(seen, word)
		return nil
	}), weirtest.Input(words, "a", "a"))
	equal(t, seen, []string{"a", "a"})
}

func TestOnePipelinesOutputFeedsAnother(t *testing.T) {
	t.Parallel()
	tenfold := weirtest.Params(scale, scaling{10})
	first, second := weirtest.Start(t, multiplying, tenfold), weirtest.Start(t, multiplying, tenfold)
	weirtest.SendTo(first, numbers, 1, 1, 2)
	weirtest.SendRecords(second, numbers, weirtest.Output(first, results).Raw()...)
	weirtest.Output(second, results).PerPartition(map[int][]int{1: {100, 200}})
}

func TestConfiguredStepMultipliesInOrder(t *testing.T) {
	r := weirtest.Run(t, multiplying, weirtest.Set("steps.multiply.params.factor", 10), weirtest.Input(numbers, 1, 2, 3, 4, 5))
	weirtest.Output(r, results).InOrder(10, 20, 30, 40, 50)
}

func TestEachPartitionKeepsItsOwnOrder(t *testing.T) {
	r := weirtest.Start(t, multiplying, weirtest.Params(scale, scaling{10}), weirtest.Partitions(numbers, 5), weirtest.Partitions(results, 5))
	want := map[int][]int{}
	for partition := range 5 {
		weirtest.SendTo(r, numbers, partition, 1, 2, 3, 4, 5)
		want[partition] = []int{10, 20, 30, 40, 50}
	}
	weirtest.Output(r, results).PerPartition(want)
}

func TestStreamIsFilteredAndThenDecorated(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		pages := weir.Read(p, words).Filter(func(page string) bool { return page != "" })
		weir.Map(pages, func(page string) string { return "ann saw " + page }).To(texts)
	}, weirtest.Input(words, "/jobs", "", "/home"), weirtest.Partitions(texts, 10))
	weirtest.Output(r, texts).InOrder("ann saw /jobs", "ann saw /home")
}

func TestFunctionDropsBadViewsAndCountsThemInState(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		r := weirtest.Run(t, eachWord(func(c *weir.Context[string, count], page string) error {
			if page[0] == '/' {
				c.Emit(count{Word: page})
			} else {
				*total.Mut(c)++
			}
			return nil
		}), append(store, weirtest.Input(words, "/jobs", "bad", "bad"), weirtest.Partitions(counts, 1))...)
		weirtest.Output(r, counts).InOrder(count{Word: "/jobs"})
		equal(t, *total.Mut(r.State("count", "bad")), 2)
	})
}

func TestRawRecordsAllowAnyOtherCheck(t *testing.T) {
	r := weirtest.Run(t, copying, weirtest.InputTo(numbers, 1, 7))
	equal(t, weirtest.Output(r, results).Raw()[0].Partition, 1)
}

func TestEachRecordPassesThroughInItsOwnGroup(t *testing.T) {
	h := weirtest.Func(t, func(c *weir.Context[string, string], message string) error {
		c.Emit(message)
		return nil
	})
	result := h.Process("key", "m1", "m2")
	result.InOrder("m1", "m2")
	equal(t, len(result.Groups), 2)
}

func TestRecordSetsATimerAndTheTimerEmits(t *testing.T) {
	timer := weir.Timer{At: at(1000), EventTime: at(500)}
	h := weirtest.Func(t, func(c *weir.Context[string, string], _ string) error {
		c.SetTimer(timer)
		return nil
	}, weirtest.OnTimer(func(c *weir.Context[string, string], _ weir.Timer) error {
		c.Emit("from the timer")
		return nil
	}))
	equal(t, h.Process("key", "m1").Set, []weir.Timer{timer})
	fired := h.Fire("key", timer)
	fired.InOrder("from the timer")
	equal(t, fired.Raw()[0].Time, at(500))
}

func TestStructStateIsReadBackAsItWasSet(t *testing.T) {
	last := weir.NewValue[count]("last")
	h := weirtest.Func(t, countWord, weirtest.Uses(last))
	last.Set(h.State("key"), count{"hello", 1})
	h.Restart()
	equal(t, *last.Mut(h.State("key")), count{"hello", 1})
}

func TestProtobufStateIsReadBackAsItWasSet(t *testing.T) {
	joined := weir.NewValue[*wrapperspb.Int64Value]("joined")
	h := weirtest.Func(t, countWord, weirtest.Uses(joined))
	joined.Set(h.State("key"), wrapperspb.Int64(42))
	h.Restart()
	equal(t, (*joined.Mut(h.State("key"))).GetValue(), 42)
}
