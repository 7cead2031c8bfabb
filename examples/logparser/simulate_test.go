package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	weirtest.Simulate(t, Build, weirtest.SpecFile("spec.yaml"),
		weirtest.InputTo(Logs, 0, logRow("info", "a"), logRow("error", "b"), logRow("info", "c")),
		weirtest.InputTo(Logs, 1, logRow("info", "d"), unparsable[0], logRow("info", "e")))
}
