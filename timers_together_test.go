package weir_test

import (
	"fmt"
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
