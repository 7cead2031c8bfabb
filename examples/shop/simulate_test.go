package main

import (
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func TestSimulation(t *testing.T) {
	weirtest.Simulate(t, Build, products, weirtest.Seeds(50),
		weirtest.InputTo(Orders, 0, Order{"ann", "tea", 2}, Order{"bo", "jam", 1}, Order{"ann", "cup", 1}),
		weirtest.InputTo(Orders, 1, Order{"bo", "tea", 1}, Order{"ann", "tea", 3}))
}
