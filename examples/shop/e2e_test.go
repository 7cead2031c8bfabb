package main

import (
	"slices"
	"testing"

	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

func TestWorkersWriteOnlyToTheTablesThatTheTestSets(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	db := newShop(t)
	t.Setenv("SHOP_URL", "postgres://production.invalid/shop")
	common := []e2e.Option{
		weirtest.SpecFile("spec.yaml"), weirtest.Set("resources.products.url", db.URL("products")),
		weirtest.Input(Orders, slices.Repeat([]Order{{"ann", "tea", 1}, {"bo", "cup", 1}}, 50)...),
	}
	e2e.Run(t, Build, append(common, weirtest.Set("sinks.sales.to", db.URL("sales")))...)
	e2e.Run(t, Build, append(common, weirtest.Set("steps.total.state.totals.table", db.URL("customers")))...)
	wantRows(t, db, "TABLE customers ORDER BY 1", "ann|60|32500", "bo|50|40000")
	wantRows(t, db, "SELECT count(*), sum(cents) FROM sales", "100|62500")
}
