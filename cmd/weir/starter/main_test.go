package main

import (
	"testing"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

func TestSumAddsToWhatWasSpent(t *testing.T) {
	h := weirtest.Step[string, Order, Total](t, Build, "sum")
	spent.Set(h.State("ann"), 100)
	h.Process("ann", Order{"ann", 50}).InOrder(Total{"ann", 150})
}

func TestTotalsOutlastACrash(t *testing.T) {
	r := weirtest.Start(t, Build)
	weirtest.Send(r, Orders, Order{"ann", 100}, Order{"bob", 70})
	weirtest.Output(r, Totals).AnyOrder(Total{"ann", 100}, Total{"bob", 70})

	r.Crash()
	weirtest.Send(r, Orders, Order{"ann", 50})
	weirtest.Output(r, Totals).InOrder(Total{"ann", 150})
}

func TestOrderOverTheLimitInTheSpecIsADeadLetter(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.SpecFile("spec.yaml"), weirtest.Input(Orders, Order{"ann", 50_001}))
	weirtest.Output(r, Totals).Empty()
	r.DeadLetters().Reasons(deadletter.Rejected)
}
