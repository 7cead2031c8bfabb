package weirtest_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

// A plantedBug's build makes the pipeline with the bug, or its corrected twin.
type plantedBug struct {
	name    string
	build   func(isBuggy bool) func(*weir.Pipeline)
	options []weirtest.Option
	// diagnosis is in the first line of the story.
	diagnosis string
}

const nondeterministic = "the pipeline is nondeterministic"

var plantedBugs = []plantedBug{
	{"count in a field", countInField, nil, `step "count" gives other results after a fault`},
	{"count in a global", countInGlobal, nil, nondeterministic},
	{"buffer not flushed", unflushedBuffer, []weirtest.Option{everyEventIsWritten}, "an invariant does not hold"},
	{"charge with no idempotency key", chargeWithNoKey, []weirtest.Option{everyEventIsChargedOnce}, "an invariant does not hold"},
	{"time.Now", stamping(time.RFC3339Nano), nil, nondeterministic},
	{"date of time.Now", stamping(time.DateOnly), nil, nondeterministic},
	{"rand", randomID, nil, nondeterministic},
	{"map order", mapOrder, nil, nondeterministic},
	{"lossy codec", lossyState, nil, "the run fails"},
	{"first wins", firstWins, nil, `step "first" gives other results when its records come in another order`},
	{"join that assumes an order", hopefulJoin, nil, `step "join" gives other results when its records come in another order`},
	{"bundle size", bundleSize, nil, `step "share" gives other results when its bundles are cut elsewhere`},
}

// twelveEvents has three users in each of two partitions. Those of partition 0 are the earlier.
func twelveEvents() (options []weirtest.Option) {
	for i := range 12 {
		options = append(options, weirtest.InputTo(events, i/6, event{string(rune('a' + i%3)), at(i)}))
	}
	return options
}

func (b plantedBug) simulate(t testing.TB, isBuggy bool) {
	t.Helper()
	weirtest.Simulate(t, b.build(isBuggy), append(twelveEvents(), b.options...)...)
}

func TestPlantedBugs(t *testing.T) {
	t.Parallel()
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			if isChild() {
				bug.simulate(t, true)
				return
			}
			story := inChild(t)
			contains(t, regexp.MustCompile(`planted_test\.go:\d+: .*`).FindString(story), bug.diagnosis)
			if shrunk := regexp.MustCompile(`Sent, [1-5] of the 12 records`); bug.diagnosis != nondeterministic && !shrunk.MatchString(story) {
				t.Errorf("the failure was not shrunk:\n%s", story)
			}
		})
		t.Run("corrected "+bug.name, func(t *testing.T) { bug.simulate(t, false) })
	}
}

type textContext = weir.Context[string, string]

// eachEvent returns a pipeline of one step that gives a text for each event.
func eachEvent(name string, text func(*textContext, event) string, uses ...weir.Usable) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.ProcessFunc(name, byUser(p), func(c *textContext, e event) error {
			c.Emit(text(c, e))
			return nil
		}, weir.Uses(uses...)).To(texts)
	}
}

func countInState(c *textContext, e event) string {
	*total.Mut(c)++
	return fmt.Sprint(e.User, *total.Mut(c))
}

type fieldCounter struct{ seen map[string]int }

func (f *fieldCounter) Process(c *textContext, e event) error {
	f.seen[e.User]++
	c.Emit(fmt.Sprint(e.User, f.seen[e.User]))
	return nil
}

func countInField(isBuggy bool) func(*weir.Pipeline) {
	if !isBuggy {
		return eachEvent("count", countInState, total)
	}
	return func(p *weir.Pipeline) {
		weir.Process("count", byUser(p), func() *fieldCounter { return &fieldCounter{map[string]int{}} }).To(texts)
	}
}

var globalCounts = map[string]int{}

func countInGlobal(isBuggy bool) func(*weir.Pipeline) {
	return eachEvent("count", func(c *textContext, e event) string {
		if !isBuggy {
			return countInState(c, e)
		}
		globalCounts[e.User]++
		return fmt.Sprint(e.User, globalCounts[e.User])
	}, total)
}

// A lazyBuffer passes its records on at the end, which is enough in a run with no crash.
type lazyBuffer struct {
	isBuggy bool
	users   []string
}

func (b *lazyBuffer) Process(_ *textContext, e event) error {
	b.users = append(b.users, e.User)
	return nil
}

func (b *lazyBuffer) FinishBundle(c *weir.TaskContext[string]) error {
	if b.isBuggy {
		return nil
	}
	return b.OnEnd(c)
}

func (b *lazyBuffer) OnEnd(c *weir.TaskContext[string]) error {
	for _, user := range b.users {
		c.Emit(user)
	}
	b.users = nil
	return nil
}

func unflushedBuffer(isBuggy bool) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.Process("buffer", byUser(p), func() *lazyBuffer { return &lazyBuffer{isBuggy: isBuggy} }).To(texts)
	}
}

func oneForEachEvent(run *weirtest.Trial, what string, got int) error {
	if given := len(weirtest.Given(run, events)); got != given {
		return fmt.Errorf("%d %s for %d events", got, what, given)
	}
	return nil
}

var everyEventIsWritten = weirtest.EachRun(func(run *weirtest.Trial) {
	run.Check(func() error { return oneForEachEvent(run, "outputs", len(weirtest.Written(run, texts))) })
})

// A ledger holds the keys of its charges.
type ledger map[string]bool

var ledgers = weir.NewResource("ledger", func(context.Context, struct{}) (ledger, error) { return nil, errBoom })

var everyEventIsChargedOnce = weirtest.EachRun(func(run *weirtest.Trial) {
	charges := ledger{}
	run.Use(weirtest.Fake(ledgers).With(charges))
	run.Check(func() error { return oneForEachEvent(run, "charges", len(charges)) })
})

func chargeWithNoKey(isBuggy bool) func(*weir.Pipeline) {
	return eachEvent("charge", func(c *textContext, e event) string {
		charges, key := ledgers.Get(c), c.ID()
		if isBuggy {
			key = strconv.Itoa(len(charges))
		}
		charges[key] = true
		return e.User
	}, ledgers)
}

func stamping(layout string) func(bool) func(*weir.Pipeline) {
	return func(isBuggy bool) func(*weir.Pipeline) {
		return eachEvent("stamp", func(c *textContext, _ event) string {
			if isBuggy {
				return time.Now().Format(layout)
			}
			return c.Now().Format(layout)
		})
	}
}

func randomID(isBuggy bool) func(*weir.Pipeline) {
	return eachEvent("name", func(c *textContext, _ event) string {
		if isBuggy {
			return strconv.Itoa(rand.Int())
		}
		return c.ID()
	})
}

func mapOrder(isBuggy bool) func(*weir.Pipeline) {
	return eachEvent("tags", func(_ *textContext, e event) string {
		tags := slices.Collect(maps.Keys(map[string]bool{e.User: true, "new": true}))
		if !isBuggy {
			slices.Sort(tags)
		}
		return strings.Join(tags, " ")
	})
}

func lossyState(isBuggy bool) func(*weir.Pipeline) {
	seen := weir.NewValue[count]("seen").WithCodec(codec.JSON[count]())
	if isBuggy {
		seen = seen.WithCodec(dropsN{})
	}
	return eachEvent("count", func(c *textContext, e event) string {
		seen.Mut(c).N++
		return fmt.Sprint(e.User, seen.Mut(c).N)
	}, seen)
}

func firstWins(isBuggy bool) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		in := byUser(p)
		if !isBuggy {
			in = in.InEventOrder()
		}
		weir.ProcessFunc("first", in, func(c *textContext, e event) error {
			if _, isTaken := total.Get(c); !isTaken {
				total.Set(c, 1)
				c.Emit(fmt.Sprint(e.User, e.At.Second()))
			}
			return nil
		}, weir.Uses(total)).To(texts)
	}
}

// A greeter expects a user to sign up before visiting.
type greeter struct{}

func (*greeter) signUp(c *textContext, _ event) error {
	total.Set(c, 1)
	return nil
}

func (*greeter) visit(c *textContext, e event) error {
	if _, isKnown := total.Get(c); isKnown {
		c.Emit("hello " + e.User)
	}
	return nil
}

func hopefulJoin(isBuggy bool) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		all := byUser(p)
		signUps, visits := all.Filter(func(e event) bool { return e.At.Before(at(6)) }), all.Filter(func(e event) bool { return e.At.After(at(5)) })
		if !isBuggy {
			signUps, visits = signUps.InEventOrder(), visits.InEventOrder()
		}
		weir.ProcessAll("join", fresh[greeter], weir.On(signUps, (*greeter).signUp), weir.On(visits, (*greeter).visit), weir.Uses(total)).To(texts)
	}
}

type sharer struct{ isBuggy bool }

func (s *sharer) ProcessBatch(b *weir.Batch[string, event, string]) error {
	for c, e := range b.All() {
		if s.isBuggy {
			c.Emit(fmt.Sprint(e.User, " is one of ", b.Len()))
		} else {
			c.Emit(e.User)
		}
	}
	return nil
}

func bundleSize(isBuggy bool) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) {
		weir.ProcessBatch("share", byUser(p), func() *sharer { return &sharer{isBuggy} }).To(texts)
	}
}
