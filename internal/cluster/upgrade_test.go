package cluster_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

// shouting adds a step with no state to counting, behind another shuffle.
func shouting(p *weir.Pipeline) {
	counts := weir.KeyBy(weir.ProcessFunc("count", byKey(p), count, weir.Uses(seen)), strings.ToUpper)
	weir.ProcessFunc("shout", counts, func(c *wordContext, record string) error {
		c.Emit(record)
		return nil
	}).To(out)
}

// countingByPartition adds a step that needs each of the source's partitions in the share of its key.
func countingByPartition(p *weir.Pipeline) {
	passed := weir.ProcessFunc("pass", weir.KeyByPartition(weir.Read(p, in)), func(c *weir.Context[weir.Partition, string], record string) error {
		c.Emit(record)
		return nil
	})
	weir.ProcessFunc("count", weir.KeyBy(passed, keyOf), count, weir.Uses(seen)).To(out)
}

// holding is counting with another state, of some type.
func holding[T any](p *weir.Pipeline) {
	weir.ProcessFunc("count", byKey(p), count, weir.Uses(seen, weir.NewValue[T]("more"))).To(out)
}

func TestCheckSaysHowEachChangeRollsAndWritesNothing(t *testing.T) {
	const beside, waits, drains = "can run beside", "will wait until the last", "does not roll"
	for name, c := range map[string]struct {
		from, to build
		setting  string
		said     string
	}{
		"code": {counting, func(p *weir.Pipeline) {
			weir.Map(weir.ProcessFunc("count", byKey(p), count, weir.Uses(seen)), strings.ToUpper).To(out)
		}, "", beside},
		"a setting":       {counting, counting, "runtime.epoch=1s", beside},
		"a step added":    {counting, shouting, "", waits},
		"a state version": {counting, countingAgain, "", waits},
		"a state added":   {counting, holding[int], "", waits},
		"a field added":   {holding[struct{ A int }], holding[struct{ A, B int }], "", waits},
		"a source added": {counting, func(p *weir.Pipeline) {
			weir.ProcessFunc("count", weir.KeyBy(weir.Merge(weir.Read(p, in), weir.Read(p, rows)), keyOf), count, weir.Uses(seen)).To(out)
		}, "", waits},
		"a field removed":   {holding[struct{ A, B int }], holding[struct{ A int }], "", "a new version and a migration"},
		"a shuffle removed": {shouting, counting, "", drains},
		"a shuffle's codec": {counting, func(p *weir.Pipeline) {
			weir.ProcessFunc("count", byKey(p).WithCodec(codec.JSON[string]()), count, weir.Uses(seen)).To(out)
		}, "", drains},
		"idle_after":           {perMinute, perMinute, "sources.in.idle_after=1s", drains},
		"a state removed":      {counting, copying, "", `state of step "count"`},
		"an older version":     {countingAgain, counting, "", "run the newer pipeline"},
		"a key by a partition": {counting, countingByPartition, "", "KeyByPartition"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, c.from)
			r.start()
			r.settle()
			written := r.ends(names.Control)
			r.build, r.settings = c.to, strings.Fields(c.setting)
			verdict, err := cluster.Check(t.Context(), r.binding(&r.log))
			if c.said == beside || c.said == waits || c.said == drains {
				must(t, err)
				wantSaid(t, verdict, c.said)
			} else {
				wantSaid(t, err, c.said)
			}
			wantEqual(t, "the control topic's end", r.ends(names.Control), written)
		})
	}
}

func TestWorkersOfANewLayoutWaitUntilTheLastOldOneHasLeft(t *testing.T) {
	r := newRig(t, 4, counting)
	old := []*worker{r.start(), r.start()}
	r.settle()
	r.build = countingAgain
	for _, w := range old {
		next := r.start()
		r.sendToAll(manyKeys(20, 7)...)
		r.settle()
		next.wantShares()
		wantSaid(t, &next.logged, "until the last older one has left")
		r.sendToAll(manyKeys(20, 7)...)
		w.compute()
		w.stop()
	}
	r.wantExactCounts()
	for _, w := range r.workers {
		wantEqual(t, "a new worker's shares", len(w.Status().Shares), 2)
	}

	r.build = counting
	_, err := r.tryStart(newDisk())
	wantSaid(t, err, "cannot take over", "run the newer pipeline")
}

func TestAnOldWorkerThatWasPausedThroughAnUpgradeChecksTheLayoutAgain(t *testing.T) {
	r := newRig(t, 1, counting)
	old := r.start()
	r.settle()
	old.isPaused = true
	old.member.Evict()
	r.build = countingAgain
	r.runOnce()

	old.isPaused = false
	wantSaid(t, r.trySettle(), "cannot take over", "run the newer pipeline")
}

func TestAProgramThatIsRefusedDoesNotFixTheEndOfASource(t *testing.T) {
	r := newRig(t, 1, counting)
	r.runOnce()
	r.build, r.settings = copying, []string{"sources.in.finite=true"}
	_, err := r.tryStart(newDisk())
	wantSaid(t, err, "cannot take over", "has changed nothing")
	r.build, r.settings = counting, nil
	r.start()
	r.pass(time.Minute)
	r.send(0, "a")
	r.wantExactCounts()
}

func TestAShuffleCanBeRemovedOnlyOnceItIsDrained(t *testing.T) {
	r := newRig(t, 2, shouting)
	a, b := r.start(), r.start()
	r.settle()
	b.isPaused = true
	r.send(0, times(20, keyIn(0, 2))...)
	r.settle()
	a.stop()
	b.crash()

	r.build = counting
	_, err := r.tryStart(newDisk())
	wantSaid(t, err, "still on their way", "shout", "--until caught-up")
	r.build = shouting
	r.catchUp()
	r.build, r.until = counting, local.Stopped
	r.start()
	r.send(0, keyIn(0, 2))
	r.settle()
	wantEqual(t, "the outputs", len(r.output()), 21)
	wantEqual(t, "the last one", r.output()[20], keyIn(0, 2)+"=21")
}

func TestPartitionsStayInTheirSharesWhenAStepNoLongerKeysByThem(t *testing.T) {
	r := newRig(t, 5, countingByPartition)
	r.sendToAll("a", "b")
	r.runOnce()
	r.build = counting
	r.start()
	r.sendToAll("a", "b")
	r.wantExactCounts()
}

func TestACacheThatIsNoLongerUsedIsDroppedThroughTheChangelog(t *testing.T) {
	directory := weir.NewResource("directory", func(context.Context, struct{}) (string, error) { return "found", nil })
	r := newRig(t, 1, func(p *weir.Pipeline) {
		weir.Lookup("find", byKey(p), directory, func(found string, _ context.Context, _ string) (string, error) { return found, nil },
			func(key, found string) string { return key + " " + found }).To(out)
	}, "steps.find.params.cache=1h")
	var cache state.Name
	for _, info := range r.binding(nil).Pipeline.Step("find").States {
		if info.IsCache {
			cache = info.Name
		}
	}
	cached := func() (n int) {
		r.log.Compact(names.State, true)
		cursor := r.log.Read(changelog(0), 0, func() {})
		defer cursor.Close()
		must(t, cursor.Read(r.ends(names.State)[0], func(_ int64, record *connect.Record) bool {
			if store.PrefixOf(record.Key) == cache.Prefix(state.Entries) {
				n++
			}
			return true
		}))
		return n
	}
	r.send(0, "a", "b")
	r.runOnce()
	wantEqual(t, "the cached answers", cached(), 2)

	r.settings = nil
	r.send(0, "a")
	r.runOnce()
	wantEqual(t, "the cached answers", cached(), 0)
	r.wantOutput("a found", "b found", "a found")
}
