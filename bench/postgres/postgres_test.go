package postgres

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/spec"
)

var rowsFlag = flag.Int("rows", 1_000_000, "how many rows each run writes")

type (
	visits struct {
		N    int64
		Seen time.Time
	}
	row struct {
		Key  string
		N    int64
		Seen time.Time
	}
)

var (
	seen = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

	keys  = weir.NewSource("keys", codec.Text())
	out   = weir.NewSink("out", codec.JSON[row]())
	state = weir.NewValue[visits]("visits").External()
)

func toSink(p *weir.Pipeline) {
	weir.Map(weir.Read(p, keys), func(key string) row { return row{key, 1, seen} }).To(out)
}

func toState(p *weir.Pipeline) {
	weir.ProcessFunc("count", weir.KeyBy(weir.Read(p, keys), strings.TrimSpace), func(c *weir.Context[string, row], _ string) error {
		v := state.Mut(c)
		*v = visits{v.N + 1, seen}
		return nil
	}, weir.Uses(state)).Discard()
}

// A workload with a primary key finds half of its rows there already.
type workload struct {
	name, binding string
	hasKey        bool
	build         func(*weir.Pipeline)
	loop          loop
}

var workloads = []workload{
	{"append", "sinks.out.to", false, toSink, copyLoop},
	{"upsert", "sinks.out.to", true, toSink, upsertLoop},
	{"state", "steps.count.state.visits.table", true, toState, stateLoop},
}

// compare runs each side on a new table, and checks that they leave the same rows.
func (w workload) compare(t testing.TB, rows int) (byWeir, byLoop time.Duration) {
	db, dir := postgrestest.New(t, ""), t.TempDir()
	var input []byte
	for _, n := range rand.New(rand.NewPCG(1, 2)).Perm(rows) {
		input = fmt.Appendf(input, "user-%d\n", n)
	}
	path := filepath.Join(dir, "keys")
	settings := &spec.Spec{Sources: map[string]spec.Source{"keys": {From: path}}}
	check(t, os.WriteFile(path, input, 0o600))
	check(t, settings.Set(w.binding, db.URL("t")))

	byWeir, weirsRows := w.measure(t, db, rows, func(ctx context.Context) error {
		job, err := app.Start(ctx, "bench", w.build, app.Config{Spec: settings, State: filepath.Join(dir, "state")})
		if err != nil {
			return err
		}
		return job.Wait()
	})
	byLoop, loopsRows := w.measure(t, db, rows, func(ctx context.Context) error {
		return db.Pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return w.loop.run(ctx, conn.Conn(), path) })
	})
	if !slices.Equal(weirsRows, loopsRows) || !strings.HasPrefix(weirsRows[0], fmt.Sprint(rows, "|")) {
		t.Fatalf("%s: of %d rows, the count and checksum are %s for Weir and %s for the loop", w.name, rows, weirsRows, loopsRows)
	}
	return byWeir, byLoop
}

func (w workload) measure(t testing.TB, db *postgrestest.Schema, rows int, run func(context.Context) error) (took time.Duration, summary []string) {
	db.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (key text, n bigint NOT NULL, seen timestamptz NOT NULL) WITH (autovacuum_enabled = false)")
	if w.hasKey {
		db.Exec(fmt.Sprintf("INSERT INTO t SELECT 'user-' || n, 5, now() FROM generate_series(0, %d, 2) AS n; ALTER TABLE t ADD PRIMARY KEY (key); ANALYZE t", rows-1))
	}
	if _, isBenchmark := t.(*testing.B); isBenchmark {
		db.Exec("CHECKPOINT") // so that neither side pays for the other's pages
	}
	started := time.Now()
	check(t, run(t.Context()))
	return time.Since(started), db.Rows("SELECT count(*), sum(hashtext(t::text)) FROM t")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func BenchmarkRows(b *testing.B) {
	for _, w := range workloads {
		b.Run(w.name, func(b *testing.B) {
			var byWeir, byLoop time.Duration
			for b.Loop() {
				weirTook, loopTook := w.compare(b, *rowsFlag)
				byWeir, byLoop = byWeir+weirTook, byLoop+loopTook
			}
			rows := float64(b.N * *rowsFlag)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(rows/byWeir.Seconds(), "weir-rows/s")
			b.ReportMetric(rows/byLoop.Seconds(), "loop-rows/s")
			b.ReportMetric(byLoop.Seconds()/byWeir.Seconds(), "weir/loop")
		})
	}
}

func TestBothSidesLeaveTheSameRows(t *testing.T) {
	for _, w := range workloads {
		w.compare(t, 1000)
	}
}
