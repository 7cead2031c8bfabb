package weirtest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/pebbletest"
	"github.com/weirstream/weir/window"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type count struct {
	Word string
	N    int
}

type event struct {
	User string
	At   time.Time
}

var (
	words   = weir.NewSource("words", codec.JSON[string]())
	numbers = weir.NewSource("numbers", codec.JSON[int]())
	events  = weir.NewSource("events", codec.JSON[event]())

	counts  = weir.NewSink("counts", codec.JSON[count]())
	texts   = weir.NewSink("texts", codec.JSON[string]())
	results = weir.NewSink("results", codec.JSON[int]())

	total = weir.NewValue[int]("total")

	errBoom = errors.New("boom")
)

// at returns an event time, so many seconds into a day.
func at(seconds int) time.Time { return time.Date(2026, 1, 1, 0, 0, seconds, 0, time.UTC) }

func itself[T any](value T) T { return value }

func byWord(p *weir.Pipeline) weir.KeyedStream[string, string] {
	return weir.KeyBy(weir.Read(p, words), itself)
}

func byUser(p *weir.Pipeline) weir.KeyedStream[string, event] {
	timed := weir.Read(p, events, weir.EventTime(func(e event) time.Time { return e.At }))
	return weir.KeyBy(timed, func(e event) string { return e.User })
}

func countWord(c *weir.Context[string, count], _ string) error {
	n := total.Mut(c)
	*n++
	c.Emit(count{c.Key(), *n})
	return nil
}

// eachWord returns a pipeline whose one step, "count", runs f.
func eachWord(f func(*weir.Context[string, count], string) error, options ...weir.Option) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.ProcessFunc("count", byWord(p), f, append(options, weir.Uses(total))...).To(counts)
	}
}

var counting = eachWord(countWord)

func copying(p *weir.Pipeline) { weir.Read(p, numbers).To(results) }

// windowing counts each user's events in windows of 10 s.
func windowing(p *weir.Pipeline) {
	perWindow := window.Count("windows", byUser(p), window.Tumbling(10*time.Second))
	weir.Map(perWindow, func(r window.Result[string, int64]) count { return count{r.Key, int(r.Value)} }).To(counts)
}

type scaling struct{ Factor int }

var scale = weir.NewParams(scaling{Factor: 1})

func multiply(c *weir.Context[weir.NoKey, int], n int) error {
	c.Emit(n * scale.Get(c).Factor)
	return nil
}

func multiplying(p *weir.Pipeline) {
	weir.ProcessFunc("multiply", weir.Read(p, numbers), multiply, weir.Uses(scale)).To(results)
}

type pagerAPI interface{ Page(text string) error }

// A realPager stands for a client that a test must not reach by accident.
type realPager struct{ Team string }

func (p realPager) Page(string) error { return errors.New("woke " + p.Team) }

var pager = weir.NewResource("pager", func(_ context.Context, config realPager) (pagerAPI, error) { return config, nil })

type fakePager struct {
	pages []string
	// errs are what the next calls return.
	errs []error
}

func (p *fakePager) Page(text string) (err error) {
	if p.pages = append(p.pages, text); len(p.errs) > 0 {
		err, p.errs = p.errs[0], p.errs[1:]
	}
	return err
}

// paging counts each word and pages it.
var paging = eachWord(func(c *weir.Context[string, count], word string) error {
	return errors.Join(countWord(c, word), pager.Get(c).Page(word))
}, weir.Uses(pager))

// onEachStore runs a test on the memory store and on Pebble.
func onEachStore(t *testing.T, test func(t *testing.T, store ...weirtest.Option)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t) })
	t.Run("pebble", func(t *testing.T) { test(t, pebbletest.Store()) })
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
