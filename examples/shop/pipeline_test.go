package main

import (
	"testing"

	"github.com/weirstream/weir/connect/postgres"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

var products = weirtest.Fake(Products).With(postgres.Map[string, Product]{"tea": {450}, "cup": {800}})

func TestOrderAddsToTheRowThatIsThereThroughACrash(t *testing.T) {
	r := weirtest.Start(t, Build, products)
	totals.Set(r.State("total", "ann"), Totals{10, 10000})
	weirtest.Send(r, Orders, Order{"ann", "tea", 2})
	r.Crash()
	weirtest.Send(r, Orders, Order{"ann", "cup", 1})
	weirtest.Output(r, Sales).InOrder(Sale{Order{"ann", "tea", 2}, new(int64(900))}, Sale{Order{"ann", "cup", 1}, new(int64(800))})
	if got, _ := totals.Get(r.State("total", "ann")); got != (Totals{12, 11700}) {
		t.Errorf("the totals are %+v", got)
	}
}

func TestOrdersThatCannotBeSoldAreDeadLetters(t *testing.T) {
	r := weirtest.Run(t, Build, products, weirtest.Input(Orders, Order{"ann", "jam", 1}, Order{"a\x00", "tea", 1}, Order{"bo", "tea", 0}))
	weirtest.Output(r, Sales).Empty()
	r.DeadLetters().Reasons(deadletter.Rejected, deadletter.Rejected, deadletter.Rejected)
}
