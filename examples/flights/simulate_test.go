package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	weirtest.Simulate(t, Build, weirtest.Set("sources.flights.max_delay", "1h"),
		weirtest.InputTo(Flights, 0, fromAMS(march(1, 8), -9), fromAMS(march(2, 3), 20), fromAMS(march(1, 22), 99)),
		weirtest.InputTo(Flights, 1, fromAMS(march(1, 9), -3), Flight{Origin: "AMS"}, fromAMS(march(2, 9), 16)))
}
