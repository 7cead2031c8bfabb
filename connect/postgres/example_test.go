package postgres_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect/postgres"
	"github.com/weirstream/weir/spec"
)

// External state needs no code from this package: the spec binds it.
func Example() {
	// CREATE TABLE totals (word text PRIMARY KEY, times bigint NOT NULL)
	type Total struct{ Times int64 }
	words := weir.NewSource("words", codec.Text())
	totals := weir.NewValue[Total]("totals").External()
	build := func(p *weir.Pipeline) {
		weir.ProcessFunc("count", weir.KeyBy(weir.Read(p, words), strings.ToLower), func(c *weir.Context[string, string], _ string) error {
			totals.Mut(c).Times++
			return nil
		}, weir.Uses(totals)).Discard()
	}

	job, err := app.Start(context.Background(), "words", build, app.Config{State: "state", Spec: &spec.Spec{
		Sources: map[string]spec.Source{"words": {From: "words.txt"}},
		Steps:   map[string]spec.Step{"count": {State: map[string]spec.State{"totals": {Table: "postgres://weir@localhost/shop?table=totals"}}}},
	}})
	if err == nil {
		err = job.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleNewLookup() {
	// CREATE TABLE products (sku text PRIMARY KEY, name text NOT NULL)
	type Product struct{ Name string }
	skus, labels := weir.NewSource("skus", codec.Text()), weir.NewSink("labels", codec.Text())
	products := postgres.NewLookup[string, Product]("products") // the spec gives resources.products.url
	build := func(p *weir.Pipeline) {
		bySKU := weir.KeyBy(weir.Read(p, skus), strings.ToUpper)
		weir.LookupBatch("label", bySKU, products, postgres.Lookup[string, Product].Get, func(sku string, product *Product) string {
			if product == nil {
				return sku + " is unknown"
			}
			return sku + " is " + product.Name
		}, weir.CallSettings{Cache: time.Minute}).To(labels)
	}

	job, err := app.Start(context.Background(), "labels", build, app.Config{
		Spec:      &spec.Spec{Sources: map[string]spec.Source{"skus": {From: "-"}}},
		Resources: []weir.Provision{products.Provide(postgres.Map[string, Product]{"T1": {"tea"}})}, // in place of the table
		Stdin:     strings.NewReader("t1\n"), Stdout: os.Stdout,
	})
	if err == nil {
		err = job.Wait()
	}
	fmt.Println(err)
	// Output:
	// t1 is tea
	// <nil>
}
