package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	weirtest.Simulate(t, Build, weirtest.InputTo(Lines, 0, "to be or", "not to be"), weirtest.InputTo(Lines, 1, "be quick", "or not"))
}
