package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/local"
)

// A table is one in memory, whose payloads are lines of KEY=N, or KEY= for a delete.
type table struct {
	connect.Sink
	rows      map[string]int
	sequences map[connect.Owner]byte
	loads     int
	// beforePublish may fail a publish that has changes, once.
	beforePublish func() error
	// beforeLoad may fail a read, once.
	beforeLoad func(context.Context) error
}

func (r *rig) withTable() *table {
	r.table = &table{Sink: connect.Discard, rows: map[string]int{}, sequences: map[connect.Owner]byte{}}
	return r.table
}

func (*table) Change(payload []byte, key, row any) ([]byte, error) {
	if row == nil {
		return fmt.Appendf(payload, "%s=\n", *key.(*string)), nil
	}
	return fmt.Appendf(payload, "%s=%d\n", *key.(*string), *row.(*int)), nil
}

func (t *table) Load(ctx context.Context, keys any, into func(int) any) error {
	if fault := t.beforeLoad; fault != nil {
		t.beforeLoad = nil
		return fault(ctx)
	}
	t.loads++
	for i, key := range keys.([]string) {
		if n, found := t.rows[key]; found {
			*into(i).(*int) = n
		}
	}
	return nil
}

func (t *table) OpenFor(_ context.Context, owner connect.Owner, position []byte) (connect.Writer, error) {
	return &tableWriter{t, owner, append(position, 0)[0]}, nil
}

type tableWriter struct {
	*table
	owner    connect.Owner
	sequence byte
}

func (w *tableWriter) Position() []byte { return []byte{w.sequence} }
func (*tableWriter) Close() error       { return nil }

func (w *tableWriter) checkNotOvertaken() error {
	if w.sequences[w.owner] > w.sequence {
		return connect.ErrOvertaken
	}
	return nil
}

func (w *tableWriter) Publish(_ context.Context, payloads [][]byte) error {
	if len(payloads) == 0 {
		return w.checkNotOvertaken()
	}
	if fault := w.beforePublish; fault != nil {
		w.beforePublish = nil
		if err := fault(); err != nil {
			return err
		}
	}
	if w.sequence++; w.sequences[w.owner] >= w.sequence {
		return w.checkNotOvertaken()
	}
	w.sequences[w.owner] = w.sequence
	for _, payload := range payloads {
		for line := range strings.Lines(string(payload)) {
			key, number, _ := strings.Cut(line, "=")
			if n, err := strconv.Atoi(strings.TrimSpace(number)); err == nil {
				w.rows[key] = n
			} else {
				delete(w.rows, key)
			}
		}
	}
	return nil
}

func countingExternally(p *weir.Pipeline) {
	seen := seen.External()
	weir.ProcessFunc("count", byKey(p), func(c *wordContext, record string) error {
		if strings.HasSuffix(record, ":forget") {
			seen.Clear(c)
		} else {
			*seen.Mut(c)++
		}
		return nil
	}, weir.Uses(seen)).To(out)
}

func TestRowsAreReadABatchAtATimeAndOnlyOnce(t *testing.T) {
	r := newRig(t, 1, countingExternally)
	table := r.withTable()
	table.rows = map[string]int{"a": 10, "b": 20, "untouched": 30}
	r.start()
	r.send(0, "a", "b:forget", "c", "a")
	r.settle()
	r.send(0, "a", "c")
	r.settle()
	wantEqual(t, "the rows", table.rows, map[string]int{"a": 13, "c": 2, "untouched": 30})
	wantEqual(t, "the loads", table.loads, 1)
}

func TestAPipelineIsNotCompleteUntilItsLastRowsArePublished(t *testing.T) {
	r := newRig(t, 1, countingExternally)
	r.until = local.End
	table, want := r.withTable(), map[string]int{}
	for i := range 3000 { // more than one of the changelog's records holds
		key := fmt.Sprintf("%0100d", i)
		want[key] = 1
		r.send(0, key)
	}
	table.beforePublish = func() error { return errCrash }
	first := r.start()
	for len(r.workers) > 0 {
		first.compute()
		must(t, first.move(true))
	}
	wantEqual(t, "the rows before the restore", len(table.rows), 0)

	w := r.start()
	r.settle()
	wantEqual(t, "the rows are exact", maps.Equal(table.rows, want), true)
	r.pass(time.Minute)
	wantEqual(t, "the run is over", w.isOver(), true)
}

func TestARestoredShareDrainsItsOutboxBeforeItReads(t *testing.T) {
	r := newRig(t, 1, countingExternally)
	table := r.withTable()
	r.start()
	table.beforePublish = func() error { return errCrash }
	r.send(0, "a")
	r.settle()
	r.send(0, "a")
	r.start()
	r.settle()
	wantEqual(t, "the rows", table.rows, map[string]int{"a": 2})
}

func TestAnOutageOfATableIsWaitedOutAndShown(t *testing.T) {
	r := newRig(t, 1, countingExternally)
	table, w := r.withTable(), r.start()
	var shown error
	table.beforePublish = func() error {
		table.beforePublish = func() error {
			shown = w.Status().Trouble
			return nil
		}
		return weir.Retryable(errors.New("the table is away"))
	}
	r.send(0, "a")
	r.settle()
	wantEqual(t, "the trouble", fmt.Sprint(shown, w.Status().Trouble), `sink "count/seen": the table is away <nil>`)
	wantEqual(t, "the rows", table.rows, map[string]int{"a": 1})
}

func TestStateThatWasInATableDoesNotStartAfreshWithoutIt(t *testing.T) {
	r := newRig(t, 1, countingExternally)
	r.withTable()
	w := r.start()
	r.send(0, "a")
	r.settle()
	w.stop()
	r.table = nil
	if _, err := r.tryStart(newDisk()); !strings.Contains(fmt.Sprint(err), "it was a row in an external table and is now a value") {
		t.Errorf("got the error %v", err)
	}
}

func TestStateThatIsBehindItsTableIsRefused(t *testing.T) {
	for _, when := range []string{"at the start", "while it runs"} {
		t.Run(when, func(t *testing.T) {
			r := newRig(t, 1, countingExternally)
			table, w := r.withTable(), r.start()
			r.send(0, "a")
			r.settle()
			if when == "at the start" {
				w.stop()
				r.start()
			} else {
				r.send(0, "a")
			}
			for owner := range table.sequences {
				table.sequences[owner] += 5
			}
			wantEqual(t, "the error", fmt.Sprint(r.trySettle()), `sink "count/seen": `+connect.ErrOvertaken.Error())
		})
	}
}

func TestAWorkerThatItsHeirHasOvertakenGoesOn(t *testing.T) {
	r := newRig(t, 1, countingExternally)
	table, evicted := r.withTable(), r.start()
	table.beforePublish = func() error {
		evicted.evict()
		r.start()
		r.send(0, "a")
		r.settle()
		evicted.resumeUnaware()
		return nil
	}
	r.send(0, "a")
	r.settle()
	r.send(0, "a")
	r.settle()
	wantEqual(t, "the rows", table.rows, map[string]int{"a": 3})
}

func TestASilentTableIsAnOutageAndNoHang(t *testing.T) {
	r := newRig(t, 1, countingExternally, "runtime.hang_timeout=20ms")
	table := r.withTable()
	table.beforeLoad = func(ctx context.Context) error {
		if deadline, ok := ctx.Deadline(); !ok || time.Until(deadline) >= 20*time.Millisecond {
			t.Error("the read may last until it is taken for a hang")
			return nil
		}
		<-ctx.Done()
		return ctx.Err()
	}
	w := r.start()
	r.send(0, "a")
	r.settle()
	wantEqual(t, "the rows", table.rows, map[string]int{"a": 1})
	wantEqual(t, "the log tells of it", strings.Contains(w.logged.String(), "no answer within 10ms"), true)
}
