package cluster_test

import (
	"testing"
	"time"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/local"
)

func TestAWindowWaitsForTheSlowestShare(t *testing.T) {
	r := newRig(t, 2, perMinute)
	r.start()
	r.start()
	r.send(0, "a:1", "a:70")
	r.settle()
	r.wantOutput()
	r.send(1, "a:2", "a:61")
	r.settle()
	r.wantOutput("a@0=2")
}

func TestAMarkerOutlivesTheWorkerThatReceivedIt(t *testing.T) {
	r := newRig(t, 2, perMinute)
	key := keyIn(1, 2)
	a, b := r.start(), r.start()
	r.send(0, key+":1", key+":70")
	r.settle()
	a.isPaused = true // so it cannot say again how far it has come
	b.crash()
	c := r.start()
	leases, err := a.member.Leases()
	must(t, err)
	for _, lease := range leases {
		if lease.IsRevoked {
			a.member.Release(lease)
		}
	}
	r.send(1, key+":61")
	r.settle()
	c.wantShares(1)
	r.wantOutput(key + "@0=1")
}

func TestAGracefulStopClosesNothing(t *testing.T) {
	r := newRig(t, 2, perMinute)
	a, b := r.start(), r.start()
	r.settle()
	r.sendToAll("a:1", "b:2")
	a.compute()
	a.stop()
	r.settle()
	b.stop()
	r.wantOutput()

	r.start()
	r.sendToAll("a:3", "a:60")
	r.settle()
	r.wantOutput("a@0=4", "b@0=2")
}

func TestTheEndIsFixedOnceAndWorkersStayUntilEveryShareIsComplete(t *testing.T) {
	r := newRig(t, 2, perMinute)
	r.until = local.End
	r.sendToAll("a:1", "b:2")
	a := r.start()
	r.sendToAll("a:3")
	b := r.start()
	b.fetchable[inbox(1)] = 0
	r.pass(time.Second)
	if !a.Local().IsComplete() || a.isOver() {
		t.Fatal("the first worker should have completed its share, and wait for the other")
	}

	b.crash()
	r.settle()
	r.wantOutput("a@0=2", "b@0=2")
	if !a.isOver() || !a.Status().Complete {
		t.Error("the run is not over")
	}
	if !r.start().Status().WasComplete {
		t.Error("a later worker does not find the pipeline complete")
	}
}

func TestAFollowedSourceEndsOnlyByNameAndWithNoWorkerRunning(t *testing.T) {
	r := newRig(t, 2, perMinute)
	a := r.start()
	r.sendToAll("a:1")
	r.settle()
	wantRefused := func(until local.Until, settings []string, said string) {
		t.Helper()
		r.until, r.settings = until, settings
		_, err := r.tryStart(newDisk())
		wantSaid(t, err, `source "in"`, "nothing was changed", said)
		r.pass(time.Second)
	}
	finite := []string{"sources.in.finite=true"}
	wantRefused(local.End, nil, "--until end would end that for good")
	wantRefused(local.End, finite, "stop all its workers first")
	wantRefused(local.Stopped, finite, "stop all its workers first")
	a.stop()
	wantRefused(local.End, nil, "set sources.in.finite=true")
	r.wantOutput()

	r.settings = finite
	r.start()
	r.settings = nil
	r.start()
	r.pass(time.Second)
	r.wantOutput("a@0=2")
}

func TestAWorkerThatFollowsASourceIsRefusedOnceItsEndIsFixed(t *testing.T) {
	r := newRig(t, 2, counting)
	a := r.start()
	r.settle()
	a.member.Evict()
	r.settings = []string{"sources.in.finite=true"}
	r.start()
	r.now = r.now.Add(time.Second)
	wantSaid(t, r.trySettle(), `source "in"`, "has fixed where it ends")
	r.settings = nil
	_, err := r.tryStart(newDisk())
	wantSaid(t, err, `source "in"`, "has fixed where it ends")
}

func TestAVisitorCompletesInEveryShareOfAWorkerThatLearnsOfItFromAnAdoptedOne(t *testing.T) {
	r := newRig(t, 2, takingCensus, "steps.census.visitor.endless=true")
	r.until = local.End
	r.send(0, keyIn(0, 2), keyIn(1, 2))
	a, b := r.start(), r.start()
	r.pass(time.Second)
	r.wantOutput()
	a.isPaused = true
	must(t, b.Local().CompleteVisitor("census"))
	r.settle()
	b.stop()

	a.isPaused = false
	r.settle()
	must(t, a.CompleteVisitor("census"))
	r.pass(time.Second)
	r.wantOutput(keyIn(0, 2), keyIn(1, 2))
}

// catchUp runs a worker until it is caught up. The group takes a while to give it its shares.
func (r *rig) catchUp() {
	r.t.Helper()
	r.until = local.CaughtUp
	w := r.start()
	w.staleLeases = []broker.Lease{}
	r.settle()
	w.staleLeases = nil
	if !w.isOver() {
		r.settle()
	}
	if !w.isOver() {
		r.t.Fatal("the worker never catches up")
	}
	w.stop()
}

func TestARunThatHasNoNewInputToCatchUpWithStillFiresTheTimersThatAreDue(t *testing.T) {
	r := newRig(t, 2, reminding(time.Hour))
	r.send(0, "a", "b")
	r.catchUp()
	r.wantOutput()
	r.now = r.now.Add(time.Hour)
	r.catchUp()
	r.wantOutput("a", "b")
}

func TestCatchingUpIsNotMisledByOffsetsThatWereReset(t *testing.T) {
	r := newRig(t, 1, counting)
	r.catchUp()
	r.send(0, "a", "a")
	r.resetOffset(0, 2)
	r.catchUp()
	r.wantOutput("a=1", "a=2")
}

func TestAWorkerThatGetsNoShareCatchesUpWithTheOthers(t *testing.T) {
	r := newRig(t, 1, counting)
	r.start()
	r.send(0, "a")
	r.settle()
	r.until = local.CaughtUp
	spare := r.start()
	r.pass(time.Minute)
	if spare.wantShares(); !spare.isOver() {
		t.Error("it waits for a share")
	}
}

func TestCatchingUpWaitsForRecordsInAShuffle(t *testing.T) {
	r := newRig(t, 2, counting)
	r.until = local.CaughtUp
	r.send(0, keyIn(1, 2))
	a, b := r.start(), r.start()
	b.fetchable[inbox(1)] = 0
	r.pass(time.Second)
	if a.isOver() || b.isOver() {
		t.Fatal("a worker is caught up with a record still on its way")
	}
	clear(b.fetchable)
	if r.wantExactCounts(); !a.isOver() || !b.isOver() {
		t.Error("a worker is not caught up")
	}
}
