package weir_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

func TestEveryKindOfStateSurvivesCrashesAndEvictions(t *testing.T) {
	history, bySays := weir.NewList[int]("history"), weir.NewMap[string, int]("by-says")
	build := processing(func(c *eventContext, e event) error {
		if e.Says == "clear" {
			total.Clear(c)
			history.Clear(c)
			bySays.Clear(c)
			return nil
		}
		*total.Mut(c) += e.Second
		history.Append(c, e.Second)
		history.DropFirst(c, history.Len(c)-2)
		*bySays.Mut(c, e.Says)++
		sum, _ := total.Get(c)
		c.Emit(fmt.Sprint(sum, slices.Collect(history.All(c)), maps.Collect(bySays.From(c, "b")), bySays.Len(c)))
		return nil
	}, weir.Uses(total, history, bySays))
	r := weirtest.Start(t, build, weirtest.Set("runtime.state_budget", 1))

	weirtest.Send(r, events, event{"k", 1, "c"}, event{"other", 9, "x"}, event{"k", 2, "a"})
	r.Crash()
	weirtest.Send(r, events, event{"k", 3, "c"})
	weirtest.Output(r, lines).InOrder("1 [1] map[c:1] 1", "9 [9] map[x:1] 1", "3 [1 2] map[c:1] 2", "6 [2 3] map[c:2] 2")
	weirtest.Send(r, events, event{"k", 0, "clear"}, event{"other", 0, "clear"})
	wantNothingStored(t, r)
}

func TestStateExpiresAfterItsLastWrite(t *testing.T) {
	count, recent := weir.NewValue[int]("count").WithTTL(time.Minute), weir.NewList[string]("recent").WithTTL(time.Minute)
	r := weirtest.Start(t, processing(func(c *eventContext, e event) error {
		*count.Mut(c)++
		recent.Append(c, e.Says)
		c.Emit(fmt.Sprint(*count.Mut(c), slices.Collect(recent.All(c))))
		return nil
	}, weir.Uses(count, recent)))
	for _, step := range []struct {
		wait time.Duration
		says string
	}{{0, "a"}, {59 * time.Second, "b"}, {time.Second, "c"}, {time.Minute, "d"}} {
		r.Advance(step.wait)
		r.Crash()
		weirtest.Send(r, events, event{Says: step.says})
	}
	weirtest.Output(r, lines).InOrder("1 [a]", "2 [a b]", "3 [b c]", "1 [d]")
	r.Advance(time.Minute)
	wantNothingStored(t, r)
}

// keeping returns a pipeline that adds to a state, and emits it.
func keeping[T any](state *weir.Value[T], add func(*T)) func(*weir.Pipeline) {
	return processing(func(c *eventContext, _ event) error {
		add(state.Mut(c))
		c.Emit(fmt.Sprintf("%+v", *state.Mut(c)))
		return nil
	}, weir.Uses(state))
}

type narrow struct{ N int32 }

var keepingNarrow = keeping(weir.NewValue[narrow]("kept"), func(v *narrow) { v.N++ })

func TestStateCanGainFieldsAndWiderNumbers(t *testing.T) {
	type wide struct {
		N     int64
		Added string
	}
	r := weirtest.Start(t, keepingNarrow)
	weirtest.Send(r, events, event{}, event{})
	r.Upgrade(keeping(weir.NewValue[wide]("kept"), func(v *wide) { v.N++ }))
	weirtest.Send(r, events, event{})
	weirtest.Output(r, lines).InOrder("{N:1}", "{N:2}", "{N:3 Added:}")
}

func TestAFieldThatIsRenamedRefusesTheStartUnderEachCodecThatUsesItsName(t *testing.T) {
	type renamed struct {
		N int32 `json:"number"`
	}
	type renamedInGo struct {
		Number int32 `json:"N"`
	}
	for _, name := range []string{"json", "yson", "yson-binary"} {
		r := weirtest.Start(t, keepingNarrow, weirtest.Set("steps.step.state.kept.codec", name), weirtest.AllowFailures())
		weirtest.Send(r, events, event{})
		r.Upgrade(keeping(weir.NewValue[renamed]("kept"), func(*renamed) {}))
		wantError(t, r.Err(), "field N is gone")
		r.Upgrade(keeping(weir.NewValue[renamedInGo]("kept"), func(v *renamedInGo) { v.Number++ }))
		weirtest.Send(r, events, event{})
		weirtest.Output(r, lines).InOrder("{N:1}", "{Number:2}")
	}
}

func TestStateThatWouldBeMisreadOrLeftBehindRefusesTheStart(t *testing.T) {
	type renamed struct {
		N int32 `json:"number"`
	}
	type retyped struct{ N string }
	kept := weir.NewValue[narrow]("kept")
	for want, build := range map[string]func(*weir.Pipeline){
		"no longer declares it":               processing(ignore),
		"field N is gone":                     keeping(weir.NewValue[renamed]("kept"), func(*renamed) {}),
		"field N was int32 and is now string": keeping(weir.NewValue[retyped]("kept"), func(*retyped) {}),
		"its codec has changed":               keeping(kept.WithCodec(codec.JSON[narrow]()), func(*narrow) {}),
		"it was a value and is now a list":    processing(ignore, weir.Uses(weir.NewList[narrow]("kept"))),
		"its keys were string and are now int64": func(p *weir.Pipeline) {
			bySecond := weir.KeyBy(weir.Read(p, events), func(e event) int64 { return int64(e.Second) })
			weir.ProcessFunc("step", bySecond, func(*weir.Context[int64, weir.None], event) error { return nil }, weir.Uses(kept))
		},
	} {
		r := weirtest.Start(t, keepingNarrow, weirtest.AllowFailures())
		weirtest.Send(r, events, event{})
		r.Upgrade(build)
		wantError(t, r.Err(), `state "kept" of step "step"`, want)
		r.Upgrade(keepingNarrow)
		weirtest.Send(r, events, event{})
		weirtest.Output(r, lines).InOrder("{N:1}", "{N:2}")
	}
}

func TestStateThatIsEmptyCanBeDropped(t *testing.T) {
	r := weirtest.Start(t, keepingNarrow)
	r.Upgrade(processing(countKeys, weir.Uses(total)))
	weirtest.Send(r, events, event{Key: "a"})
	weirtest.Output(r, lines).InOrder("a1")
}

func TestAValueOverTheLimitNamesItsRecord(t *testing.T) {
	text := weir.NewValue[string]("text")
	r := weirtest.Start(t, processing(func(c *eventContext, e event) error {
		text.Set(c, strings.Repeat("x", e.Second))
		return nil
	}, weir.Uses(text)), weirtest.AllowFailures())
	weirtest.Send(r, events, event{Key: "a", Second: 1}, event{Key: "b", Second: 17 << 20})
	wantError(t, r.Err(), `step "step", key "b"`, `state "text": the value is too large`, "offset 1", "--skip")
}

func TestALoopOverAListSeesWhatItAppendsAfterEmptyingIt(t *testing.T) {
	todo := weir.NewList[int]("todo")
	r := weirtest.Start(t, processing(func(c *eventContext, _ event) error {
		todo.Append(c, 1)
		for n := range todo.All(c) {
			c.Emit(fmt.Sprint(n))
			if todo.DropFirst(c, 1); n < 3 {
				todo.Append(c, n+1)
			}
		}
		return nil
	}, weir.Uses(todo)))
	weirtest.Send(r, events, event{})
	weirtest.Output(r, lines).InOrder("1", "2", "3")
}

func TestChangingWhatGetReturnedFailsTheTest(t *testing.T) {
	counts := weir.NewValue[map[string]int]("counts")
	r := weirtest.Start(t, processing(func(c *eventContext, e event) error {
		if known, ok := counts.Get(c); ok {
			known[e.Says]++
		} else {
			counts.Set(c, map[string]int{})
		}
		return nil
	}, weir.Uses(counts)), weirtest.AllowFailures())
	weirtest.Send(r, events, event{})
	weirtest.Send(r, events, event{})
	wantError(t, r.Err(), `state "counts": a value was changed through what reading it returned`)
}
