package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

var jobs = View{7, "/jobs", "2024-03-01T09:00:00Z"}

func TestViewNeedsAPageAndAMember(t *testing.T) {
	for view, want := range map[View]bool{{1, "/", ""}: true, {1, "", ""}: false, {0, "/", ""}: false, {-1, "/", ""}: false} {
		if view.isValid() != want {
			t.Errorf("%+v is valid: %v", view, !want)
		}
	}
}

func TestViewsGetTheLastProfileOrNone(t *testing.T) {
	stranger := View{MemberID: 8, Page: "/feed"}
	r := weirtest.Run(t, Build, weirtest.SpecFile("spec.yaml"),
		weirtest.Input(Views, jobs, View{MemberID: 7}, stranger),
		weirtest.Input(Profiles, Profile{7, "Ada", "Old"}, Profile{7, "Ada", "New"}))
	weirtest.Output(r, Decorated).AnyOrder(DecoratedView{jobs, "Ada", "New"}, DecoratedView{View: stranger})
}

func TestProfilesOutlastACrashAndCanChange(t *testing.T) {
	r := weirtest.Start(t, Build, weirtest.Input(Profiles, Profile{7, "Ada", "Old"}))
	r.Crash()
	weirtest.Send(r, Views, jobs)
	weirtest.Send(r, Profiles, Profile{7, "Ada", "New"})
	weirtest.Send(r, Views, jobs)
	weirtest.Output(r, Decorated).InOrder(DecoratedView{jobs, "Ada", "Old"}, DecoratedView{jobs, "Ada", "New"})
}
