package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	const when = "2024-03-01T09:00:00Z"
	weirtest.Simulate(t, Build,
		weirtest.InputTo(Profiles, 0, Profile{7, "Ada", "Maps"}, Profile{12, "Zoë", "Larch"}, Profile{7, "Ada", "Quill"}),
		weirtest.InputTo(Views, 0, View{7, "/jobs", when}, View{0, "/login", when}, View{99, "/feed", when}),
		weirtest.InputTo(Views, 1, View{12, "/feed", when}, View{7, "/home", when}))
}
