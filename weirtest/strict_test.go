package weirtest_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

func returnError(*weir.Context[string, count], string) error { return errBoom }

//go:noinline
func panicking(*weir.Context[string, count], string) error { panic("boom") }

func reject(c *weir.Context[string, count], _ string) error {
	c.Reject("not a word")
	return nil
}

func hang(c *weir.Context[string, count], _ string) error {
	<-c.Context().Done()
	return nil
}

var rejecting = eachWord(reject)

// runOnA returns a test that sends one word and asserts nothing.
func runOnA(build func(*weir.Pipeline), options ...weirtest.Option) func(testing.TB) {
	return func(t testing.TB) { weirtest.Run(t, build, append(options, weirtest.Input(words, "a"))...) }
}

// callOnA is runOnA for a harness.
func callOnA(build func(*weir.Pipeline), options ...weirtest.Option) func(testing.TB) {
	return func(t testing.TB) {
		weirtest.Step[string, string, count](t, build, "count", options...).Process("a", "a")
	}
}

type badTeardown struct{ forgetful }

func (*badTeardown) Teardown() error { return errBoom }

func TestErrorOrPanicInAStepFailsATestThatAssertsNothing(t *testing.T) {
	allFail(t, []failure{
		{"an error", runOnA(eachWord(returnError)),
			`step "count", key "a", record ID from source "words", partition 0, offset 0: boom`},
		{"an error in a harness", callOnA(eachWord(returnError)),
			`step "count", key "a", record ID from source "input", partition 0, offset 0: boom`},
		{"a retryable error", runOnA(paging, outage()),
			`step "count", key "a", record ID from source "words", partition 0, offset 0: boom`},
		{"a panic", runOnA(eachWord(panicking)),
			`step "count", key "a", record ID from source "words", partition 0, offset 0: panic at strict_test.go:N: boom
github.com/weirstream/weir/weirtest_test.panicking(…)
	strict_test.go:N`},
		{"a panic in a harness", callOnA(eachWord(panicking)),
			`step "count", key "a", record ID from source "input", partition 0, offset 0: panic at strict_test.go:N: boom
github.com/weirstream/weir/weirtest_test.panicking(…)
	strict_test.go:N`},
		{"an error in Teardown", func(t testing.TB) { weirtest.Function(t, func() *badTeardown { return &badTeardown{} }) },
			`step "function", in Teardown: boom`},
		{"an allowed error that is never taken", runOnA(eachWord(returnError), weirtest.AllowFailures()),
			`the run failed, and the test never called Err: step "count", key "a", record ID from source "words", partition 0, offset 0: boom
The record failed 3 times alone. Nothing is lost: mend the cause and run again, or add --skip ID to make it a dead letter`},
		{"an allowed error that a later call would hide", func(t testing.TB) {
			h := weirtest.Func(t, returnError, weirtest.AllowFailures())
			h.Process("a", "a")
			h.Watermark(at(0))
		}, `a call failed, and the test never called Err: step "function", key "a", record ID from source "input", partition 0, offset 0: boom`},
		{"an outage that never ends", runOnA(eachWord(func(*weir.Context[string, count], string) error {
			return weir.Retryable(errBoom)
		}), weirtest.AllowFailures()),
			`the run failed, and the test never called Err: the run has not ended after 50 retries: step "count", key "a", record ID from source "words", partition 0, offset 0: boom`},
		{"a mistake in the program, though failures are allowed", func(t testing.TB) {
			weirtest.Func(t, countWord, weirtest.AllowFailures()).Process("a", "a")
		}, `step "function": it uses state "total", which is not in its weir.Uses`},
	})
}

func TestDeadLetterThatIsNotExpectedFailsTheTest(t *testing.T) {
	allFail(t, []failure{
		{"from a step", runOnA(rejecting),
			`1 dead letter that the test did not expect; check them with DeadLetters:
  step "count": rejected: not a word: "a"`},
		{"in a harness", callOnA(rejecting),
			`1 dead letter that the test did not expect; check them with DeadLetters:
  step "count": rejected: not a word: "a"`},
		{"from a source", func(t testing.TB) { weirtest.Send(weirtest.Start(t, windowing), events, event{User: "a"}) },
			`1 dead letter that the test did not expect; check them with DeadLetters:
  source "events": bad-time: the record has no event time: {"User":"a","At":"0001-01-01T00:00:00Z"}`},
	})
}

// dropsN is a codec that loses a field.
type dropsN struct{}

func (dropsN) Encode(dst []byte, c *count) ([]byte, error) { return append(dst, c.Word...), nil }

func (dropsN) Decode(data []byte, c *count) error {
	c.Word = string(data)
	return nil
}

var lossySink = weir.NewSink[count]("lossy", dropsN{})

func countOne(word string) count { return count{word, 1} }

func toLossySink(p *weir.Pipeline) { weir.Map(weir.Read(p, words), countOne).To(lossySink) }

func TestCodecThatLosesAFieldFailsTheTest(t *testing.T) {
	last := weir.NewValue[count]("last").WithCodec(dropsN{})
	remembering := eachWord(func(c *weir.Context[string, count], word string) error {
		last.Set(c, countOne(word))
		return nil
	}, weir.Uses(last))
	allFail(t, []failure{
		{"at a source", func(t testing.TB) { through(t, dropsN{}, count{"a", 0}, count{"b", 1}) },
			`source "in", value 2: weirtest_test.count.N does not survive its codec: 1 came back as 0`},
		{"at a shuffle", runOnA(func(p *weir.Pipeline) {
			keyed := weir.KeyBy(weir.Map(weir.Read(p, words), countOne), func(c count) string { return c.Word })
			weir.ProcessFunc("count", keyed.WithCodec(dropsN{}), func(*weir.Context[string, weir.None], count) error { return nil })
		}), `KeyBy at strict_test.go:N, record ID from source "words", partition 0, offset 0: weirtest_test.count.N does not survive its codec: 1 came back as 0`},
		{"in state", runOnA(remembering),
			`step "count", key "a", record ID from source "words", partition 0, offset 0: state "last": weirtest_test.count.N does not survive its codec: 1 came back as 0`},
		{"in a harness's state", callOnA(remembering),
			`step "count", key "a", record ID from source "input", partition 0, offset 0: state "last": weirtest_test.count.N does not survive its codec: 1 came back as 0`},
		{"at a sink", runOnA(toLossySink),
			`sink "lossy", record ID from source "words", partition 0, offset 0: weirtest_test.count.N does not survive its codec: 1 came back as 0`},
	})
}

func TestLossThatIsAllowedShowsInTheOutput(t *testing.T) {
	t.Parallel()
	r := weirtest.Run(t, toLossySink, weirtest.AllowLoss(lossySink), weirtest.Input(words, "a"))
	weirtest.Output(r, lossySink).InOrder(count{"a", 0})

	lossy := weir.NewSource[count]("lossy", dropsN{})
	r = weirtest.Run(t, func(p *weir.Pipeline) { weir.Read(p, lossy).To(counts) }, weirtest.AllowLoss(lossy), weirtest.Input(lossy, count{"a", 1}))
	weirtest.Output(r, counts).InOrder(count{"a", 0})
}

func changeAfterEmit(c *weir.Context[string, []string], word string) error {
	emitted := []string{word}
	c.Emit(emitted)
	emitted[0] = "changed"
	return nil
}

func TestValueChangedAfterItWasEmittedFailsTheTest(t *testing.T) {
	allFail(t, []failure{
		{"in a pipeline", runOnA(func(p *weir.Pipeline) {
			weir.ProcessFunc("list", byWord(p), changeAfterEmit).To(weir.NewSink("lists", codec.JSON[[]string]()))
		}), `step "list", record ID from source "words", partition 0, offset 0: a []string was changed after it was emitted: emit a copy of any slice, map or pointer that will change`},
		{"in a harness", func(t testing.TB) { weirtest.Func(t, changeAfterEmit).Process("a", "a") },
			`step "function", record ID from source "input", partition 0, offset 0: a []string was changed after it was emitted: emit a copy of any slice, map or pointer that will change`},
	})
}

// The bubble's clock jumps once every goroutine is blocked, so no real time passes.
func TestStepThatHangsFailsTheTest(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		fails(t, runOnA(eachWord(hang)), `step "count" is still running after 30s: it hangs, or needs a longer weirtest.Timeout`)
		fails(t, callOnA(eachWord(hang), weirtest.Timeout(time.Hour)),
			`step "count" is still running after 1h0m0s: it hangs, or needs a longer weirtest.Timeout`)
	})
}

func TestResourceMustBeFakedOrMarkedReal(t *testing.T) {
	allFail(t, []failure{
		{"neither", runOnA(paging),
			`step "count": resource "pager" is neither faked nor real: add the option weirtest.Fake(…).With(…) or weirtest.Real(…)`},
		{"neither in a harness", callOnA(paging, weirtest.AllowFailures()),
			`step "count": resource "pager" is neither faked nor real: add the option weirtest.Fake(…).With(…) or weirtest.Real(…)`},
		{"a fake for none", runOnA(counting, weirtest.Fake(pager).With(&fakePager{})),
			`resource "pager" is faked, but no step of the pipeline uses it`},
		{"real for none", runOnA(counting, weirtest.Real(pager)),
			`resource "pager" is marked real, but no step of the pipeline uses it`},
	})
}

type badCloser struct{}

//go:noinline
func (*badCloser) Close() { panic("boom") }

func TestPanicOutsideAStepFailsOnlyItsOwnTest(t *testing.T) {
	t.Parallel()
	client := weir.NewResource("client", func(context.Context, struct{}) (*badCloser, error) { return &badCloser{}, nil })
	fails(t, runOnA(eachWord(func(c *weir.Context[string, count], _ string) error {
		client.Get(c)
		return nil
	}, weir.Uses(client)), weirtest.Real(client)), "panic at strict_test.go:N: boom")
}
