package weir_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

// A census notes each key, and emits it at each visit.
type census struct{}

func (census) Process(c *eventContext, _ event) error {
	*total.Mut(c)++
	return nil
}

func (census) OnVisit(c *eventContext) error {
	c.Emit(c.Key())
	return nil
}

func takingCensus(p *weir.Pipeline) {
	weir.Process("census", keyedEvents(p, events), func() census { return census{} }, weir.Uses(total), weir.VisitEvery(time.Hour)).To(lines)
}

func TestAVisitorGoesOnAfterACrashAndMakesALastPass(t *testing.T) {
	r := weirtest.Start(t, takingCensus)
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "b"}, event{Key: "c"}, event{Key: "d"})
	r.Advance(30 * time.Minute)
	r.Upgrade(takingCensus, weirtest.Set("runtime.tasks", 2))
	r.Advance(30 * time.Minute)
	weirtest.Output(r, lines).AnyOrder("a", "b", "c", "d")
	weirtest.Send(r, events, event{Key: "e"})
	r.CrashAtCommit(2)
	r.End()
	weirtest.Output(r, lines).AnyOrder("a", "b", "c", "d", "e")
}
