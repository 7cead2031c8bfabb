package weir_test

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

// An alarm sets a timer for the second that each record gives. The one for second 1 sets another for 2.
type alarm struct{}

func (alarm) Process(c *weir.Context[string, string], second int64) error {
	c.SetTimer(weir.Timer{At: time.Unix(second, 0)})
	return nil
}

func (alarm) OnTimers(b *weir.Batch[string, weir.Timer, string]) error {
	for c, timer := range b.All() {
		c.Emit(fmt.Sprintf("%s at %d, one of %d", c.Key(), c.Time().Unix(), b.Len()))
		if timer.At.Unix() == 1 {
			c.SetTimer(weir.Timer{At: timer.At.Add(time.Second)})
		}
	}
	return nil
}

func TestTimersFireTogetherUntilAKeyRepeats(t *testing.T) {
	h := weirtest.Function(t, func() alarm { return alarm{} })
	h.Process("a", 1, 4)
	h.Process("b", 3)
	h.Process("c", 5, 9)
	h.Watermark(time.Unix(6, 0)).InOrder(
		"a at 1, one of 2", "b at 3, one of 2", "a at 2, one of 1", "a at 4, one of 2", "c at 5, one of 2")
	h.Fire("c", weir.Timer{At: time.Unix(9, 0)}).InOrder("c at 9, one of 1")
	h.End().Empty()
}

// A snoozer sets a timer for each key, and lets a function have them as they fire together.
type snoozer func(*eventContext, weir.Timer) error

func (snoozer) Process(c *eventContext, _ event) error {
	c.SetTimer(weir.Timer{At: time.Unix(1, 0)})
	return nil
}

func (fire snoozer) OnTimers(b *weir.Batch[string, weir.Timer, string]) error {
	for c, timer := range b.All() {
		if err := fire(c, timer); err != nil {
			return err
		}
	}
	return nil
}

func (fire snoozer) build(p *weir.Pipeline) {
	byKey := weir.KeyBy(weir.Read(p, events), func(e event) string { return e.Key })
	weir.Process("step", byKey, func() snoozer { return fire }).To(lines)
}

func TestOneOfTheTimersThatFireTogetherCanBeSkipped(t *testing.T) {
	f := newFolder(t, 4, 4, "runtime.tasks=1")
	build := snoozer(func(c *eventContext, _ weir.Timer) error {
		if c.Emit(c.Key()); c.Key() == "2" {
			return errRefused
		}
		return nil
	}).build
	err := f.start(build).Wait()
	wantError(t, err, `in OnTimers, key "2"`, "--skip")
	f.config.Skip = regexp.MustCompile(`--skip (\S+)`).FindStringSubmatch(fmt.Sprint(err))[1:]
	f.must(f.start(build).Wait())
	wantEqual(t, "the results", slices.Sorted(slices.Values(f.output())), []string{"0", "1", "3"})
}

func TestTimersThatFireTogetherCannotRearmForEver(t *testing.T) {
	err := newFolder(t, 4, 4, "runtime.tasks=1").start(snoozer(func(c *eventContext, timer weir.Timer) error {
		c.SetTimer(weir.Timer{At: timer.At.Add(time.Second)})
		return nil
	}).build).Wait()
	wantError(t, err, "has set itself again 10000 times")
}
