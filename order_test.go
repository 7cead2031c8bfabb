package weir_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

func say(c *eventContext, e event) error {
	c.Emit(e.Says)
	return nil
}

func TestRecordsOfOneTimeAreReleasedByPartitionOffsetAndEmitOrder(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		letters := weir.FlatMap(weir.Read(p, events, weir.EventTime(event.time)), func(e event) (split []event) {
			for letter := range strings.SplitSeq(e.Says, "") {
				split = append(split, event{Says: letter})
			}
			return split
		})
		weir.ProcessFunc("step", weir.KeyBy(letters, event.key).InEventOrder(), say).To(lines)
	}, weirtest.Partitions(events, 2),
		weirtest.InputTo(events, 1, event{Second: 5, Says: "klm"}, event{Second: 4, Says: "ab"}),
		weirtest.InputTo(events, 0, event{Second: 5, Says: "cdefgh"}, event{Second: 5, Says: "ij"}))
	weirtest.Output(r, lines).InOrder(strings.Split("abcdefghijklm", "")...)
}

func TestARecordInEventOrderWaitsUntilTheWatermarkIsPastIt(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) { weir.ProcessFunc("step", keyedEvents(p, events).InEventOrder(), say).To(lines) })
	r.Watermark(second(5))
	weirtest.Send(r, events, event{Second: 5, Says: "on the mark"})
	weirtest.Output(r, lines).Empty()
	r.Watermark(second(5).Add(1))
	weirtest.Output(r, lines).InOrder("on the mark")
}

func TestLateRecordsKeepTheirTimesAndCanGoToAnotherStep(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		in := keyedEvents(p, events)
		firsts := weir.Distinct("firsts", in, time.Minute)
		firsts.Discard()
		weir.ProcessFunc("report", weir.KeyBy(weir.Late(firsts, in), event.key), func(c *eventContext, _ event) error {
			c.Emit(fmt.Sprint(c.Key(), "@", secondOf(c.Time())))
			return nil
		}).To(lines)
	})
	r.Watermark(second(5))
	weirtest.Send(r, events, event{Key: "a", Second: 4}, event{Key: "b", Second: 5})
	weirtest.Output(r, lines).InOrder("a@4")
}

func TestKeyingByPartitionGivesEachItsOwnState(t *testing.T) {
	seen := weir.NewValue[int]("seen")
	build := func(p *weir.Pipeline) {
		weir.ProcessFunc("step", weir.KeyByPartition(weir.Read(p, events)), func(c *weir.Context[weir.Partition, string], _ event) error {
			*seen.Mut(c)++
			c.Emit(fmt.Sprint(c.Key().Source, " ", c.Key().Name, ": ", *seen.Mut(c)))
			return nil
		}, weir.Uses(seen)).To(lines)
	}
	r := weirtest.Start(t, build, weirtest.InputTo(events, 0, event{}), weirtest.InputTo(events, 2, event{}))
	r.Upgrade(build, weirtest.Set("runtime.tasks", 2), weirtest.InputTo(events, 2, event{}))
	weirtest.Output(r, lines).AnyOrder("events 0: 1", "events 2: 1", "events 2: 2")
}
