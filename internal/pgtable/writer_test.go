package pgtable_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/internal/task"
)

// started returns a sink of counts that has published one epoch, and the position before that.
func started(t *testing.T, url string) (s *pgtable.Sink, w connect.Writer, before []byte) {
	t.Helper()
	s = newSink[count](t, url)
	w = open(t, s, nil)
	before = w.Position()
	publish(t, w, epoch(t, s, count{"a", 1})...)
	return s, w, before
}

func TestReplayHasNoEffectHoweverItIsCut(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts)
	s, w, _ := started(t, db.URL("counts"))
	before, payloads := w.Position(), slices.Concat(epoch(t, s, count{"b", 1}), epoch(t, s, count{"b", 2}))
	publish(t, w, payloads...)
	for _, again := range [][][]byte{payloads, {bytes.Join(payloads, nil)}, epoch(t, s, count{"b", 1}, count{"b", 2})} {
		replay := open(t, s, before)
		publish(t, replay, again...)
		if publish(t, replay); !bytes.Equal(replay.Position(), w.Position()) {
			t.Errorf("the replay is at %q, and the first writer at %q", replay.Position(), w.Position())
		}
	}
	wantRows(t, db, allCounts, "a|1", "b|1", "b|2")
}

func TestWritersThatRaceWriteOnce(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts)
	var racers sync.WaitGroup
	for i := range 8 { // they also race to create the positions
		s := newSink[count](t, db.URL("counts"))
		must(t, s.Check(t.Context()))
		payloads := epoch(t, s, count{"a", int64(i % 2)})
		racers.Go(func() {
			share := connect.Owner{Share: i % 2}
			w, err := s.OpenFor(t.Context(), share, []byte("postgres\x01\x00\x00\x00\x00\x00\x00\x00\x00"))
			for n := 0; n < 20 && err == nil; n++ {
				err = w.Publish(t.Context(), payloads)
			}
			if err != nil && !errors.Is(err, connect.ErrOvertaken) { // the one in front goes on
				t.Error(err)
			}
		})
	}
	racers.Wait()
	wantRows(t, db, "SELECT n, count(*) FROM counts GROUP BY n ORDER BY n", "0|20", "1|20")
}

func TestWriterPausedInItsStatementHoldsUpNobodyAndBringsNoRowBack(t *testing.T) {
	db := postgrestest.New(t, keyedCounts)
	gate := db.Gate("doomed")
	s, evicted, _ := started(t, gate.URL("counts"))
	before, payloads := evicted.Position(), epoch(t, s, count{"doomed", 1})
	woken := make(chan error, 1)
	go func() { woken <- evicted.Publish(t.Context(), payloads) }()
	<-gate.Held

	heir := open(t, newSink[count](t, db.URL("counts")), before)
	publish(t, heir, payloads...)
	wantRows(t, db, allCounts, "a|1", "doomed|1")
	publish(t, heir, epoch(t, s, count{"doomed", -1})...)
	gate.Release()
	wantError(t, <-woken, "a later run")
	wantRows(t, db, allCounts, "a|1")
}

func TestSilentConnectionIsGivenUpAndItsLateWriteCountsOnce(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts)
	gate := db.Gate("late")
	s, w, _ := started(t, gate.URL("counts"))
	payloads := epoch(t, s, count{"late", 1})
	s.SetTimeout(200 * time.Millisecond)
	for isHeld := false; !isHeld; {
		if err := w.Publish(t.Context(), payloads); !task.IsRetryable(err) {
			t.Fatalf("got the error %v, want a retryable one", err)
		}
		select {
		case <-gate.Held:
			isHeld = true
		case <-time.After(10 * time.Second): // the time ran out before it was sent
		}
	}
	gate.Release()
	<-gate.Answered
	s.SetTimeout(time.Minute)
	publish(t, w, payloads...)
	wantRows(t, db, allCounts, "a|1", "late|1")
}

func TestLargeEpochIsWrittenInPartsThatEachCountOnce(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts+"ALTER TABLE counts ADD CONSTRAINT small CHECK (n < 3)")
	s, w, _ := started(t, db.URL("counts"))
	pgtable.SetPartBytes(w, 1)
	payloads := epoch(t, s, count{"b", 2}, count{"b", 3}, count{"c", 1})
	wantError(t, w.Publish(t.Context(), payloads), `"small"`, "(b, 3)", "wait in the state")
	db.Exec("ALTER TABLE counts DROP CONSTRAINT small")
	publish(t, w, payloads...)
	wantRows(t, db, allCounts, "a|1", "b|2", "b|3", "c|1")
	wantRows(t, db, "SELECT sequence FROM weir_positions", "4")
}

func TestRefusedRowCanBeTurnedAsideByATrigger(t *testing.T) {
	db := postgrestest.New(t, keyedCounts+"ALTER TABLE counts ADD CHECK (n < 3)")
	s, w, _ := started(t, db.URL("counts"))
	payloads := epoch(t, s, count{"a", 2}, count{"b", 3})
	wantError(t, w.Publish(t.Context(), payloads), "trigger")
	wantRows(t, db, allCounts, "a|1")
	db.Exec(`CREATE FUNCTION drop_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
		CREATE TRIGGER aside BEFORE INSERT ON counts FOR EACH ROW WHEN (new.n >= 3) EXECUTE FUNCTION drop_it()`)
	publish(t, w, payloads...)
	wantRows(t, db, allCounts, "a|2")
}

func TestDatabaseThatHasLostAWriteStopsTheRun(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts)
	s, w, _ := started(t, db.URL("counts"))
	db.Exec("UPDATE weir_positions SET sequence = 0")
	wantError(t, w.Publish(t.Context(), epoch(t, s, count{"b", 1})), "has lost rows", "0 of the 1")
	_, err := s.OpenFor(t.Context(), owner, w.Position())
	wantError(t, err, "has lost rows")
	wantRows(t, db, allCounts, "a|1")
}

func TestOlderCopyOfTheStateIsRefused(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts)
	s, w, before := started(t, db.URL("counts"))
	wantError(t, open(t, s, before).Publish(t.Context(), epoch(t, s, count{"other", 1})), "a later run")
	publish(t, w, epoch(t, s, count{"b", 1})...)
	for _, payloads := range [][][]byte{nil, epoch(t, s, count{"a", 1})} {
		if err := open(t, s, before).Publish(t.Context(), payloads); !errors.Is(err, connect.ErrOvertaken) {
			t.Errorf("got the error %v", err)
		}
	}
}

func TestSinkThatIsBoundAnewSkipsNothing(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts)
	s, _, _ := started(t, db.URL("counts"))
	publish(t, open(t, s, nil), epoch(t, s, count{"a", 1})...)
	wantRows(t, db, allCounts, "a|1", "a|1")
}

func TestStateKeepsToItsTable(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts+"CREATE TABLE other (LIKE counts)")
	open(t, newSink[count](t, db.URL("other")), nil) // it may change its mind until it has written
	_, w, _ := started(t, db.URL("counts"))
	reopen := func(url string, position []byte) error {
		_, err := newSink[count](t, url).OpenFor(t.Context(), owner, position)
		return err
	}
	wantError(t, reopen(db.URL("other"), w.Position()), "another table, counts")
	wantError(t, reopen(postgrestest.New(t, unkeyedCounts).URL("counts"), w.Position()), "another database or schema")
	wantError(t, reopen(db.URL("counts"), []byte("a file's")), "something other than Postgres")

	db.Exec("ALTER TABLE counts RENAME TO renamed;" + unkeyedCounts)
	must(t, reopen(db.URL("renamed"), w.Position()))
	wantError(t, reopen(db.URL("counts"), w.Position()), "another table, renamed")
	db.Exec("UPDATE weir_positions SET target = 'counts'")
	must(t, reopen(db.URL(db.Name+".counts"), w.Position()))
}

func TestCommitIsSynchronousWhateverTheSessionSays(t *testing.T) {
	db := postgrestest.New(t, unkeyedCounts+"ALTER TABLE counts ADD seen text DEFAULT current_setting('synchronous_commit')")
	started(t, db.URL("counts", "synchronous_commit=off"))
	started(t, db.URL("counts", "synchronous_commit=remote_apply"))
	started(t, db.URL("counts", "synchronous_commit=local"))
	wantRows(t, db, "SELECT seen FROM counts ORDER BY seen", "on", "on", "remote_apply")
}

// These bytes are in users' state, so every later release must take them.
func TestPayloadOfTheFirstVersionIsPublishedAfterTheRowHasChanged(t *testing.T) {
	const header = "H\x01\x00\x02" + "\x00\x00\x00\x04word\x00\x00\x00\x04text" + "\x00\x00\x00\x01n\x00\x00\x00\x04int8"
	const payload = header + "R\x00\x00\x00\x01a\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x07" + "D\x00\x00\x00\x01b\xff\xff\xff\xff"
	type later struct{ Note, Word string }
	db := postgrestest.New(t, "CREATE TABLE counts (note text, n integer, word text PRIMARY KEY); INSERT INTO counts VALUES ('', 1, 'b')")
	w := open(t, newSink[later](t, db.URL("counts")), nil)
	for _, bad := range []string{"H\x02" + payload[2:], payload[:len(payload)-1], payload[len(header):], `{"word":"a"}`} {
		wantError(t, w.Publish(t.Context(), [][]byte{[]byte(bad)}), "a later release")
	}
	publish(t, w, []byte(payload))
	wantRows(t, db, allCounts, "a|7")
}

func TestSharesThatUpsertTheSameRowsDoNotDeadlock(t *testing.T) {
	db := postgrestest.New(t, keyedCounts)
	s, _, _ := started(t, db.URL("counts"))
	var counts []count
	for i := range 2000 {
		counts = append(counts, count{fmt.Sprint(i), 1})
	}
	var shares sync.WaitGroup
	for share := range 2 {
		slices.Reverse(counts)
		payloads := epoch(t, s, counts...)
		shares.Go(func() {
			w, err := s.OpenFor(t.Context(), connect.Owner{Share: share}, nil)
			for n := 0; n < 10 && err == nil; n++ {
				err = w.Publish(t.Context(), payloads)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	shares.Wait()
}
