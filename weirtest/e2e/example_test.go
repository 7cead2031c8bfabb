package e2e_test

import (
	"testing"

	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

var (
	// t stands for the test's own. The examples are only compiled, since they have none.
	t     *testing.T
	build = clustertest.Pipelines["counting"]
)

func ExampleRun() {
	input, want := clustertest.Load(1000, 20, 3)
	c := e2e.Run(t, build, weirtest.SpecFile("spec.yaml"), weirtest.InputRecords(events, input...), e2e.Workers(3), e2e.Faults(4))
	e2e.Output(c, counts).PerKey(func(c count) any { return c.User }, want...)
}

func ExampleStart() {
	c := e2e.Start(t, build, weirtest.SpecFile("spec.yaml"))
	e2e.Send(c, events, event{User: "ann"})
	e2e.Output(c, counts).InOrder(countOf("ann", 1))

	c.Workers()[0].Stop()
	e2e.Send(c, events, event{User: "ann"})
	e2e.Output(c, counts).InOrder(countOf("ann", 2))
}

func ExampleWhen() {
	input, want := clustertest.Load(1000, 20, 3)
	c := e2e.Run(t, build, weirtest.InputRecords(events, input...), e2e.Program("./previous"), e2e.When(0.5, func(c *e2e.Cluster) {
		for _, w := range c.Workers() {
			w.Stop()
			w.Start(e2e.Program("."))
		}
	}))
	e2e.Output(c, counts).AnyOrder(want...)
}

func ExampleCluster_CompleteVisitor() {
	c := e2e.Run(t, build, weirtest.Set("steps.visit.visitor.endless", true), weirtest.Input(events, event{User: "ann"}))
	e2e.WaitForOutput(c, counts, 1)
	c.CompleteVisitor("visit")
	c.Wait(e2e.Complete)
}
