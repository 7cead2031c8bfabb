package pgtable

import (
	"context"
	"errors"
	"fmt"
)

var errRerun = errors.New("the table holds what this pipeline wrote under another state, so the same input would count twice: " +
	"run with that state, or empty the table, or if the input is new add rerun=add to the URL")

// checkRerun keeps a new state from appending to an earlier one's rows, or counting on from them.
// Once one of its writers has passed, the rows may be its own.
func (w *writer) checkRerun(ctx context.Context) error {
	if isUpsert := w.role == asSink && len(w.layout.key) > 0; isUpsert || w.addsOnRerun {
		return nil
	}
	// The table is read first: a writer of this state has its row in the positions before it has one there.
	hasRows := false
	err := w.run(ctx, statement{sql: "SELECT FROM " + w.layout.quoted() + " LIMIT 1"}, func([][]byte) { hasRows = true })
	if isUnreadable := hasCode(err, notAllowed); !isUnreadable && (err != nil || !hasRows) {
		return err
	}
	var s statement
	s.sql = fmt.Sprintf("SELECT FROM %s WHERE pipeline = %s AND target = %s::regclass HAVING bool_or(sequence > 0) AND NOT bool_or(incarnation = %s)",
		w.layout.positions(), s.text(w.owner.Pipeline), s.text(w.layout.quoted()), s.text(int64(w.owner.Incarnation)))
	isRerun := false
	if err := w.run(ctx, s, func([][]byte) { isRerun = true }); err != nil || !isRerun {
		return err
	}
	return errRerun
}
