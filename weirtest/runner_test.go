package weirtest_test

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

func TestFeedCheckAndFeedAgain(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		r := weirtest.Start(t, counting, store...)
		weirtest.Send(r, words, "a", "b", "a")
		weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"b", 1}, count{"a", 2})
		weirtest.Output(r, counts).Empty()
		weirtest.Send(r, words, "b")
		weirtest.Output(r, counts).InOrder(count{"b", 2})
	})
}

func TestRunTakesBoundedInputsToTheEnd(t *testing.T) {
	onEachStore(t, func(t *testing.T, store ...weirtest.Option) {
		r := weirtest.Run(t, windowing, append(store,
			weirtest.Input(events, event{"a", at(11)}, event{"a", at(1)}),
			weirtest.InputTo(events, 1, event{"a", at(2)}),
			weirtest.InputRecords(events, weirtest.Record[event]{Value: event{"a", at(3)}, Partition: 2}))...)
		weirtest.Output(r, counts).InOrder(count{"a", 3}, count{"a", 1})
		equal(t, r.Stored(), map[string]int{})
	})
}

func TestRecordsArriveWithTheirPartitionKeyTimeAndHeaders(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		weir.ProcessFunc("describe", weir.Read(p, words, weir.RecordTime[string]()), func(c *weir.Context[weir.NoKey, string], word string) error {
			c.Emit(fmt.Sprint(word, " ", c.Origin()))
			return nil
		}).To(texts)
	})
	headers := []connect.Header{{Key: "via", Value: []byte("web")}}
	weirtest.SendRecords(r, words, weirtest.Record[string]{Value: "a", Key: "k", Time: at(5), Headers: headers, Partition: 2})
	got := weirtest.Output(r, texts).Raw()
	equal(t, recordID.MatchString(got[0].ID), true)
	equal(t, got, []weirtest.Record[string]{{Value: "a {words 2 0 k}", Time: at(5), Headers: headers, Partition: 2, ID: got[0].ID}})
}

func TestKeysChooseTheSamePartitionsAtSourcesAndSinks(t *testing.T) {
	t.Parallel()
	unkeyed := weirtest.Start(t, copying)
	for n := range 30 {
		weirtest.SendRecords(unkeyed, numbers, weirtest.Record[int]{Value: n % 15, Key: strconv.Itoa(n % 15)})
	}
	var all []int
	placed := map[int][]int{}
	for _, record := range weirtest.Output(unkeyed, results).Raw() {
		all, placed[record.Partition] = append(all, record.Value), append(placed[record.Partition], record.Value)
	}
	equal(t, len(placed), 3)

	keyedSink := func(p *weir.Pipeline) { weir.Read(p, numbers).To(results.WithKey(strconv.Itoa)) }
	out := weirtest.Output(weirtest.Run(t, keyedSink, weirtest.Input(numbers, all...)), results)
	out.PerPartition(placed)
	equal(t, out.Raw()[1].Key, "1")
}

func TestSinkHasThePartitionsThatTheTestGivesIt(t *testing.T) {
	t.Parallel()
	last := results.WithPartitioner(func(_, partitions int) int { return partitions - 1 })
	build := func(p *weir.Pipeline) { weir.Read(p, numbers).To(last) }
	r := weirtest.Run(t, build, weirtest.Partitions(results, 10), weirtest.Input(numbers, 1))
	weirtest.Output(r, results).PerPartition(map[int][]int{9: {1}})
}

func TestClockStopsAtEachTimerOnItsWay(t *testing.T) {
	t.Parallel()
	remind := func(c *weir.Context[string, count], word string) error {
		c.SetTimer(weir.Timer{At: c.Now().Add(time.Duration(len(word)) * 10 * time.Second), Clock: true})
		return nil
	}
	r := weirtest.Start(t, eachWord(remind, weir.OnTimer(func(c *weir.Context[string, count], _ weir.Timer) error {
		c.Emit(count{c.Key(), c.Now().Second()})
		return nil
	})), weirtest.Clock(at(0)))
	weirtest.Send(r, words, "ccc", "a", "bb")
	r.Advance(9 * time.Second)
	weirtest.Output(r, counts).Empty()
	r.Advance(time.Minute)
	weirtest.Output(r, counts).InOrder(count{"a", 10}, count{"bb", 20}, count{"ccc", 30})
	equal(t, r.Now(), at(69))
}

func TestWatermarkClosesWindowsAndMakesRecordsLate(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, windowing)
	weirtest.Send(r, events, event{"a", at(0)}, event{"a", at(1)}, event{"a", at(10)})
	r.Watermark(at(9))
	weirtest.Output(r, counts).Empty()
	r.Watermark(at(10))
	weirtest.Output(r, counts).InOrder(count{"a", 2})
	weirtest.SendTo(r, events, 1, event{"a", at(2)})
	r.DeadLetters().Reasons(deadletter.Late)
	r.End()
	weirtest.Output(r, counts).InOrder(count{"a", 1})
}

func TestDeclaredPartitionThatIsQuietHoldsTimeBack(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, windowing, weirtest.Partitions(events, 2), weirtest.Set("sources.events.max_delay", time.Second))
	weirtest.Send(r, events, event{"a", at(1)}, event{"b", at(25)})
	weirtest.Output(r, counts).Empty()
	weirtest.Watermark(r, events, at(10), 1)
	weirtest.Output(r, counts).InOrder(count{"a", 1})
}

func TestEachSourceHasItsOwnWatermarkAndEnd(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, merging)
	weirtest.Send(r, events, event{"a", at(10)})
	weirtest.Watermark(r, events, at(10))
	weirtest.Output(r, texts).Empty()
	weirtest.EndSource(r, words)
	weirtest.Output(r, texts).InOrder("due")
}

func TestBytesThatDoNotDecodeAreADeadLetter(t *testing.T) {
	t.Parallel()
	r := weirtest.Start(t, copying)
	weirtest.SendBytes(r, numbers, []byte("1"), []byte("garbage"), []byte("2"))
	weirtest.Output(r, results).InOrder(1, 2)
	r.DeadLetters().Each(1, func(l deadletter.Letter) bool { return l.Content == "garbage" && *l.Offset == 1 })
}

func TestCountersAreReadByStep(t *testing.T) {
	t.Parallel()
	r := weirtest.Run(t, eachWord(func(c *weir.Context[string, count], word string) error {
		c.Count("letters", int64(len(word)))
		return nil
	}), weirtest.Input(words, "one", "three"))
	equal(t, r.Counter("count", "letters"), 8)
}

func TestSpecComesFromAFileFromCodeOrFromOptions(t *testing.T) {
	t.Parallel()
	file, set := weirtest.SpecFile("testdata/spec.yaml"), weirtest.Set("steps.multiply.params.factor", 3)
	inCode := weirtest.Spec(&spec.Spec{Steps: map[string]spec.Step{"multiply": {Params: spec.Values{"factor": 2}}}})
	for want, options := range map[int][]weirtest.Option{
		1: nil, 2: {inCode}, 3: {set, file}, 4: {weirtest.Params(scale, scaling{4}), set}, 10: {file},
	} {
		r := weirtest.Run(t, multiplying, append(options, weirtest.Input(numbers, 1))...)
		weirtest.Output(r, results).InOrder(want)
	}
}

func TestSetTakesGoValues(t *testing.T) {
	t.Parallel()
	type settings struct {
		Names []string
		Waits map[string]time.Duration
		Since time.Time
	}
	want := settings{[]string{"a b", "c, d", "007"}, map[string]time.Duration{"retry": time.Second}, at(1)}
	params := weir.NewParams(settings{})
	h := weirtest.Func(t, func(c *weir.Context[string, settings], _ int) error {
		c.Emit(params.Get(c))
		return nil
	}, weirtest.Uses(params), weirtest.Set("steps.function.params.names", want.Names),
		weirtest.Set("steps.function.params.waits", want.Waits), weirtest.Set("steps.function.params.since", want.Since))
	h.Process("a", 0).InOrder(want)
}

func TestLogsGoToTheTest(t *testing.T) {
	t.Parallel()
	test := record(t, func(t testing.TB) {
		weirtest.Run(t, eachWord(func(c *weir.Context[string, count], word string) error {
			c.Logger().Info("seen", "word", word)
			return nil
		}), weirtest.Input(words, "a"))
	})
	equal(t, test.output.String(), "level=INFO msg=seen step=count word=a\n")
}

func TestParallelTestsShareHandlesAndOptionsButNoState(t *testing.T) {
	input := weirtest.Input(words, "a", "a")
	for range 16 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			r := weirtest.Start(t, counting, input)
			r.Crash()
			weirtest.Send(r, words, "a")
			weirtest.Output(r, counts).InOrder(count{"a", 1}, count{"a", 2}, count{"a", 3})
		})
	}
}
