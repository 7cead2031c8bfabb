package main

import (
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/spec"
)

func newShop(t *testing.T) *postgrestest.Schema {
	t.Helper()
	schema, err := os.ReadFile("schema.sql")
	if err != nil {
		t.Fatal(err)
	}
	return postgrestest.New(t, string(schema))
}

func wantRows(t *testing.T, db *postgrestest.Schema, query string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, db.Rows(query)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", query, diff)
	}
}

func TestProgramFillsTheTablesFromTheSampleOnce(t *testing.T) {
	db, state := newShop(t), t.TempDir()
	t.Setenv("SHOP_URL", os.Getenv(postgrestest.Variable))
	t.Setenv("PGOPTIONS", "-c search_path="+db.Name)
	t.Chdir("../..")
	settings, err := spec.Load("examples/shop/spec.yaml")
	for run := 0; run < 2 && err == nil; run++ {
		var job *app.Job
		if job, err = app.Start(t.Context(), "shop", Build, app.Config{Spec: settings, State: state}); err == nil {
			err = job.Wait()
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	wantRows(t, db, "TABLE customers ORDER BY 1", "ann|12|11700", "bo|2|6100", "cy|1|450")
	wantRows(t, db, "SELECT customer, sku, quantity, cents FROM sales ORDER BY 1, 2",
		"ann|cup|1|800", "ann|tea|2|900", "bo|cup|4|3200", "bo|pot|1|2900", "cy|tea|1|450")
}
