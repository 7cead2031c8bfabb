// Shop prices orders from one table in Postgres, writes the sales to another, and keeps each customer's
// totals in a third.
package main

import (
	"errors"
	"regexp"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect/postgres"
)

// An Order is for some of one product.
type Order struct {
	Customer string `json:"customer"`
	SKU      string `json:"sku"`
	Quantity int16  `json:"quantity"`
}

// A Product is a row of the table products.
type Product struct{ PriceCents int32 }

// A Sale is a row of the table sales. It has no amount if the product is unknown.
type Sale struct {
	Order
	Cents *int64 `json:"cents"`
}

// Totals are a row of the table customers.
type Totals struct {
	Orders     int64
	SpentCents int64
}

var (
	Orders   = weir.NewSource("orders", codec.JSON[Order]())
	Sales    = weir.NewSink("sales", codec.JSON[Sale]())
	Products = postgres.NewLookup[string, Product]("products")

	totals = weir.NewValue[Totals]("totals").External()
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	bySKU := weir.KeyBy(weir.Read(p, Orders).Check(isValid), func(o Order) string { return o.SKU })
	priced := weir.LookupBatch("price", bySKU, Products, postgres.Lookup[string, Product].Get, price, weir.CallSettings{Cache: time.Minute})
	byCustomer := weir.KeyBy(priced, func(s Sale) string { return s.Customer })
	weir.ProcessFunc("total", byCustomer, total, weir.Uses(totals)).To(Sales)
}

// State that its table cannot hold stops the run, so a key that is too long or has a NUL must not get that far.
var name = regexp.MustCompile(`^\PC{1,100}$`)

func isValid(o Order) error {
	if !name.MatchString(o.Customer) || !name.MatchString(o.SKU) || o.Quantity < 1 {
		return errors.New("an order needs a customer and a sku of 1 to 100 printable characters, and a quantity above 0")
	}
	return nil
}

func price(o Order, p *Product) Sale {
	if p == nil {
		return Sale{Order: o}
	}
	return Sale{o, new(int64(o.Quantity) * int64(p.PriceCents))}
}

func total(c *weir.Context[string, Sale], s Sale) error {
	if s.Cents == nil {
		c.Reject("there is no such product")
		return nil
	}
	t := totals.Mut(c)
	t.Orders++
	t.SpentCents += *s.Cents
	c.Emit(s)
	return nil
}

func main() { app.Main("shop", Build) }
