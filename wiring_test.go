package weir_test

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/window"
)

type badHooks struct{}

func (badHooks) Process(*eventContext, event) error { return nil }
func (badHooks) SetUp(*weir.SetupContext) error     { return nil }
func (badHooks) OnTimer(*eventContext) error        { return nil }
func (*badHooks) Teardown() error                   { return nil }

func ignore(*eventContext, event) error { return nil }

func wiringError(build func(*weir.Pipeline)) error {
	_, err := plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
	return err
}

func TestEveryWiringMistakeIsReportedAtOnceWithItsLine(t *testing.T) {
	type secretive struct{ Shown, hidden int } //nolint:unused // The field is there to be lost.
	dial := func(context.Context, struct{}) (int, error) { return 0, nil }
	audit := weir.NewOutput[int]("audit")

	err := wiringError(func(p *weir.Pipeline) {
		plain := weir.Read(p, events)
		weir.Read(p, events).Discard()
		weir.Read(p, weir.NewSource("no good", codec.Text())).To(weir.NewSink("dead-letters", codec.Text()))
		weir.Map(plain, event.key)
		weir.KeyBy(plain, event.time).Discard()
		keyed := weir.KeyBy(plain, event.key)
		weir.Process("hooks", keyed, func() badHooks { return badHooks{} }).To(lines)
		weir.ProcessFunc("Hooks", keyed, ignore, weir.Uses(weir.NewValue[secretive]("a"), weir.NewList[int]("A"))).To(lines)
		weir.ProcessFunc("unkeyed", plain, func(*weir.Context[weir.NoKey, weir.None], event) error { return nil }, weir.Uses(weir.NewValue[int]("n")))
		weir.ProcessFunc("two", keyed, ignore, weir.Uses(weir.NewResource("db", dial), weir.NewResource("db", dial))).To(lines)
		window.Count("timeless", keyed, window.Tumbling(time.Minute)).Discard()
		audit.Of(plain).Discard()
	})

	// Lines are counted from the first of the pipeline, so that edits above do not move them.
	first, want := 0, []string{
		`2: source "events" is already read, at 1: use that stream twice`,
		`3: "no good" cannot name a source: use 1 to 100 letters, digits, - and _`,
		`3: sink "dead-letters" is built in, and is written by c.Reject alone`,
		`5: time.Time cannot be a key, because *time.Location has no canonical encoding: use strings, integers, booleans, byte arrays and structs of them`,
		`7: step "hooks" has a method OnTimer that would never be called: the hook is OnTimer(*weir.Context[string,string], weir.Timer) error`,
		`7: step "hooks" has a method SetUp that would never be called: the hook is Setup(*weir.SetupContext) error`,
		`7: step "hooks" has Teardown on *weir_test.badHooks, but its factory returns weir_test.badHooks: return a pointer`,
		`8: there is already a step named "hooks", at 7`,
		`8: state "a": cbor: weir_test.secretive.hidden: an unexported field would be lost; export it, or tag it ` + "`cbor:\"-\"`",
		`8: step "Hooks" has two states named "A"`,
		`10: there is already a resource named "db", at 10`,
		`12: output "audit" is asked of a stream that does not come straight from a Process step`,
		`4: the records of Map at 4 go nowhere: send them To a sink, or Discard them`,
		`9: step "unkeyed" has state or timers, but its input has no keys: give it some with weir.KeyBy`,
		`11: step "timeless" works on event time, but source "events" has none: read it with weir.EventTime`,
	}
	if err == nil {
		t.Fatal("there is no error")
	}
	got := regexp.MustCompile(`wiring_test\.go:\d+`).ReplaceAllStringFunc(err.Error(), func(site string) string {
		line, _ := strconv.Atoi(strings.TrimPrefix(site, "wiring_test.go:"))
		if first == 0 {
			first = line - 1
		}
		return strconv.Itoa(line - first + 1)
	})
	if diff := cmp.Diff(want, strings.Split(got, "\n  ")[1:]); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnEmptyPipelineIsAMistake(t *testing.T) {
	wantError(t, wiringError(func(*weir.Pipeline) {}), "it reads no source")
}

func TestAStreamOfAnotherPipelineIsAMistake(t *testing.T) {
	var kept weir.Stream[event]
	_ = wiringError(func(p *weir.Pipeline) { kept = weir.Read(p, events) })
	wantError(t, wiringError(func(p *weir.Pipeline) { weir.Merge(weir.Read(p, others), kept).Discard() }), "a stream of another pipeline")
}
