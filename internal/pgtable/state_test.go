package pgtable_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

type shuffled struct {
	Count int64
	Name  *string
}

var (
	messages     = weir.NewSource("messages", codec.Text())
	readBack     = weir.NewSink("read-back", codec.JSON[int64]())
	shuffleState = weir.NewValue[shuffled]("shuffle-state").External()
)

// roundTrip sets one column of its key's row, and emits what a second read gives.
func roundTrip(p *weir.Pipeline) {
	weir.ProcessFunc("set", weir.KeyBy(weir.Read(p, messages), strings.TrimSpace), func(c *weir.Context[string, int64], _ string) error {
		row, _ := shuffleState.Get(c)
		row.Count = 99
		shuffleState.Set(c, row)
		again, _ := shuffleState.Get(c)
		c.Emit(again.Count)
		return nil
	}, weir.Uses(shuffleState)).To(readBack)
}

// This is test_external_state_roundtrip of YTsaurus Flow's guide to testing.
func TestExternalStateRoundTrip(t *testing.T) {
	t.Run("harness", func(t *testing.T) {
		h := weirtest.Step[string, string, int64](t, roundTrip, "set")
		shuffleState.Set(h.State("seeded"), shuffled{1, new("kept")})
		h.Process("test-key", "m1").InOrder(99)
		h.Process("seeded", "m2").InOrder(99)
		fresh, _ := shuffleState.Get(h.State("test-key"))
		seeded, _ := shuffleState.Get(h.State("seeded"))
		if fresh != (shuffled{Count: 99}) || seeded.Count != 99 || *seeded.Name != "kept" {
			t.Errorf("the rows are %+v and %+v", fresh, seeded)
		}
	})
	t.Run("table", func(t *testing.T) {
		db := postgrestest.New(t, "CREATE TABLE state (id text PRIMARY KEY, count bigint, name text); INSERT INTO state VALUES ('seeded', 1, 'kept')")
		var stdout strings.Builder
		job, err := app.Start(t.Context(), "round-trip", roundTrip, app.Config{Stdin: strings.NewReader("test-key\nseeded\n"), Stdout: &stdout, Spec: &spec.Spec{
			Sources: map[string]spec.Source{"messages": {From: "-"}},
			Steps:   map[string]spec.Step{"set": {State: map[string]spec.State{"shuffle-state": {Table: db.URL("state")}}}},
		}})
		must(t, err)
		if must(t, job.Wait()); stdout.String() != "99\n99\n" {
			t.Errorf("the output is %q", &stdout)
		}
		wantRows(t, db, "TABLE state ORDER BY id", "seeded|99|kept", "test-key|99|")
	})
}

func TestRecordWhoseRowIsRefusedCanBeSkipped(t *testing.T) {
	totals := weir.NewValue[total]("totals").External()
	build := func(p *weir.Pipeline) {
		words := weir.ProcessFunc("split", weir.Read(p, messages), func(c *weir.Context[weir.NoKey, string], line string) error {
			for word := range strings.FieldsSeq(line) {
				c.Emit(word)
			}
			return nil
		})
		weir.ProcessFunc("count", weir.KeyBy(words, strings.TrimSpace), func(c *weir.Context[string, weir.None], _ string) error {
			totals.Mut(c).N++
			return nil
		}, weir.Uses(totals))
	}
	for name, lines := range map[string]string{"alone": "a\nb\x00\nc\na\n", "among others of its line": "a\nc b\x00 a\n"} {
		t.Run(name, func(t *testing.T) {
			db, dir := postgrestest.New(t, keyedCounts), t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, "lines"), []byte(lines), 0o600))
			run := func(skip ...string) error {
				job, err := app.Start(t.Context(), "count", build, app.Config{State: filepath.Join(dir, "state"), Skip: skip, Spec: &spec.Spec{
					Sources: map[string]spec.Source{"messages": {From: filepath.Join(dir, "lines")}},
					Steps:   map[string]spec.Step{"count": {State: map[string]spec.State{"totals": {Table: db.URL("counts")}}}},
					Runtime: spec.Runtime{Tasks: 1},
				}})
				must(t, err)
				return job.Wait()
			}
			err := run()
			id := regexp.MustCompile(`(?s)NUL.*--skip (\S+)`).FindStringSubmatch(fmt.Sprint(err))
			if id == nil {
				t.Fatalf("got the error %v, want one with a record to skip", err)
			}
			must(t, run(id[1]))
			wantRows(t, db, allCounts, "a|2", "c|1")
		})
	}
}
