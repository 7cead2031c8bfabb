package main

import (
	"slices"
	"testing"

	"github.com/weirstream/weir/internal/clustertest/parity"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

func TestWorkersGiveTheEmbeddedResults(t *testing.T) { parity.Example(t, Build) }

func TestWorkersCountEachWordOnceThroughFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	var want []Count
	for n := range int64(500) {
		want = append(want, Count{"weir", n + 1}, Count{"river", n + 1})
	}
	c := e2e.Run(t, Build, weirtest.SpecFile("spec.yaml"), e2e.Workers(3), e2e.Faults(2),
		weirtest.Input(Lines, slices.Repeat([]string{"weir river"}, 500)...))
	e2e.Output(c, Counts).PerKey(func(c Count) any { return c.Word }, want...)
}
