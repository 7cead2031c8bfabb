//go:build unix

package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/jackc/pgx/v5"

	"github.com/weirstream/weir/internal/postgrestest"
)

// The row that is there at first must be counted on from. The history has no key, so a repeat would show.
const (
	tables = `
		CREATE TABLE totals (key text PRIMARY KEY, n bigint NOT NULL);
		CREATE TABLE latest (LIKE totals INCLUDING ALL);
		CREATE TABLE history (LIKE totals);
		INSERT INTO totals VALUES ('k0', 1000);`
	firstTotal = 1000
)

// bindings returns the spec's paths and their values.
func bindings(db *postgrestest.Schema, parameters ...string) map[string]string {
	return map[string]string{
		"steps.tally.state.totals.table": db.URL("totals", parameters...),
		"sinks.history.to":               db.URL("history", parameters...),
		"sinks.latest.to":                db.URL("latest", parameters...),
	}
}

// writesTotals returns the markers of the statement that writes the state of the key "doomed".
func writesTotals(db *postgrestest.Schema) []string {
	return []string{`INSERT INTO "` + db.Name + `"."totals"`, "doomed"}
}

// input has keys that are counted all along, and others that are counted for a while and then forgotten for good.
func input(n int) (lines []string) {
	const lasting, life = 200, 500
	random := rand.New(rand.NewPCG(1, 2))
	for i := range n {
		switch passing := fmt.Sprint("p", i/life); {
		case i%life == life-1:
			lines = append(lines, forget+passing)
		case i%10 == 0:
			lines = append(lines, passing)
		default:
			lines = append(lines, fmt.Sprint("k", random.IntN(lasting)))
		}
	}
	return lines
}

func wantExact(t *testing.T, db *postgrestest.Schema, lines []string) {
	t.Helper()
	counts, past := map[string]int{"k0": firstTotal}, []string(nil)
	for _, line := range lines {
		key, isForgotten := strings.CutPrefix(line, forget)
		if isForgotten {
			delete(counts, key)
		} else {
			counts[key]++
		}
		past = append(past, fmt.Sprint(key, "|", counts[key]))
	}
	var last []string
	for key, n := range counts {
		last = append(last, fmt.Sprint(key, "|", n))
	}
	for table, want := range map[string][]string{"totals": last, "latest": last, "history": past} {
		got := db.Rows("TABLE " + table)
		slices.Sort(got)
		if slices.Sort(want); !slices.Equal(want, got) {
			t.Errorf("%s has %d rows, and should have %d (-want +got):\n%.2000s", table, len(got), len(want), cmp.Diff(want, got))
		}
	}
}

// watch reads the tables until the test ends, which fails if a count goes back or a row returns.
func watch(t *testing.T, db *postgrestest.Schema) {
	var reader sync.WaitGroup
	var last map[string]int64
	gone, changes := map[string]bool{}, 0
	reader.Go(func() {
		for ; t.Context().Err() == nil; time.Sleep(10 * time.Millisecond) {
			now, err := snapshot(t.Context(), db)
			if err != nil || maps.Equal(now, last) { // the server may be down
				continue
			}
			for key, n := range now {
				if n < last[key] || gone[key] {
					t.Errorf("the reader saw %s go from %d to %d; it had been deleted: %v", key, last[key], n, gone[key])
					return
				}
			}
			for key := range last {
				gone[key] = now[key] == 0
			}
			last, changes = now, changes+1
		}
	})
	t.Cleanup(func() {
		if reader.Wait(); changes < 3 {
			t.Errorf("the reader saw only %d states of the tables", changes)
		}
	})
}

func snapshot(ctx context.Context, db *postgrestest.Schema) (map[string]int64, error) {
	counts := map[string]int64{}
	var row count
	rows, _ := db.Pool.Query(ctx, "SELECT 'totals.' || key, n FROM totals UNION ALL SELECT 'latest.' || key, n FROM latest") // the rows keep the error
	_, err := pgx.ForEachRow(rows, []any{&row.Key, &row.N}, func() error {
		counts[row.Key] = row.N
		return nil
	})
	return counts, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually has a limit only so that a broken test ends.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for limit := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func isClosed(c <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-c:
			return true
		default:
			return false
		}
	}
}
