package weir_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
)

// An event has a key, a time in seconds from the start of 2001, and whatever a test needs to say.
type event struct {
	Key    string `json:"key"`
	Second int    `json:"second"`
	Says   string `json:"says,omitempty"`
}

func second(n int) time.Time { return time.Date(2001, 1, 1, 0, 0, n, 0, time.UTC) }

func secondOf(t time.Time) int { return int(t.Sub(second(0)) / time.Second) }

func (e event) key() string     { return e.Key }
func (e event) time() time.Time { return second(e.Second) }

type eventContext = weir.Context[string, string]

var (
	events = weir.NewSource("events", codec.JSON[event]())
	others = weir.NewSource("others", codec.JSON[event]())
	lines  = weir.NewSink("lines", codec.Text())
)

func keyedEvents(p *weir.Pipeline, source *weir.Source[event]) weir.KeyedStream[string, event] {
	return weir.KeyBy(weir.Read(p, source, weir.EventTime(event.time)), event.key)
}

// processing returns a pipeline of one keyed step, named "step".
func processing(f func(*eventContext, event) error, options ...weir.Option) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) { weir.ProcessFunc("step", keyedEvents(p, events), f, options...).To(lines) }
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error\n%v\nwant one with %q", err, part)
		}
	}
}
