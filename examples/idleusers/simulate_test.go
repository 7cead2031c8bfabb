package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	// Each user keeps to one partition. Across partitions, the last page would depend on order.
	weirtest.Simulate(t, Build, weirtest.SpecFile("spec.yaml"), weirtest.Seeds(50),
		weirtest.InputTo(Views, 0, View{"ann", "/home"}, View{"bo", "/home"}, View{"ann", "/jobs"}),
		weirtest.InputTo(Views, 1, View{"cy", "/search"}, View{"", "/login"}, View{"cy", "/inbox"}))
}
