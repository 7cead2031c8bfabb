package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	// Each customer keeps to one partition. Across partitions, running totals would depend on order.
	weirtest.Simulate(t, Build, weirtest.SpecFile("spec.yaml"),
		weirtest.InputTo(Orders, 0, Order{"ann", 100}, Order{"ann", 50_001}, Order{"ann", 50}),
		weirtest.InputTo(Orders, 1, Order{"bob", 70}, Order{"cy", 5}, Order{"bob", 30}))
}
