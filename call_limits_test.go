package weir_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

// An auditor is a service that takes random times, fails at random, and checks the limits of its step.
type auditor struct {
	t        *testing.T
	r        *weirtest.Runner
	random   *rand.Rand
	settings weir.CallSettings
	isKeyed  bool

	starts []time.Time
	// inFlight is emptied by each restart, which cancels the calls.
	inFlight []auditedCall
}

type auditedCall struct {
	keys []string
	over time.Time
}

var audited = weir.NewResource("audited", func(context.Context, struct{}) (*auditor, error) { return nil, nil })

func (a *auditor) answerAll(ctx context.Context, batch []event) (answers []string, err error) {
	now, takes := a.r.Now(), time.Duration(a.random.IntN(4)*a.random.IntN(400))*time.Millisecond
	weirtest.Takes(ctx, takes)
	call := auditedCall{over: now.Add(min(takes, a.settings.Timeout))}
	a.inFlight = slices.DeleteFunc(a.inFlight, func(c auditedCall) bool { return !c.over.After(now) })
	for _, e := range batch {
		hasKey := func(c auditedCall) bool { return slices.Contains(c.keys, e.Key) }
		if a.isKeyed && (hasKey(call) || slices.ContainsFunc(a.inFlight, hasKey)) {
			a.t.Errorf("key %s has two calls at once", e.Key)
		}
		call.keys, answers = append(call.keys, e.Key), append(answers, e.Says)
	}
	if a.inFlight = append(a.inFlight, call); len(a.inFlight) > a.settings.Concurrency || len(batch) > a.settings.Batch {
		a.t.Errorf("%d calls are in flight, the last with %d records", len(a.inFlight), len(batch))
	}
	a.starts = append(a.starts, now)
	if n, rate := len(a.starts), int(a.settings.Rate); rate > 0 && n > rate && now.Sub(a.starts[n-1-rate]) < time.Second {
		a.t.Errorf("%d calls started within %v", rate+1, now.Sub(a.starts[n-1-rate]))
	}
	if a.random.IntN(6) == 0 {
		return nil, errRefused
	}
	return answers, nil
}

// A saboteur passes answers on, and makes the engine roll back when it is told to.
type saboteur struct {
	isArmed *bool
}

func (s saboteur) Process(c *weir.Context[weir.NoKey, string], answer string) error {
	if *s.isArmed {
		*s.isArmed = false
		return errors.New("sabotage")
	}
	c.Emit(answer)
	return nil
}

func TestCallsKeepTheirLimitsAndOrderThroughCrashesAndRollbacks(t *testing.T) {
	seeds := 60
	if testing.Short() {
		seeds = 15
	}
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { auditCalls(t, rand.New(rand.NewPCG(uint64(seed), 1))) })
	}
}

func auditCalls(t *testing.T, random *rand.Rand) {
	pick := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	a := &auditor{t: t, random: random, isKeyed: pick(0, 1) == 1, settings: weir.CallSettings{
		Concurrency: pick(1, 3, 40), Rate: float64(pick(0, 0, 3, 20, 70)), Batch: pick(1, 1, 5), BatchWait: time.Duration(pick(0, 300)) * time.Millisecond,
		Timeout: time.Second, MaxBackoff: time.Second, OnFailure: weir.KeepTrying,
	}}
	isArmed := false
	build := func(p *weir.Pipeline) {
		var answers weir.Stream[string]
		if a.isKeyed {
			answers = weir.CallBatch("call", keyedEvents(p, events), audited, (*auditor).answerAll, a.settings)
		} else {
			answers = weir.CallBatch("call", weir.Read(p, events), audited, (*auditor).answerAll, a.settings)
		}
		weir.Process("sabotage", answers, func() saboteur {
			a.inFlight = nil // new instances mean that the tasks before them are gone
			return saboteur{&isArmed}
		}).To(lines)
	}
	r := weirtest.Start(t, build, weirtest.Fake(audited).With(a), weirtest.AllowFailures(),
		weirtest.Set("runtime.epoch_records", pick(0, 3, 50)), weirtest.Set("runtime.state_budget", pick(0, 0, 2000)))
	a.r = r

	var want []string
	keys := pick(1, 4, 100)
	for range 14 {
		switch random.IntN(8) {
		case 0:
			r.Crash()
		case 1:
			r.CrashAtCommit(1 + random.IntN(4))
		case 2:
			r.Upgrade(build, weirtest.Set("runtime.tasks", 1+random.IntN(5)))
		case 3:
			isArmed = true
		case 4:
			r.Advance(time.Duration(random.IntN(3000)) * time.Millisecond)
		default:
			partition, burst := random.IntN(3), make([]event, pick(1, 5, 5, 5, 20, 20, 20, 300))
			for i := range burst {
				key := fmt.Sprint(random.IntN(keys))
				lane := fmt.Sprint(partition)
				if a.isKeyed {
					lane += "/" + key
				}
				burst[i] = event{Key: key, Says: fmt.Sprint(lane, " ", len(want))}
				want = append(want, burst[i].Says)
			}
			weirtest.SendTo(r, events, partition, burst...)
		}
	}
	r.Advance(time.Hour)
	r.End()
	weirtest.Output(r, lines).PerKey(func(answer string) any { return strings.Fields(answer)[0] }, want...)
	wantNothingStored(t, r)
}

func TestAStepUsesAllOfItsConcurrencyAndRate(t *testing.T) {
	for want, settings := range map[time.Duration]weir.CallSettings{
		10 * time.Second: {Concurrency: 100},
		21 * time.Second: {Concurrency: 100, Rate: 50},
	} {
		for _, build := range []func(*weir.Pipeline){callingByKey(settings), callingFreely(settings)} {
			r := weirtest.Start(t, build, answering(slowEcho))
			sent := make([]event, 1000)
			for i := range sent {
				sent[i] = event{fmt.Sprint(i), 1, "x"}
			}
			start := r.Now()
			weirtest.Send(r, events, sent...)
			r.End()
			wantEqual(t, "the time that 1,000 calls of a second take", r.Now().Sub(start), want)
		}
	}
}

func TestCallsGoOnBehindASlowOneButOnlySoFar(t *testing.T) {
	calls := 0
	r := weirtest.Start(t, callingFreely(weir.CallSettings{Concurrency: 10}), answering(func(ctx context.Context, e event) (string, error) {
		calls++
		return slowEcho(ctx, e)
	}))
	sent := slices.Repeat([]event{{Says: "x"}}, 1000)
	sent[0].Second = 20
	weirtest.Send(r, events, sent...)
	wantEqual(t, "the calls", calls, 64*10)
	r.Advance(20 * time.Second)
	wantEqual(t, "the results", len(weirtest.Output(r, lines).Values()), 1000)
}
