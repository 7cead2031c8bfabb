package weir_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

var (
	errBusy    = weir.Retryable(errors.New("busy"))
	errRefused = errors.New("refused")
)

// failingOn answers with an event's key, unless it says "fail" and there is an error to give.
func failingOn(err *error) weirtest.Option {
	return answering(func(_ context.Context, e event) (string, error) {
		if e.Says == "fail" && *err != nil {
			return "", *err
		}
		return fmt.Sprint(e.Key, e.Second), nil
	})
}

var aroundAFailure = []event{{"a", 1, ""}, {"a", 2, "fail"}, {"a", 3, ""}}

func sayWhy(_ event, why error) string { return why.Error() }

func TestBackoffDoublesUpToItsMost(t *testing.T) {
	var r *weirtest.Runner
	var waits []time.Duration
	var last time.Time
	r = weirtest.Start(t, callingByKey(weir.CallSettings{Backoff: time.Second, MaxBackoff: 5 * time.Second}),
		answering(func(context.Context, event) (string, error) {
			if waits, last = append(waits, r.Now().Sub(last)), r.Now(); len(waits) <= 5 {
				return "", errBusy
			}
			return "at last", nil
		}))
	last = r.Now()
	weirtest.Send(r, events, event{})
	r.Advance(time.Hour)
	wantEqual(t, "the waits", fmt.Sprint(waits), "[0s 1s 2s 4s 5s 5s]")
	weirtest.Output(r, lines).InOrder("at last")
}

func TestACallTimesOutInEachAttempt(t *testing.T) {
	var why error
	r := weirtest.Start(t, callingByKey(
		weir.CallSettings{Timeout: 2 * time.Second, Attempts: 2, Backoff: time.Second},
		weir.Fallback(func(_ event, err error) string { why = err; return "gave up" }),
	), answering(slowEcho))
	weirtest.Send(r, events, event{"a", 3, "too slow"}, event{"b", 2, "just in time"})
	r.Advance(5*time.Second - 1)
	weirtest.Output(r, lines).InOrder("just in time")
	r.Advance(1)
	weirtest.Output(r, lines).InOrder("gave up")
	if wantError(t, why, "longer than 2s"); !errors.Is(why, context.DeadlineExceeded) {
		t.Errorf("%v is no exceeded deadline", why)
	}
}

func TestAFailingCallStopsTheRunWithNothingLost(t *testing.T) {
	err := errRefused
	r := weirtest.Start(t, callingByKey(), failingOn(&err), weirtest.AllowFailures())
	weirtest.Send(r, events, aroundAFailure...)
	r.Advance(time.Minute)
	wantError(t, r.Err(), `step "call", key "a", record `, "offset 1: refused", "failed 3 times", "--skip")
	if !errors.Is(r.Err(), errRefused) {
		t.Errorf("%v does not wrap the call's error", r.Err())
	}
	err = nil
	r.Crash()
	weirtest.Output(r, lines).InOrder("a1", "a2", "a3")
}

func TestAnOutageIsWaitedOutAndShowsAsTrouble(t *testing.T) {
	for onFailure, err := range map[weir.OnFailure]error{weir.StopRun: errBusy, weir.KeepTrying: errRefused} {
		r := weirtest.Start(t, callingByKey(weir.CallSettings{OnFailure: onFailure}), failingOn(&err))
		weirtest.Send(r, events, aroundAFailure...)
		r.Advance(time.Hour)
		r.Crash()
		r.Advance(time.Minute)
		wantError(t, r.Trouble(), `step "call"`, err.Error())
		weirtest.Output(r, lines).InOrder("a1")

		err = nil
		r.Advance(30 * time.Second)
		weirtest.Output(r, lines).InOrder("a2", "a3")
		wantEqual(t, "the trouble", r.Trouble(), nil)
	}
}

func TestEndWaitsOutAShortOutageOfManyCalls(t *testing.T) {
	calls := 0
	r := weirtest.Start(t, callingFreely(weir.CallSettings{Rate: 10}), answering(func(_ context.Context, e event) (string, error) {
		if calls++; calls < 300 {
			return "", errBusy
		}
		return e.Key, nil
	}))
	weirtest.Send(r, events, withKeys("abcdefghijklmnopqrst")...)
	r.End()
	weirtest.Output(r, lines).InOrder(strings.Split("abcdefghijklmnopqrst", "")...)
}

func TestTroubleShowsUntilEveryFailingCallHasPassed(t *testing.T) {
	isDown := map[string]bool{"a": true, "b": true}
	r := weirtest.Start(t, callingByKey(), weirtest.Set("runtime.tasks", 1), answering(func(_ context.Context, e event) (string, error) {
		if isDown[e.Key] {
			return "", errBusy
		}
		return e.Key, nil
	}))
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "b"})
	r.Advance(time.Hour)
	isDown["b"] = false
	r.Advance(30 * time.Second)
	weirtest.Output(r, lines).InOrder("b")
	wantError(t, r.Trouble(), "busy")
}

func TestAFallbackTakesTheFailedCallsPlace(t *testing.T) {
	for _, err := range []error{errRefused, errBusy} {
		atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
			return weirtest.Start(t, callingByKey(weir.Fallback(sayWhy)), failingOn(&err))
		}, func(t *testing.T, r *weirtest.Runner) {
			weirtest.Send(r, events, aroundAFailure...)
			r.End()
			weirtest.Output(r, lines).InOrder("a1", err.Error(), "a3")
		})
	}
}

func TestTheSpecCanMakeADeadLetterOfAFailedCall(t *testing.T) {
	atEveryCommit(t, func(t *testing.T) *weirtest.Runner {
		return weirtest.Start(t, callingFreely(weir.Fallback(sayWhy)), failingOn(&errRefused), weirtest.Set("steps.call.params.on_failure", "dead-letter"))
	}, func(t *testing.T, r *weirtest.Runner) {
		weirtest.Send(r, events, aroundAFailure...)
		r.End()
		weirtest.Output(r, lines).InOrder("a1", "a3")
		r.DeadLetters().Each(1, func(l deadletter.Letter) bool {
			return l.Reason == deadletter.CallFailed && l.Step == "call" && l.Error == "refused" && *l.Offset == 1 && strings.Contains(l.Content, "fail")
		})
		wantNothingStored(t, r)
	})
}

func TestAPanicInAFallbackNamesItsRecord(t *testing.T) {
	r := weirtest.Start(t, callingByKey(weir.Fallback(func(event, error) string { panic("a bug") })), failingOn(&errRefused), weirtest.AllowFailures())
	weirtest.Send(r, events, aroundAFailure...)
	r.Advance(time.Minute)
	wantError(t, r.Err(), `step "call", key "a"`, "offset 1", "a bug", "--skip")
}

func TestAResourceThatCannotOpenIsTriedAgain(t *testing.T) {
	openErr := errBusy
	flaky := weir.NewResource("flaky", func(context.Context, struct{}) (service, error) { return serviceFunc(slowEcho), openErr })
	r := weirtest.Start(t, func(p *weir.Pipeline) { weir.Call("call", weir.Read(p, events), flaky, service.Answer).To(lines) },
		weirtest.Real(flaky), weirtest.AllowFailures())
	weirtest.Send(r, events, event{Says: "x"})
	wantError(t, r.Trouble(), `cannot open resource "flaky": busy`)
	openErr = nil
	r.End()
	weirtest.Output(r, lines).InOrder("x")
}

func TestSettingsThatACallCannotHaveAreRefused(t *testing.T) {
	for setting, want := range map[string]string{
		"concurrency=-1":      "steps.call.params: no setting of a call can be negative",
		"timeout=-1s":         "no setting of a call can be negative",
		"concurrency=65537":   "concurrency and batch can be at most 65536",
		"rate=-2":             "a rate of -2 calls a second cannot be kept to",
		"batch=10":            "batch and batch_wait are for weir.CallBatch and weir.LookupBatch",
		"batch=-1":            "no setting of a call can be negative",
		"batch_wait=1s":       "batch and batch_wait are for",
		"cache=1m":            "cache is for weir.Lookup and weir.LookupBatch",
		"on_failure=fallback": "on_failure is fallback, but the step has no weir.Fallback",
		"on_failure=retry":    `on_failure is "retry", and must be stop, wait, fallback or dead-letter`,
		"max_backoff=1ms":     "max_backoff is 1ms, which is less than the backoff of 100ms",
		"concurency=2":        `"concurrency"`,
	} {
		wantError(t, specError(callingByKey(), "", "steps.call.params."+setting), want)
	}
}

func TestMistakesInWiringACallAreReported(t *testing.T) {
	wantError(t, wiringError(func(p *weir.Pipeline) {
		in := keyedEvents(p, events)
		weir.Call("no-resource", in, nil, service.Answer).Discard()
		weir.Call[string, event, service, string]("no-function", in, remote, nil).Discard()
		weir.Call("other-type", in, remote, service.Answer, weir.Fallback(func(event, error) int { return 0 })).Discard()
		weir.Call("sorted", in.InEventOrder(), remote, service.Answer).Discard()
		weir.Call("no-option", in, remote, service.Answer, nil).Discard()
		weir.Call("twice", in, remote, service.Answer, weir.CallSettings{Rate: 1}, weir.CallSettings{Attempts: 1}).Discard()
	}),
		`step "no-resource" is given a nil function or resource`,
		`step "no-function" is given a nil function or resource`,
		`step "other-type" needs Fallback to be given a func(weir_test.event, error) string`,
		`a stream that is put InEventOrder must go to a function`,
		`step "no-option" is given a nil option`,
		`step "twice" is given CallSettings twice`)
}
