package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

func TestCSVIsNeverMisreadSilently(t *testing.T) {
	const header = "date,delay,distance,origin,destination\n"
	for name, c := range map[string]struct {
		rows, want string
		source     spec.Source
	}{
		"GMT in the format": {"1 Mar 2024 00:30 GMT,.0,1,OSL,LIS\n", `"day":"2024-03-01"`,
			spec.Source{TimeFormat: "2 Jan 2006 15:04 GMT", TimeZone: "Europe/Paris"}},
		"an offset before UTC": {"2024-03-01 23:30:00 -0500 UTC,1,1,OSL,LIS\n", `"day":"2024-03-02"`, spec.Source{}},
		"a header in another order": {"date,distance,delay,destination,origin\n2024-03-01,1150,5,LIS,AMS\n",
			"flights.csv:2: csv: the row is a second header, with the columns in another order", spec.Source{}},
	} {
		c.source.From = filepath.Join(t.TempDir(), "flights.csv")
		err := os.WriteFile(c.source.From, []byte(header+c.rows), 0o600)
		if err != nil {
			t.Fatal(err)
		}
		var out bytes.Buffer
		job, err := app.Start(t.Context(), "flights", Build, app.Config{Spec: &spec.Spec{Sources: map[string]spec.Source{"flights": c.source}}, Stdout: &out})
		if err == nil {
			err = job.Wait()
		}
		if err != nil {
			out.WriteString(err.Error())
		}
		if !strings.Contains(out.String(), c.want) {
			t.Errorf("%s: got %s, want %s", name, &out, c.want)
		}
	}
}
