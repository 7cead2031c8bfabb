package tracing_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/tracing/tracetest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

// timed reads records of the form KEY:SECONDS.
func timed(p *weir.Pipeline, source *weir.Source[string]) weir.KeyedStream[string, string] {
	at := weir.EventTime(func(text string) time.Time {
		seconds, _ := strconv.Atoi(text[2:])
		return time.Unix(3600+int64(seconds), 0)
	})
	return weir.KeyBy(weir.Read(p, source, at), func(text string) string { return text[:1] })
}

func TestAWindowLinksToItsOwnInputsAndLeavesNoLinksBehind(t *testing.T) {
	records := slices.Concat([]string{"a:1", "b:2", "a:7", "a:31"}, slices.Repeat([]string{"c:50"}, 20))
	const ten = 10 * time.Second
	for name, c := range map[string]struct {
		windows window.Windows
		want    string
	}{
		"tumbling":    {window.Tumbling(ten), "0,2 1 3 8x"},
		"sliding":     {window.Sliding(ten, ten/2), "0 0,2 1 1 2 3 3 8x 8x"},
		"session":     {window.Session(ten), "0,2 1 3 8x"},
		"early panes": {window.Sliding(ten, ten/2).EarlyEvery(100), "0 0,2 1 1 2 3 3 8x 8x"},
	} {
		t.Run(name, func(t *testing.T) {
			var spans tracetest.Recorder
			kept := new(store.Memory)
			r := weirtest.Start(t, func(p *weir.Pipeline) { window.Count("n", timed(p, in), c.windows).Discard() },
				spans.Record(), weirtest.Input(in, records...), func(s *testkit.Settings) {
					s.Store = func(testing.TB) func() (store.Store, error) { return func() (store.Store, error) { return kept, nil } }
				})
			hasNoLinks := func() bool {
				isEmpty, err := store.IsEmpty(kept.View(), state.Name{Step: "n", State: "@links"}.Prefix(state.Entries))
				return isEmpty && err == nil
			}
			want(t, "no links are stored", hasNoLinks(), false)
			r.Crash()
			r.End()
			want(t, "no links are left", hasNoLinks(), true)

			offsets := map[string]string{}
			for _, read := range spans.Spans("read in") {
				offsets[read.SpanID] = fmt.Sprint(read.Attributes["weir.offset"])
			}
			var results []string
			for _, result := range spans.Spans("window n") {
				var linked []string
				for _, link := range result.Links {
					linked = append(linked, offsets[link])
				}
				if len(linked) > 2 {
					linked = []string{fmt.Sprint(len(linked), "x")}
				}
				results = append(results, strings.Join(linked, ","))
			}
			slices.Sort(results)
			want(t, "the offsets that each result links to", strings.Join(results, " "), c.want)
		})
	}
}

func TestAJoinGoesOnInTheLeftTraceAndLinksToTheRight(t *testing.T) {
	right := weir.NewSource("right", codec.Text())
	var spans tracetest.Recorder
	weirtest.Run(t, func(p *weir.Pipeline) {
		weir.LeftJoinWithin("pair", timed(p, in), timed(p, right), weir.Interval{To: time.Minute}, func(l, r string, _ bool) string { return l + r }).To(out)
	}, spans.Record(), weirtest.Input(right, "a:2", "c:2"),
		weirtest.InputRecords(in, with("a:1"), with("b:1"), with("c:1", "traceparent", "00-"+traceA+"-"+parentID+"-00")))
	spans.WantTree(t, `
		read in
		  join pair
		    write out
		read in
		  join pair (1 link)
		    write out
		read right
		read right
		  join pair (1 link)`)
}
