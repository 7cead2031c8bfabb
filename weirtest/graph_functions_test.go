package weirtest_test

import (
	"iter"
	"time"

	"github.com/weirstream/weir"
)

type itemContext = weir.Context[int, item]

var (
	lastItem      = weir.NewValue[item]("last")
	recentNumbers = weir.NewList[int]("recent")
	tallies       = weir.NewMap[int, int]("tallies")
	expiringSum   = weir.NewValue[int]("sum").WithTTL(3 * time.Second)
	oddItems      = weir.NewOutput[item]("odd")
)

func fresh[F any]() *F { return new(F) }

// blendAll gives another number if the same ones come in another order.
func blendAll(numbers iter.Seq[int]) (blended int) {
	for n := range numbers {
		blended = blend(blended, n)
	}
	return blended
}

// A historian's every result depends on the order of all its records and timers.
type historian struct{}

func (*historian) Process(c *itemContext, i item) error {
	if last, ok := lastItem.Get(c); ok && i.N%2 == 0 {
		c.CancelTimer(weir.Timer{At: last.At.Add(3 * time.Second)})
	}
	lastItem.Set(c, item{i.Key, c.Time(), i.N})
	c.SetTimer(weir.Timer{At: c.Time().Add(3 * time.Second)})
	if recentNumbers.Append(c, i.N); recentNumbers.Len(c) > 3 {
		recentNumbers.DropFirst(c, 2)
	}
	*tallies.Mut(c, i.N%3) += i.N
	switch {
	case i.N%13 == 0:
		c.Reject("unlucky")
	case i.N%2 == 1:
		oddItems.Emit(c, i)
	default:
		c.Emit(item{i.Key, i.At, blendAll(recentNumbers.All(c))})
	}
	return nil
}

func (*historian) forget(c *itemContext, i item) error {
	recentNumbers.Clear(c)
	tallies.Delete(c, i.N%3)
	return nil
}

func (*historian) OnTimer(c *itemContext, t weir.Timer) error {
	for subkey, sum := range tallies.All(c) {
		c.Emit(item{c.Key(), t.At, blend(subkey, sum)})
		tallies.Delete(c, subkey)
		break
	}
	return nil
}

// tally keeps state that comes to the same in any order.
func tally(c *itemContext, i item) error {
	*tallies.Mut(c, i.N%3) += i.N
	c.Emit(paired(i, i))
	return nil
}

// askOracle may fail after it has changed its state, which must then be undone.
func askOracle(c *itemContext, i item) error {
	*tallies.Mut(c, i.N%3) += i.N
	row, err := oracles.Get(c).row(c.Context(), i.Key)
	c.Emit(paired(i, row))
	return err
}

type batchTally struct{}

func (*batchTally) ProcessBatch(b *weir.Batch[int, item, item]) error {
	for c, i := range b.All() {
		if err := tally(c, i); err != nil {
			return err
		}
	}
	return nil
}

// A bundleBuffer holds its records back until their bundle ends.
type bundleBuffer struct {
	items   []item
	parents []weir.Parent
}

func (b *bundleBuffer) Process(c *weir.Context[weir.NoKey, item], i item) error {
	b.items, b.parents = append(b.items, i), append(b.parents, c.Parent())
	return nil
}

func (b *bundleBuffer) FinishBundle(c *weir.TaskContext[item]) error {
	for i := range b.items {
		c.EmitFor(b.parents[i], b.items[i])
	}
	*b = bundleBuffer{}
	return nil
}

// A reminder lives by the clock.
type reminder struct{}

func (*reminder) Process(c *itemContext, i item) error {
	*expiringSum.Mut(c) += i.N
	c.SetTimer(weir.Timer{At: c.Now().Add(time.Duration(i.N) * 50 * time.Millisecond), Clock: true})
	return nil
}

func (*reminder) OnTimer(c *itemContext, t weir.Timer) error {
	sum, _ := expiringSum.Get(c)
	c.Emit(item{c.Key(), t.At, sum})
	return nil
}

// A sweeper gives its sums when it is visited, and a heartbeat at each tick.
type sweeper struct{}

func (*sweeper) Process(c *itemContext, i item) error {
	lastItem.Mut(c).N += i.N
	return nil
}

func (*sweeper) OnVisit(c *itemContext) error {
	sum, _ := lastItem.Get(c)
	c.Emit(item{Key: c.Key(), N: sum.N})
	lastItem.Clear(c)
	return nil
}

func (*sweeper) OnTick(c *weir.TaskContext[item]) error {
	c.Emit(item{At: c.Now()})
	return nil
}
