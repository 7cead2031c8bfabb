package propagate

import (
	"net/http"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/propagation"

	"github.com/weirstream/weir/internal/span"
)

func TestBaggageIsReadFromAllItsLinesAndKeptInOneOrder(t *testing.T) {
	for range 20 {
		c, _ := Read(propagation.HeaderCarrier{"Baggage": {"d=4,c=3", "b=2,a=1,flow.id=f"}})
		if c.Baggage != "a=1,b=2,c=3,d=4" || c.Flow != "f" {
			t.Fatalf("got the baggage %q and the flow %q", c.Baggage, c.Flow)
		}
	}
}

func TestTheFlowIDDoesNotTakeBaggageOverItsLimit(t *testing.T) {
	first, headers := "a="+strings.Repeat("x", 4090), http.Header{}
	Write(span.Context{Flow: "flow", Baggage: first + ",b=" + strings.Repeat("x", 4090)}, headers.Set)
	if c, _ := Read(propagation.HeaderCarrier(headers)); c.Flow != "flow" || c.Baggage != first {
		t.Errorf("got the flow %q and %d bytes of baggage", c.Flow, len(c.Baggage))
	}
}
