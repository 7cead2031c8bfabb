package weirtest_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

var graphSeeds = flag.Int("graphs.seeds", 300, "run random graphs under so many seeds in all")

const seedsPerGraph = 25

// TestRandomGraphs turns the simulation on the engine. Every graph is correct, so a failure is a
// fault either in the engine or in the simulation's checks.
func TestRandomGraphs(t *testing.T) {
	t.Parallel()
	graphs := (*graphSeeds + seedsPerGraph - 1) / seedsPerGraph
	if testing.Short() {
		graphs = min(graphs, 4)
	}
	for number := range uint64(graphs) {
		t.Run(fmt.Sprint(number), func(t *testing.T) {
			t.Parallel()
			var last *graph
			defer func() {
				if t.Failed() && last != nil {
					t.Logf("add -graphs.seeds=%d to replay this graph:\n%s", (number+1)*seedsPerGraph, strings.Join(last.wiring, "\n"))
				}
			}()
			weirtest.Simulate(t, func(p *weir.Pipeline) { last = growGraph(p, number) }, graphOptions(number)...)
		})
	}
}

// An item is the record of every stream of a graph, so that any operator can follow any other.
type item struct {
	Key int
	At  time.Time
	N   int
}

func keyOfItem(i item) int  { return i.Key }
func numberOf(i item) int   { return i.N }
func blend(a, b int) int    { return (a*31 + b + 7) % 1009 }
func paired(a, b item) item { return item{a.Key, a.At, blend(a.N, b.N)} }

var (
	itemSources = [...]*weir.Source[item]{weir.NewSource("left", codec.JSON[item]()), weir.NewSource("right", codec.JSON[item]())}
	itemSinks   = [...]*weir.Sink[item]{weir.NewSink("first", codec.JSON[item]()), weir.NewSink("second", codec.JSON[item]())}
	oracles     = weir.NewResource("oracle", func(context.Context, struct{}) (*oracle, error) { return nil, errBoom })
)

// graphOptions draws a graph's input: a few keys over several partitions, with some records late,
// some with no time, and some that a check or a call refuses.
func graphOptions(number uint64) []weirtest.Option {
	r := rand.New(rand.NewPCG(number, 1))
	options := []weirtest.Option{weirtest.Seeds(seedsPerGraph)}
	if growsCalls(number) {
		options = append(options, weirtest.EachRun(func(run *weirtest.Trial) { run.Use(weirtest.Fake(oracles).With(&oracle{run})) }))
	}
	for _, source := range itemSources {
		for partition := range 1 + r.IntN(3) {
			var items []item
			for second, left := 0, r.IntN(9); left >= 0; left-- {
				second += r.IntN(5)
				next := item{r.IntN(3), at(second), r.IntN(100)}
				switch r.IntN(12) {
				case 0:
					next.At = time.Time{}
				case 1, 2:
					next.At = at(second - r.IntN(15))
				}
				items = append(items, next)
			}
			options = append(options, weirtest.InputTo(source, partition, items...))
		}
	}
	return options
}

// growsCalls says that a graph has a resource, without which it could not be given a fake.
func growsCalls(number uint64) bool { return number%3 == 0 }

// A graph is a random pipeline while it is wired.
type graph struct {
	*rand.Rand
	branches []*branch
	// wiring describes each operator, and name is that of the one being added.
	wiring []string
	name   string
}

// A branch is a stream of a graph.
type branch struct {
	weir.Records[item]
	name string
	// isTimed says that every record has an event time, so that any operator may follow.
	isTimed, isTaken bool
}

func growGraph(p *weir.Pipeline, number uint64) *graph {
	g := &graph{Rand: rand.New(rand.NewPCG(number, 2))}
	for _, source := range itemSources {
		timing := weir.EventTime(func(i item) time.Time { return i.At })
		if g.IntN(5) > 0 {
			timing = timing.MaxDelay(g.seconds(4) - time.Second)
		}
		g.name = source.Name()
		g.add(weir.Read(p, source, timing), true)
	}
	steps := 1 + g.IntN(6)
	callAt := g.IntN(steps)
	for i := range steps {
		g.name = fmt.Sprint("s", i)
		g.wiring = append(g.wiring, g.name+":")
		if i == callAt && growsCalls(number) {
			g.call()
		} else {
			graphOperators[g.IntN(len(graphOperators))](g)
		}
	}
	for _, b := range g.branches {
		if !b.isTaken || g.IntN(3) == 0 {
			weir.Map(b.Records, itself).To(itemSinks[g.IntN(len(itemSinks))])
		}
	}
	return g
}

func (g *graph) describe(format string, args ...any) {
	g.wiring[len(g.wiring)-1] += " " + fmt.Sprintf(format, args...)
}

func (g *graph) seconds(most int) time.Duration { return time.Duration(1+g.IntN(most)) * time.Second }

// choose draws one of some named choices.
func (g *graph) choose(names ...string) string {
	name := names[g.IntN(len(names))]
	g.describe("%s", name)
	return name
}

func (g *graph) add(records weir.Records[item], isTimed bool) {
	g.branches = append(g.branches, &branch{Records: records, name: g.name, isTimed: isTimed})
}

// take draws an input. It leans to the newest, so that graphs are deep as well as forked.
func (g *graph) take(mustBeTimed bool) *branch {
	for {
		b := g.branches[max(g.IntN(len(g.branches)), g.IntN(len(g.branches)))]
		if b.isTimed || !mustBeTimed {
			g.describe("<%s>", b.name)
			b.isTaken = true
			return b
		}
	}
}

// keyed keeps the keys of a branch that has some now and then, which takes no shuffle.
func (g *graph) keyed(b *branch) weir.KeyedStream[int, item] {
	if keyed, ok := b.Records.(weir.KeyedStream[int, item]); ok && g.IntN(3) > 0 {
		return keyed
	}
	return weir.KeyBy(b.Records, keyOfItem)
}

// maybeLate routes a step's late records to a stream now and then.
func maybeLate[O any](g *graph, out weir.Records[O], in weir.Records[item]) {
	if g.IntN(3) == 0 {
		g.branches = append(g.branches, &branch{Records: weir.Late(out, in), name: g.name + " late", isTimed: true})
	}
}

// An oracle is a service that is slow for some numbers, and always fails for others.
type oracle struct{ run *weirtest.Trial }

var errNoAnswer = errors.New("no answer")

func (o *oracle) answer(ctx context.Context, i item) (item, error) {
	if i.N%4 == 0 {
		weirtest.Takes(ctx, time.Duration(i.N)*time.Millisecond)
	}
	if i.N%11 == 0 {
		return item{}, errNoAnswer
	}
	return paired(i, i), o.run.MayFail(ctx)
}

func (o *oracle) answerAll(ctx context.Context, items []item) (answers []item, _ error) {
	for _, i := range items {
		answer, err := o.answer(ctx, i)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func (o *oracle) row(ctx context.Context, key int) (item, error) {
	return item{N: key}, o.run.MayFail(ctx)
}

func (o *oracle) rows(ctx context.Context, keys []int) (rows []item, _ error) {
	for _, key := range keys {
		rows = append(rows, item{N: key})
	}
	return rows, o.run.MayFail(ctx)
}
