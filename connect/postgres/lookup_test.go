package postgres_test

import (
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect/postgres"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/spec"
)

func TestLookupIsCheckedBeforeItsFirstCall(t *testing.T) {
	type product struct{ Name string }
	db := postgrestest.New(t, "CREATE TABLE good (sku text PRIMARY KEY, name text); CREATE TABLE bad (sku text PRIMARY KEY); INSERT INTO good VALUES ('T1', 'tea')")
	build := func(p *weir.Pipeline) {
		bySKU := weir.KeyBy(weir.Read(p, weir.NewSource("skus", codec.Text())), strings.ToUpper)
		weir.LookupBatch("name", bySKU, postgres.NewLookup[string, product]("products"), postgres.Lookup[string, product].Get,
			func(_ string, p *product) string { return p.Name }).To(weir.NewSink("names", codec.Text()))
	}
	var out strings.Builder
	on := func(table string) app.Config {
		return app.Config{Stdin: strings.NewReader("t1\n"), Stdout: &out, Spec: &spec.Spec{
			Sources:   map[string]spec.Source{"skus": {From: "-"}},
			Resources: map[string]spec.Values{"products": {"url": db.URL(table)}},
		}}
	}
	_, atStart := app.Start(t.Context(), "names", build, on("bad"))
	for _, err := range []error{atStart, app.Validate("names", build, on("bad"))} {
		if err == nil || !strings.Contains(err.Error(), `resource "products"`) || !strings.Contains(err.Error(), `no column "name"`) {
			t.Errorf("got the error %v", err)
		}
	}
	job, err := app.Start(t.Context(), "names", build, on("good"))
	if err == nil {
		err = job.Wait()
	}
	if err != nil || out.String() != "tea\n" {
		t.Errorf("got %q and the error %v", &out, err)
	}
}
