//go:build unix

package main

import (
	"slices"
	"testing"

	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

func bound(db *postgrestest.Schema, parameters ...string) (options []e2e.Option) {
	for path, url := range bindings(db, parameters...) {
		options = append(options, weirtest.Set(path, url))
	}
	return options
}

func TestWorkersAreExactThroughKillsPausesAndRestartsOfTheDatabase(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	t.Parallel()
	db, all := postgrestest.Private(t, tables), input(30_000)
	watch(t, db.Schema)
	options := append(bound(db.Schema, "synchronous_commit=off"), weirtest.Input(lines, all...), weirtest.Set("runtime.state_budget", "16KiB"),
		e2e.Workers(3), e2e.Faults(6, e2e.Kill, e2e.Pause, e2e.LoseDisk))
	for i, done := range []float64{0.1, 0.3, 0.5} {
		options = append(options, e2e.When(done, func(*e2e.Cluster) {
			if i%2 == 0 {
				db.Kill()
			} else {
				db.Stop()
			}
			db.Start()
		}))
	}
	e2e.Run(t, build, options...)
	wantExact(t, db.Schema, all)
}

func TestEvictedWorkerBringsNoRowBack(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	t.Parallel()
	db := postgrestest.New(t, tables)
	gate := db.Gate(writesTotals(db)...)
	c := e2e.Start(t, build, append(bound(gate.Schema, "timeout=10m"), e2e.Workers(1), weirtest.Set("kafka.session_timeout", "2s"))...)
	evicted := c.Workers()[0]
	e2e.Send(c, lines, "doomed")
	eventually(t, "the worker has committed and is writing", isClosed(gate.Held))
	evicted.Pause()

	c.AddWorker(bound(db)...)
	hasRow := func() bool { return slices.Contains(db.Rows("SELECT key FROM totals"), "doomed") }
	eventually(t, "the heir has written what the other had committed", hasRow)
	e2e.Send(c, lines, forget+"doomed")
	eventually(t, "the heir has deleted the row", func() bool { return !hasRow() })

	gate.Release()
	eventually(t, "the server has had the late write", isClosed(gate.Answered))
	evicted.Resume()
	e2e.Send(c, lines, "k0")
	c.End()
	wantExact(t, db, []string{"doomed", forget + "doomed", "k0"})
}
