package docs_test

import (
	"log/slog"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/tracing/tracetest"
	"github.com/weirstream/weir/weirtest"
)

type OrderEvent struct{ Order, Kind string }

var (
	Orders  = weir.NewSource("orders", codec.JSON[OrderEvent]())
	waiting = weir.NewValue[weir.Span]("waiting")
)

func buildOrders(p *weir.Pipeline) {
	byOrder := weir.KeyBy(weir.Read(p, Orders), func(e OrderEvent) string { return e.Order })
	weir.ProcessFunc("track", byOrder, track, weir.Uses(waiting))
}

func track(c *weir.Context[string, weir.None], e OrderEvent) error {
	if e.Kind == "placed" {
		waiting.Set(c, c.StartSpan("delivery"))
	} else if span, found := waiting.Get(c); found {
		c.FinishSpan(span, slog.String("outcome", e.Kind))
		waiting.Clear(c)
	}
	return nil
}

func TestADeliveryIsTimed(t *testing.T) {
	var spans tracetest.Recorder
	r := weirtest.Start(t, buildOrders, spans.Record())
	weirtest.Send(r, Orders, OrderEvent{"o1", "placed"})
	r.Crash()
	weirtest.Send(r, Orders, OrderEvent{"o1", "delivered"})
	spans.WantTree(t, `
		read orders
		  process track
		read orders
		  process track
		    delivery`)
}
