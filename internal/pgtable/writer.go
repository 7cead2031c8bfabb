package pgtable

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirstream/weir/connect"
)

// positionsTable is in the schema of each table that is written.
const positionsTable = "weir_positions"

// A regclass follows a table through a new name, and through a dump and restore.
const positionsColumns = `(
	pipeline text, incarnation bigint, sink text, task integer,
	target regclass NOT NULL, sequence bigint NOT NULL DEFAULT 0, digest bigint NOT NULL DEFAULT 0,
	PRIMARY KEY (pipeline, incarnation, sink, task))`

// positionPrefix ends in the version, and is followed by the sequence in eight bytes.
const positionPrefix = "postgres\x01"

// A writer publishes for one owner.
type writer struct {
	*database
	role   role
	layout *layout
	owner  connect.Owner
	// sequence counts the parts that have been published.
	sequence  int64
	partBytes int
}

// OpenFor checks the table, and that it is the one that the position is from.
func (t *target) OpenFor(ctx context.Context, owner connect.Owner, position []byte) (connect.Writer, error) {
	l, err := t.layout(ctx)
	if err != nil {
		return nil, t.at(err)
	}
	w := &writer{database: t.database, role: t.role, layout: l, owner: owner, partBytes: partBytes}
	if err := w.open(ctx, position); err != nil {
		return nil, t.at(err)
	}
	return w, nil
}

func (w *writer) open(ctx context.Context, position []byte) error {
	if position != nil {
		if len(position) != len(positionPrefix)+8 || string(position[:len(positionPrefix)]) != positionPrefix {
			return errors.New("the state has written to something other than Postgres, or is from a later release: bind it as it was, or start over with the reset command")
		}
		w.sequence = int64(bigEndian.Uint64(position[len(positionPrefix):]))
	}
	if w.sequence == 0 {
		if err := w.enrol(ctx); err != nil {
			return err
		}
	}
	at, err := w.look(ctx)
	if position == nil { // nothing is waiting to be published, so whatever the row has counted is in the past
		w.sequence = at.sequence
	}
	return err
}

// enrol gives the owner a row. One that has written nothing may change its table.
func (w *writer) enrol(ctx context.Context) error {
	if !w.layout.hasPositions { // even IF NOT EXISTS needs the right to create
		create := "CREATE TABLE IF NOT EXISTS " + w.layout.positions() + " " + positionsColumns
		const uniqueViolation, duplicateTable, duplicateType = "23505", "42P07", "42710"
		switch err := w.run(ctx, statement{sql: create}, nil); {
		case hasCode(err, uniqueViolation, duplicateTable, duplicateType): // another writer has just made it
		case hasCode(err, notAllowed):
			return fmt.Errorf("%w; have the schema's owner run this, and grant SELECT, INSERT and UPDATE on it:\n%s", err, create)
		case err != nil:
			return err
		}
	}
	if err := w.checkRerun(ctx); err != nil {
		return err
	}
	var s statement
	s.sql = fmt.Sprintf(`INSERT INTO %s AS p (pipeline, incarnation, sink, task, target) VALUES (%s, %s)
		ON CONFLICT (pipeline, incarnation, sink, task) DO UPDATE SET target = excluded.target WHERE p.sequence = 0`,
		w.layout.positions(), w.ownerIn(&s), s.text(w.layout.quoted()))
	return w.run(ctx, s, nil)
}

func (w *writer) ownerIn(s *statement) string {
	return fmt.Sprintf("%s::text, %s::bigint, %s::text, %s::integer",
		s.text(w.owner.Pipeline), s.text(int64(w.owner.Incarnation)), s.text(w.owner.Sink), s.text(w.owner.Share))
}

func (w *writer) isOwnRow(s *statement) string {
	return "(pipeline, incarnation, sink, task) = (" + w.ownerIn(s) + ")"
}

// A mark is what the owner's row says: how many parts have been written, and a hash of the last.
type mark struct{ sequence, digest int64 }

// look reads the owner's row, and fails unless that is for this table and has all that was published.
func (w *writer) look(ctx context.Context) (at mark, err error) {
	var s statement
	s.sql = fmt.Sprintf("SELECT sequence, digest, target::text, target = %s::regclass FROM %s WHERE %s",
		s.text(w.layout.quoted()), w.layout.positions(), w.isOwnRow(&s))
	var target string
	var isSame bool
	err = w.run(ctx, s, func(row [][]byte) {
		at = mark{int64(bigEndian.Uint64(row[0])), int64(bigEndian.Uint64(row[1]))}
		target, isSame = string(row[2]), row[3][0] != 0
	})
	const undefinedTable = "42P01"
	switch {
	case err != nil && !hasCode(err, undefinedTable):
		return at, err
	case target == "":
		return at, fmt.Errorf("%s knows nothing of this state, which has written to another database or schema, or to one that is lost: "+
			"give the URL that it had, or start over with the reset command", w.layout.positions())
	case !isSame:
		return at, fmt.Errorf("this state has written to another table, %s (a number if it has been dropped): give the URL that it had, "+
			"or start over with the reset command; if this table has taken that one's place, set target to it in %s", target, w.layout.positions())
	case at.sequence < w.sequence:
		return at, w.gap(at, w.sequence)
	}
	return at, nil
}

func (w *writer) gap(at mark, want int64) error {
	return fmt.Errorf("the database has lost rows that it had confirmed, as after a restore or a failover: it has %d of the %d writes of task %d. "+
		"Recover it to its latest commit, or empty the table and start over with the reset command", at.sequence, want, w.owner.Share)
}

var errOvertaken = fmt.Errorf("%w, as when the state is a copy or is restored from a backup: "+
	"use the latest state, or empty the table and start over with the reset command", connect.ErrOvertaken)

func (w *writer) Publish(ctx context.Context, payloads [][]byte) error {
	parts, err := partsOf(payloads, w.partBytes)
	last := w.sequence + int64(len(parts))
	if err == nil && len(parts) == 0 {
		_, err = w.lookUpTo(ctx, last)
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		err = w.publish(ctx, parts[i], w.sequence+int64(i)+1, last)
	}
	if err == nil {
		w.sequence = last
	}
	return w.at(err)
}

// lookUpTo is look for a writer that has stored no part beyond the last.
func (w *writer) lookUpTo(ctx context.Context, last int64) (mark, error) {
	at, err := w.look(ctx)
	if err == nil && at.sequence > last {
		err = errOvertaken
	}
	return at, err
}

// publish writes the nth part, unless it has been written.
func (w *writer) publish(ctx context.Context, p *part, n, last int64) error {
	var s statement
	changes, err := w.layout.changes(&s, p)
	if err != nil {
		return err
	}
	digest := int64(p.digest.Sum64())
	// If another writer is at work on the row, the update waits for it and then tests the row anew.
	s.sql = fmt.Sprintf("WITH claim AS (UPDATE %s SET sequence = %s, digest = %s WHERE %s AND sequence = %s AND target = %s::regclass RETURNING 1)%s SELECT FROM claim",
		w.layout.positions(), s.text(n), s.text(digest), w.isOwnRow(&s), s.text(n-1), s.text(w.layout.quoted()), changes)
	isClaimed := false
	if err := w.run(ctx, s, func([][]byte) { isClaimed = true }); err != nil || isClaimed {
		return withRemedy(err)
	}
	switch at, err := w.lookUpTo(ctx, last); {
	case err != nil:
		return err
	case at.sequence < n:
		return w.gap(at, n-1)
	case at.sequence == n && at.digest != digest:
		return errOvertaken
	}
	return nil
}

// withRemedy says what to do about rows that the server will refuse each time.
func withRemedy(err error) error {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || mayPass(err) {
		return err
	}
	if refusal.Detail != "" {
		err = fmt.Errorf("%w: %.500s", err, refusal.Detail)
	}
	return fmt.Errorf("%w\nThe epoch has committed, and its rows wait in the state. Make the table take them and run again: "+
		"mend the data, the grant or the constraint, or turn a row aside with a BEFORE INSERT trigger that returns NULL", err)
}

func (w *writer) Position() []byte {
	return bigEndian.AppendUint64([]byte(positionPrefix), uint64(w.sequence))
}

// Close leaves the connections to the sink or table, whose other writers share them.
func (*writer) Close() error { return nil }
