// Command starter keeps a running total of each customer's orders.
package main

import (
	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

// An Order is a record of the input.
type Order struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

// A Total is what a customer has spent so far.
type Total struct {
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

// Limits are filled from steps.sum.params in the spec.
type Limits struct{ MaxCents int64 }

// The spec binds sources and sinks by these names.
var (
	Orders = weir.NewSource("orders", codec.JSON[Order]())
	Totals = weir.NewSink("totals", codec.JSON[Total]())

	spent  = weir.NewValue[int64]("spent")
	limits = weir.NewParams(Limits{MaxCents: 1_000_000})
)

// Build wires the pipeline. The program and the tests both run it.
func Build(p *weir.Pipeline) {
	byCustomer := weir.KeyBy(weir.Read(p, Orders), func(o Order) string { return o.Customer })
	weir.ProcessFunc("sum", byCustomer, sum, weir.Uses(spent, limits)).To(Totals)
}

func sum(c *weir.Context[string, Total], o Order) error {
	if o.Cents > limits.Get(c).MaxCents {
		c.Reject("the order is over the limit")
		return nil
	}
	cents := spent.Mut(c)
	*cents += o.Cents
	c.Emit(Total{Customer: o.Customer, Cents: *cents})
	return nil
}

func main() { app.Main("starter", Build) }
