package weir_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

var (
	churnedValue = weir.NewValue[int]("value")
	churnedList  = weir.NewList[int]("list").WithTTL(1000 * time.Hour)
	churnedMap   = weir.NewMap[int, int]("map")
)

// A churner puts a key in the states that the bits of its event's second name, and takes it out of the others.
type churner struct{ failsNext *bool }

func (churner) Process(c *eventContext, e event) error {
	churnedValue.Clear(c)
	churnedList.Clear(c)
	churnedMap.Clear(c)
	if e.Second&1 != 0 {
		churnedValue.Set(c, 1)
	}
	if e.Second&2 != 0 {
		churnedList.Append(c, 1, 2)
	}
	if e.Second&4 != 0 {
		churnedMap.Set(c, 1, 1)
		churnedMap.Set(c, 2, 2)
	}
	return nil
}

func (f churner) OnVisit(c *eventContext) error {
	if *f.failsNext {
		*f.failsNext = false
		return errors.New("a passing failure")
	}
	if _, has := churnedValue.Get(c); !has && churnedList.Len(c)+churnedMap.Len(c) == 0 {
		c.Reject("the key has no state")
	}
	churnedValue.Set(c, 2) // writing must not earn the key another visit
	c.Emit(c.Key())
	return nil
}

func TestAPassVisitsEachKeyOnceThroughChurnCrashesAndRescaling(t *testing.T) {
	seeds := 12
	if testing.Short() {
		seeds = 3
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { churnVisits(t, rand.New(rand.NewPCG(uint64(seed), 2))) })
	}
}

func churnVisits(t *testing.T, random *rand.Rand) {
	const period, slicesOfAPass = time.Hour, 10
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	failsNext := false
	build := func(p *weir.Pipeline) {
		weir.Process("churn", keyedEvents(p, events), func() churner { return churner{&failsNext} },
			weir.Uses(churnedValue, churnedList, churnedMap), weir.VisitEvery(period)).To(lines)
	}
	r := weirtest.Start(t, build, weirtest.AllowFailures(),
		weirtest.Set("runtime.epoch_records", pick(0, 1, 3, 50)), weirtest.Set("runtime.state_budget", pick(0, 1, 20_000)))

	// stored holds the keys that have state, and steady those that have had it since the pass began.
	stored, steady, keys := map[string]bool{}, map[string]bool{}, pick(10, 300, 1500)
	churn := func(n int) {
		sent := make([]event, n)
		for i := range sent {
			e := event{Key: fmt.Sprint(random.IntN(keys)), Second: pick(0, 0, 1, 2, 4, 3, 6, 7)}
			if sent[i], stored[e.Key] = e, true; e.Second == 0 {
				delete(stored, e.Key)
				delete(steady, e.Key)
			}
		}
		weirtest.Send(r, events, sent...)
	}
	disturb := func() {
		switch random.IntN(5) {
		case 0:
			r.Crash()
		case 1:
			r.Upgrade(build, weirtest.Set("runtime.tasks", 1+random.IntN(7)))
		case 2:
			failsNext = true
		default:
			r.CrashAtCommit(1 + random.IntN(20))
		}
	}
	churn(keys)
	for pass := range 2 {
		steady = maps.Clone(stored)
		for range slicesOfAPass {
			disturb()
			churn(keys / 10)
			r.Advance(period / slicesOfAPass)
		}
		visits := map[string]int{}
		for _, key := range weirtest.Output(r, lines).Values() {
			if visits[key]++; visits[key] > 1 {
				t.Errorf("pass %d visits %s twice", pass, key)
			}
		}
		for key := range steady {
			if visits[key] == 0 {
				t.Errorf("pass %d skips %s", pass, key)
			}
		}
	}
	disturb()
	r.End()
	weirtest.Output(r, lines).AnyOrder(slices.Collect(maps.Keys(stored))...)
}
