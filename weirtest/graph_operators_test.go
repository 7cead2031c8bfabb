package weirtest_test

import (
	"slices"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/window"
)

// graphOperators has twice those that have the most kinds.
var graphOperators = []func(*graph){
	(*graph).stateless, (*graph).merge, (*graph).window, (*graph).window, (*graph).trailing, (*graph).streamJoin,
	(*graph).tableJoin, (*graph).distinct, (*graph).function, (*graph).function, (*graph).function,
}

func (g *graph) stateless() {
	in := g.take(false)
	out := weir.Map(in.Records, itself)
	switch g.choose("map", "flat map", "filter", "check") {
	case "map":
		out = weir.Map(out, func(i item) item { return item{i.N % 3, i.At, i.N} })
	case "flat map":
		out = weir.FlatMap(out, func(i item) []item { return []item{i, paired(i, i)}[:i.N%3] })
	case "filter":
		out = out.Filter(func(i item) bool { return i.N%4 > 0 })
	case "check":
		out = out.Check(func(i item) error { return []error{errBoom, nil, nil, nil}[i.N%4] })
	}
	g.add(out, in.isTimed)
}

func (g *graph) merge() {
	g.describe("merge")
	a, b := g.take(false), g.take(false)
	g.add(weir.Merge(a.Records, b.Records), a.isTimed && b.isTimed)
}

func (g *graph) window() {
	var w window.Windows
	switch g.choose("tumbling", "offset", "sliding", "session") {
	case "tumbling":
		w = window.Tumbling(g.seconds(8))
	case "offset":
		w = window.Tumbling(5 * time.Second).Offset(g.seconds(4))
	case "sliding":
		w = window.Sliding(3*time.Second+g.seconds(6), g.seconds(3))
	case "session":
		w = window.Session(g.seconds(5))
	}
	isTimed := true
	switch g.choose("final", "final", "final", "final", "final", "counted panes", "timed panes", "quiet panes", "on the clock") {
	case "counted panes":
		w = w.EarlyEvery(2)
	case "timed panes":
		w = w.EarlyAfter(g.seconds(2)).Discarding()
	case "quiet panes":
		w = w.EarlyWhenQuiet(g.seconds(2))
	case "on the clock":
		w, isTimed = w.OnClock(), false
	}
	in := g.keyed(g.take(isTimed))
	switch g.choose("sum", "mean", "collect", "top") {
	case "sum":
		addWindows(g, in, w, isTimed, window.Sum(numberOf), itself)
	case "mean":
		addWindows(g, in, w, isTimed, window.Mean(numberOf), func(mean float64) int { return int(mean) })
	case "collect":
		addWindows(g, in, w, isTimed, window.Collect(numberOf), func(all []int) int { return blendAll(slices.Values(all)) })
	case "top":
		addWindows(g, in, w, isTimed, window.Top(1, func(i item) int { return i.N % 2 }), func(top []item) int { return top[0].N })
	}
}

func addWindows[A, R any](g *graph, in weir.KeyedStream[int, item], w window.Windows, isTimed bool, a window.Aggregator[item, A, R], number func(R) int) {
	out := window.Aggregate(g.name, in, w, a)
	if isTimed {
		maybeLate(g, out, in)
	}
	g.add(weir.Map(out, func(r window.Result[int, R]) item { return item{r.Key, r.End, number(r.Value)} }), isTimed)
}

func (g *graph) trailing() {
	g.describe("trailing")
	in := g.keyed(g.take(true))
	out := window.Trailing(g.name, in, g.seconds(8), window.Max(numberOf))
	maybeLate(g, out, in)
	g.add(weir.Map(out, func(t window.Trail[int, item, int]) item { return paired(t.Record, item{N: t.Value}) }), true)
}

func pairedIfFound(a, b item, _ bool) item { return paired(a, b) }

func (g *graph) streamJoin() {
	left, right := weir.KeyBy(g.take(true).Records, keyOfItem), g.keyed(g.take(true))
	within := weir.Interval{From: time.Second - g.seconds(3), To: g.seconds(3)}
	var out weir.Stream[item]
	if g.choose("join within", "left join within") == "join within" {
		out = weir.JoinWithin(g.name, left, right, within, paired)
	} else {
		out = weir.LeftJoinWithin(g.name, left, right, within, pairedIfFound)
	}
	g.add(out, true)
}

func (g *graph) tableJoin() {
	kind := g.choose("latest table", "as-of table", "broadcast table")
	in := g.take(kind == "as-of table")
	table := weir.NewTable("rows", g.keyed(g.take(kind == "as-of table")))
	if g.choose("with deletes", "with no deletes") == "with deletes" {
		table = table.DeleteIf(func(i item) bool { return i.N%3 == 0 })
	}
	switch kind {
	case "as-of table":
		table = table.AsOf()
	case "broadcast table":
		table = table.Broadcast()
	}
	if g.IntN(2) == 0 {
		g.add(weir.Join(g.name, g.keyed(in), table, paired), in.isTimed)
	} else {
		g.add(weir.LeftJoin(g.name, g.keyed(in), table, pairedIfFound), in.isTimed)
	}
}

func (g *graph) distinct() {
	if g.choose("distinct", "distinct", "distinct on the clock") == "distinct" {
		g.add(weir.Distinct(g.name, g.keyed(g.take(true)), g.seconds(5)), true)
		return
	}
	in := g.take(false)
	g.add(weir.DistinctOnClock(g.name, g.keyed(in), g.seconds(5)), in.isTimed)
}

func (g *graph) call() {
	in := g.take(false)
	settings := weir.CallSettings{Concurrency: 1 + g.IntN(4), Attempts: 1 + g.IntN(3), OnFailure: weir.MakeDeadLetter}
	options := func() []weir.CallOption {
		if g.IntN(2) == 0 {
			return []weir.CallOption{settings}
		}
		settings.OnFailure = weir.UseFallback
		return []weir.CallOption{settings, weir.Fallback(func(i item, _ error) item { return i })}
	}
	var out weir.Stream[item]
	switch g.choose("call", "keyed call", "batch call", "look-up", "batch look-up", "function", "function") {
	case "function":
		out = weir.ProcessFunc(g.name, g.keyed(in), askOracle, weir.Uses(oracles, tallies))
	case "call":
		out = weir.Call(g.name, weir.Map(in.Records, itself), oracles, (*oracle).answer, options()...)
	case "keyed call":
		settings.Rate = 20
		out = weir.Call(g.name, g.keyed(in), oracles, (*oracle).answer, options()...)
	case "batch call":
		settings.Batch, settings.BatchWait = 3, g.seconds(2)
		out = weir.CallBatch(g.name, g.keyed(in), oracles, (*oracle).answerAll, options()...)
	case "look-up":
		settings.Cache = g.seconds(9)
		out = weir.Lookup(g.name, g.keyed(in), oracles, (*oracle).row, paired, options()...)
	case "batch look-up":
		out = weir.LookupBatch(g.name, g.keyed(in), oracles, (*oracle).rows, paired, options()...)
	}
	g.add(out, in.isTimed)
}

func (g *graph) function() {
	kind := g.choose("in event order", "in event order", "two inputs", "as it arrives", "tally", "batch", "buffer", "clock", "visitor")
	in := g.take(kind == "in event order" || kind == "two inputs" || kind == "as it arrives")
	keyed, uses := g.keyed(in), weir.Uses(lastItem, recentNumbers, tallies)
	var out weir.Stream[item]
	switch kind {
	case "in event order":
		ordered := keyed.InEventOrder()
		out = weir.Process(g.name, ordered, fresh[historian], uses)
		maybeLate(g, out, ordered)
		g.add(oddItems.Of(out), true)
	case "two inputs":
		other := g.keyed(g.take(true)).InEventOrder()
		out = weir.ProcessAll(g.name, fresh[historian], weir.On(keyed.InEventOrder(), (*historian).Process), weir.On(other, (*historian).forget), uses)
		oddItems.Of(out).Discard()
	case "as it arrives":
		out = weir.Process(g.name, keyed, fresh[historian], uses, weir.OrderDependent())
		oddItems.Of(out).Discard()
	case "tally":
		out = weir.ProcessFunc(g.name, keyed, tally, uses)
	case "batch":
		out = weir.ProcessBatch(g.name, keyed, fresh[batchTally], uses)
	case "buffer":
		out = weir.Process(g.name, weir.Map(in.Records, itself), fresh[bundleBuffer])
	case "clock":
		out = weir.Process(g.name, keyed, fresh[reminder], weir.Uses(expiringSum), weir.OrderDependent())
	case "visitor":
		out = weir.Process(g.name, keyed, fresh[sweeper], uses, weir.VisitEvery(g.seconds(9)*1000), weir.TickEvery(g.seconds(9)))
	}
	g.add(out, in.isTimed && kind != "visitor")
}
