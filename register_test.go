package weir_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

type multiplying struct{ By int }

var (
	integers     = weir.NewSource("numbers", codec.JSON[int]())
	moreIntegers = weir.NewSource("more", codec.JSON[int]())
	multiples    = weir.NewSink("results", codec.JSON[int]())
	multiplyBy   = weir.NewParams(multiplying{By: 1})
)

func offeringParts(p *weir.Pipeline) {
	weir.RegisterSource(p, integers)
	weir.RegisterSource(p, moreIntegers)
	weir.RegisterSink(p, multiples)
	weir.RegisterSink(p, lines)
	weir.Register(p, "multiply", func(name string, in weir.Stream[int]) weir.Stream[int] {
		return weir.ProcessFunc(name, in, func(c *weir.Context[weir.NoKey, int], n int) error {
			c.Emit(n * multiplyBy.Get(c).By)
			return nil
		}, weir.Uses(multiplyBy))
	})
	weir.Register(p, "sum", func(name string, in weir.Stream[int]) weir.Stream[int] {
		return weir.ProcessFunc(name, weir.KeyBy(in, func(int) bool { return true }), func(c *weir.Context[bool, int], n int) error {
			*total.Mut(c) += n
			c.Emit(*total.Mut(c))
			return nil
		}, weir.Uses(total))
	})
	weir.Register(p, "spell", func(_ string, in weir.Stream[int]) weir.Stream[string] {
		return weir.Map(in, func(n int) string { return fmt.Sprint("#", n) })
	})
	weir.RegisterPair(p, "lengths", func(_ string, a weir.Stream[int], b weir.Stream[string]) weir.Stream[int] {
		return weir.Merge(a, weir.Map(b, func(s string) int { return len(s) }))
	})
}

func specFrom(t *testing.T, text string) weirtest.Option {
	t.Helper()
	given, err := spec.Parse("spec.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return weirtest.Spec(given)
}

// specError returns what is wrong with a pipeline under a spec, and overrides written as for --set.
func specError(build func(*weir.Pipeline), text string, overrides ...string) error {
	given, err := spec.Parse("spec.yaml", []byte(text))
	for _, override := range overrides {
		if path, value, _ := strings.Cut(override, "="); err == nil {
			err = given.Set(path, value)
		}
	}
	if err != nil {
		return err
	}
	built, err := plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
	if err == nil {
		_, err = built.Bind(given, nil)
	}
	return err
}

func TestAFunctionIsWiredByItsNameAlone(t *testing.T) {
	r := weirtest.Run(t, offeringParts, weirtest.Input(integers, 1, 2, 3, 4, 5), specFrom(t, `
steps: {tens: {function: multiply, inputs: [numbers], params: {by: 10}}}
sinks: {results: {inputs: [tens]}}`))
	weirtest.Output(r, multiples).InOrder(10, 20, 30, 40, 50)
}

func TestTheSpecChainsMergesAndForksStepsWhateverTheirCase(t *testing.T) {
	r := weirtest.Run(t, offeringParts, weirtest.Input(integers, 1), weirtest.Input(moreIntegers, 2), specFrom(t, `
steps:
  a-last:  {function: Multiply, inputs: [B-First], params: {by: 3}}
  b-first: {function: multiply, inputs: [Numbers, more], params: {by: 10}}
  Words:   {function: spell, inputs: [a-last]}
  both:    {function: lengths, inputs: [numbers, words]}
sinks:
  Results: {inputs: [both, b-first]}
  lines:   {inputs: [words]}`))
	weirtest.Output(r, multiples).AnyOrder(1, 3, 3, 10, 20)
	weirtest.Output(r, lines).AnyOrder("#30", "#60")
}

func TestTheSpecTakesUpAStreamThatTheCodeWired(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		offeringParts(p)
		weir.RegisterStream(p, "seconds", weir.Map(weir.Read(p, events), func(e event) int { return e.Second }))
		weir.RegisterStream(p, "unused", weir.Read(p, others))
	}, weirtest.Input(events, event{Second: 7}), weirtest.Set("sinks.results.inputs", []string{"seconds"}))
	weirtest.Output(r, multiples).InOrder(7)
}

func TestAStepOfTheSpecKeepsItsStateThroughCrashesAndRewiring(t *testing.T) {
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		return weirtest.Start(t, offeringParts, weirtest.Set("runtime.epoch_records", 1), specFrom(t, `
steps: {so-far: {function: sum, inputs: [numbers]}}
sinks: {results: {inputs: [so-far]}}`))
	}, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, integers, 1, 2)
		r.Upgrade(offeringParts, weirtest.Set("runtime.tasks", 2), specFrom(t, `
steps:
  tens:   {function: multiply, inputs: [numbers], params: {by: 10}}
  so-far: {function: sum, inputs: [tens]}
sinks: {results: {inputs: [so-far]}}`))
		weirtest.Send(r, integers, 3)
		weirtest.Output(r, multiples).InOrder(1, 3, 33)
	})
}

func TestMistakesInTheSpecsWiringSayWhatThereIs(t *testing.T) {
	const toResults = "\nsinks: {results: {inputs: [a]}}"
	for text, want := range map[string]string{
		"": "it reads no source",
		"steps: {a: {function: divide, inputs: [numbers]}}" + toResults:                                 `steps.a.function is "divide", and the functions that the pipeline registers are ["lengths" "multiply" "spell" "sum"]`,
		"steps: {a: {inputs: [numbers]}}" + toResults:                                                   `steps.a has inputs but no function`,
		"steps: {a: {function: sum}}" + toResults:                                                       `steps.a.inputs lists 0, and function "sum" takes 1`,
		"steps: {a: {function: lengths, inputs: [more]}}" + toResults:                                   `steps.a.inputs lists 1, and function "lengths" takes 2`,
		"steps: {a: {function: sum, inputs: [number]}}" + toResults:                                     `steps.a.inputs names "number", which is none of the streams ["more" "numbers" "a"]`,
		"steps: {a: {function: sum, inputs: [more, More]}}" + toResults:                                 `steps.a.inputs names "More" twice, which would double its records`,
		"steps: {a: {function: spell, inputs: [more]}}" + toResults:                                     `sinks.results.inputs names "a", whose records are string, but the sink takes int`,
		"steps: {a: {function: lengths, inputs: [more, more]}}":                                         `steps.a.inputs names "more", whose records are int, but function "lengths" takes string`,
		"steps: {a: {function: sum, inputs: [a]}}" + toResults:                                          `the steps a, a feed each other in a circle`,
		"steps: {more: {function: sum, inputs: [numbers]}}":                                             `steps.more has the name of a source or stream`,
		"steps: {a: {function: sum, inputs: [numbers]}}":                                                `go nowhere`,
		"steps: {a b: {function: sum, inputs: [numbers]}}":                                              `"a b" cannot name a step`,
		"sinks: {result: {inputs: [numbers]}}":                                                          `sinks.result has inputs, and the sinks that the pipeline registers are ["lines" "results"]`,
		"steps: {a: {function: multiply, inputs: [more], params: {bye: 1}}}" + toResults:                `spec.yaml:1`,
		"steps: {a: {function: spell, inputs: [more], params: {by: 1}}}\nsinks: {lines: {inputs: [a]}}": `steps.a.params`,
		"steps: {a: {function: sum, inputs: [b]}, b: {function: sum, inputs: [a]}}" + toResults:         `the steps a, b, a feed each other in a circle`,
	} {
		wantError(t, specError(offeringParts, text), want)
	}
}

func TestAPipelineThatRegistersNothingCannotBeRewired(t *testing.T) {
	wantError(t, specError(processing(ignore), "steps: {a: {function: sum, inputs: [events]}}"), `steps.a.function is "sum"`, "registers are []")
}

func TestMistakesInRegisteringAreReportedWithTheirLines(t *testing.T) {
	wantError(t, specError(func(p *weir.Pipeline) {
		offeringParts(p)
		weir.Register[int, int](p, "nothing", nil)
		weir.Register(p, "SUM", func(_ string, in weir.Stream[int]) weir.Stream[int] { return in })
		weir.RegisterSource(p, integers)
		weir.RegisterSink(p, lines)
	}, "steps: {a: {function: nothing, inputs: [numbers]}}"), "register_test.go:",
		`function "nothing" is nil`, `a function named "SUM" is already registered`,
		`a source or stream named "numbers" is already registered`, `a sink named "lines" is already registered`)
}
