package main

import (
	"testing"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

func TestVisitReportsAUserOnlyOnceTheyAreIdle(t *testing.T) {
	h := weirtest.Step[string, View, Report](t, Build, "track")
	activity.Set(h.State("ann"), Activity{2, "/a", h.Now().Add(-30 * time.Minute)})
	activity.Set(h.State("bo"), Activity{1, "/b", h.Now().Add(-29 * time.Minute)})
	h.Visit("ann").InOrder(Report{"ann", 2, "/a", true})
	h.Visit("bo").Empty()
}

func TestIdleUserIsReportedOnceThroughACrashAndThenStartsAnew(t *testing.T) {
	r := weirtest.Start(t, Build, weirtest.SpecFile("spec.yaml"))
	weirtest.Send(r, Views, View{"ann", "/a"}, View{"bo", "/a"}, View{"ann", "/b"})
	r.Advance(29 * time.Minute)
	weirtest.Send(r, Views, View{"bo", "/c"})
	weirtest.Output(r, Reports).Empty()

	r.Advance(5 * time.Minute)
	r.Crash()
	r.Advance(6 * time.Minute)
	weirtest.Output(r, Reports).InOrder(Report{"ann", 2, "/b", true})

	weirtest.Send(r, Views, View{"ann", "/d"})
	r.End()
	weirtest.Output(r, Reports).AnyOrder(Report{"ann", 1, "/d", false}, Report{"bo", 2, "/c", false})
	if left := r.Stored(); len(left) > 0 {
		t.Errorf("state is left: %v", left)
	}
}

func TestViewWithNoUserIsADeadLetter(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.Input(Views, View{Page: "/a"}))
	weirtest.Output(r, Reports).Empty()
	r.DeadLetters().Reasons(deadletter.Rejected)
}
