package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

func second(n int) time.Time { return time.Date(2024, 3, 1, 9, 0, n, 0, time.UTC) }

func TestTimerGivesAShownHitAndForgetsIt(t *testing.T) {
	h := weirtest.Step[string, Hit, ShownHit](t, Build, "join")
	open.Set(h.State("h1"), openHit{Payload: "p1", Shown: true})
	h.Fire("h1", weir.Timer{At: second(10)}).InOrder(ShownHit{"h1", "p1", false})
	equal(t, len(h.Stored()), 0)
}

func TestHitIsGivenOnceBothInputsAreTenSecondsPastIt(t *testing.T) {
	r := weirtest.Start(t, Build, weirtest.SpecFile("spec.yaml"))
	weirtest.Send(r, Actions, Action{"h1", "click", second(9)}, Action{"h1", "show", second(0)}, Action{"never", "show", second(1)})
	weirtest.Send(r, Hits, Hit{"h1", second(0), "p1"})
	weirtest.Watermark(r, Hits, second(10))
	r.Crash()
	weirtest.Output(r, Joined).Empty()
	weirtest.Watermark(r, Actions, second(10))
	weirtest.Output(r, Joined).InOrder(ShownHit{"h1", "p1", true})
	equal(t, len(r.Stored()), 0)
}

func TestBadRecordsAreDeadLetters(t *testing.T) {
	r := weirtest.Run(t, Build,
		weirtest.Input(Hits, Hit{"h1", second(1), "again"}, Hit{"h1", second(0), "p1"}, Hit{Time: second(0)}, Hit{HitID: "timeless"}),
		weirtest.Input(Actions, Action{"h1", "show", second(2)}, Action{"h1", "hover", second(2)}, Action{"", "click", second(2)}))
	weirtest.Output(r, Joined).InOrder(ShownHit{"h1", "p1", false})
	r.DeadLetters().Reasons(deadletter.BadTime, deadletter.Rejected, deadletter.Rejected, deadletter.Rejected, deadletter.Rejected)
}

func shuffled[T any](random *rand.Rand, values []T) (records []weirtest.Record[T]) {
	for _, i := range random.Perm(len(values)) {
		records = append(records, weirtest.Record[T]{Value: values[i], Partition: random.IntN(3)})
	}
	return records
}

func TestRandomInputFollowsTheRuleThroughACrashAndLeavesNoState(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var hits []Hit
	var actions []Action
	var want []ShownHit
	for i := range 300 {
		id, at, counted := fmt.Sprint("h", i), random.IntN(60), map[string]bool{}
		for range random.IntN(5) {
			kind, after := []string{"show", "click"}[random.IntN(2)], random.IntN(15)-2
			actions, counted[kind] = append(actions, Action{id, kind, second(at + after)}), counted[kind] || 0 <= after && after < 10
		}
		if i%10 == 0 { // its hit never comes
			continue
		}
		if hits = append(hits, Hit{id, second(at), "p" + id}); counted["show"] {
			want = append(want, ShownHit{id, "p" + id, counted["click"]})
		}
	}
	r := weirtest.Start(t, Build, weirtest.Set("runtime.epoch_records", 20),
		weirtest.InputRecords(Hits, shuffled(random, hits)...), weirtest.InputRecords(Actions, shuffled(random, actions)...))
	r.CrashAtCommit(5)
	r.End()
	weirtest.Output(r, Joined).AnyOrder(want...)
	equal(t, r.Crashes(), 1)
	equal(t, len(r.Stored()), 0)
}
