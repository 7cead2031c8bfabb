package main

import (
	"testing"
	"time"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	second := func(n int) time.Time { return time.Date(2024, 3, 1, 9, 0, n, 0, time.UTC) }
	weirtest.Simulate(t, Build, weirtest.Set("sources.hits.max_delay", "2s"), weirtest.Set("sources.actions.max_delay", "2s"),
		weirtest.InputTo(Hits, 0, Hit{"h1", second(0), "p1"}, Hit{"h2", second(3), "p2"}),
		weirtest.InputTo(Hits, 1, Hit{"h1", second(2), "again"}, Hit{"h3", second(40), "p3"}),
		weirtest.InputTo(Actions, 0, Action{"h1", "show", second(1)}, Action{"h3", "show", second(41)}, Action{"h2", "click", second(5)}),
		weirtest.InputTo(Actions, 1, Action{"h2", "show", second(4)}, Action{"h1", "click", second(6)}))
}
