package main

import (
	"context"
	"testing"

	"github.com/weirstream/weir/weirtest"
)

type unreliableAPI struct{ run *weirtest.Trial }

func (a unreliableAPI) Funding(ctx context.Context, c Company) (Funding, error) {
	return Funding{c.ID, int64(len(c.ID))}, a.run.MayFail(ctx)
}

func TestSimulation(t *testing.T) {
	weirtest.Simulate(t, Build, weirtest.SpecFile("spec.yaml"), weirtest.Set("resources.funding-api.url", "http://funding.invalid"),
		weirtest.InputTo(Companies, 0, Company{"c1"}, Company{""}, Company{"c22"}), weirtest.InputTo(Companies, 1, Company{"c333"}, Company{"c1"}),
		weirtest.EachRun(func(run *weirtest.Trial) { run.Use(weirtest.Fake(Service).With(unreliableAPI{run})) }))
}
