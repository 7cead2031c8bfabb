package weirtest_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

func startWith(options ...weirtest.Option) func(testing.TB) {
	return func(t testing.TB) { weirtest.Start(t, counting, options...) }
}

func TestOptionThatCannotApplyFailsTheTest(t *testing.T) {
	allFail(t, []failure{
		{"partitions of another pipeline", startWith(weirtest.Partitions(numbers, 2)),
			`source "numbers" is given an option, but the pipeline has no such source`},
		{"loss in another pipeline", startWith(weirtest.AllowLoss(results)),
			`sink "results" is given an option, but the pipeline has no such sink`},
		{"no partitions", startWith(weirtest.Partitions(counts, 0)),
			`sink "counts" is given 0 partitions, and needs at least 1`},
		{"unused parameters", startWith(weirtest.Params(scale, scaling{2})),
			"the parameters weirtest_test.scaling are given a value, but no step of the pipeline uses them"},
		{"an unknown key", startWith(weirtest.Set("runtime.task", 1)),
			`--set runtime.task: unknown key "task"; did you mean "tasks"?`},
		{"Uses with a pipeline", startWith(weirtest.Uses(total)),
			"weirtest.Uses, OnTimer, VisitEvery and TickEvery are for a function on its own: a pipeline declares them in Build"},
		{"Input with a harness", callOnA(counting, weirtest.Input(words, "a")),
			"weirtest.Input is for Start and Run: give a harness its records with Process"},
	})
}

func TestMisuseOfARunnerSaysWhatIsWrong(t *testing.T) {
	use := func(f func(*weirtest.Runner), options ...weirtest.Option) func(testing.TB) {
		return func(t testing.TB) { f(weirtest.Start(t, counting, options...)) }
	}
	allFail(t, []failure{
		{"state of another step", use(func(r *weirtest.Runner) { weir.NewValue[int]("other").Get(r.State("count", "a")) }),
			`step "count" does not have state "other" in its weir.Uses`},
		{"wrong wiring", runOnA(func(p *weir.Pipeline) { weir.Read(p, words) }),
			`the pipeline is wired wrongly:
  misuse_test.go:N: the records of source "words" go nowhere: send them To a sink, or Discard them`},
		{"an unknown source", use(func(r *weirtest.Runner) { weirtest.Send(r, numbers, 1) }),
			`the pipeline does not read source "numbers": it reads ["words"]`},
		{"an unknown sink", use(func(r *weirtest.Runner) { weirtest.Output(r, results) }),
			`the pipeline does not write sink "results": it writes ["counts"]`},
		{"an unknown partition", use(func(r *weirtest.Runner) { weirtest.SendTo(r, words, 3, "a") }),
			`source "words" has no partition 3: it has 3, and weirtest.Partitions sets that`},
		{"a record after the end", use(func(r *weirtest.Runner) { r.End(); weirtest.Send(r, words, "a") }),
			`source "words" has ended, and takes no more`},
		{"a record for a finite source", use(func(r *weirtest.Runner) { weirtest.Send(r, words, "a") }, weirtest.Set("sources.words.finite", true)),
			`source "words" is finite in the spec, so it has ended: give its records with weirtest.Input`},
		{"a clock that goes back", use(func(r *weirtest.Runner) { r.Advance(-time.Second) }),
			"the clock cannot go back by 1s"},
		{"a zero watermark", use(func(r *weirtest.Runner) { r.Watermark(time.Time{}) }),
			"a watermark cannot be the zero time"},
		{"the state of an unknown step", use(func(r *weirtest.Runner) { r.State("cuont", "a") }),
			`the pipeline has no step "cuont": its steps are ["count"]`},
		{"the counter of an unknown step", use(func(r *weirtest.Runner) { r.Counter("cuont", "a") }),
			`the pipeline has no step "cuont": its steps are ["count"]`},
		{"a key of another type", use(func(r *weirtest.Runner) { r.State("count", 1) }),
			`step "count": its keys are string, and 1 is not one`},
		{"the state of a window", func(t testing.TB) { weirtest.Start(t, windowing).State("windows", "a") },
			`step "windows" is built in, and runs no function of yours`},
		{"the state of a step with no keys", func(t testing.TB) { weirtest.Start(t, multiplying).State("multiply", "a") },
			`step "multiply" has no keys, and so no state`},
		{"a record after a failure", func(t testing.TB) {
			r := weirtest.Start(t, eachWord(returnError), weirtest.AllowFailures(), weirtest.Input(words, "a"))
			weirtest.Send(r, words, "b")
		}, `the run has failed, and only Crash or Upgrade can start it again: step "count", key "a", record ID from source "words", partition 0, offset 0: boom
The record failed 3 times alone. Nothing is lost: mend the cause and run again, or add --skip ID to make it a dead letter`},
	})
}

func TestMisuseOfAHarnessSaysWhatIsWrong(t *testing.T) {
	type harness = weirtest.Harness[string, event, string]
	use := func(f func(*harness)) func(testing.TB) {
		return func(t testing.TB) { f(weirtest.Step[string, event, string](t, merging, "merge")) }
	}
	allFail(t, []failure{
		{"other types", func(t testing.TB) { weirtest.Step[string, int, int](t, counting, "count") },
			`step "count" has other types: use weirtest.Step[string, string, weirtest_test.count]`},
		{"an unknown input", use(func(h *harness) { h.Watermark(at(0), 2) }),
			`step "merge" has no input 2: it has 2, counted from 0`},
		{"an input of another type", use(func(h *harness) { weirtest.ProcessInput(h, 0, keyed{}) }),
			`input 0 of step "merge" takes weirtest_test.event, not string`},
		{"a record after the end", use(func(h *harness) { h.End(); h.Process("a", event{}) }),
			"the input has ended, and takes no more"},
		{"a time out of range", use(func(h *harness) { weirtest.ProcessInput(h, 1, keyed{Time: at(0).AddDate(500, 0, 0)}) }),
			"the time 2526-01-01 00:00:00 +0000 UTC is outside the years 1700 to 2249"},
		{"a clock that goes back", use(func(h *harness) { h.Advance(-time.Second) }),
			"the clock cannot go back by 1s"},
		{"a timer with no handler", func(t testing.TB) { weirtest.Func(t, countWord).Fire("a", weir.Timer{Name: "x", At: at(0)}) },
			`step "function", key "a": timer "x" has no handler: give the function an OnTimer method`},
	})
}
