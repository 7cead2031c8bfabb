package pgtable

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
)

// text adds a parameter whose type the server works out, and returns its placeholder.
func (s *statement) text(value any) string { return s.add([]byte(fmt.Sprint(value)), 0) }

// array adds an array as a parameter, and returns what makes rows of it.
func (s *statement) array(array []byte, of wire) string {
	return "unnest(" + s.add(array, wireOIDs[of].array) + ")"
}

func (s *statement) add(param []byte, oid uint32) string {
	s.params, s.types = append(s.params, param), append(s.types, oid)
	return "$" + strconv.Itoa(len(s.params))
}

// changes returns the common table expressions that write a part, each after a comma. They do nothing
// unless one before them, named claim, has a row.
func (l *layout) changes(s *statement, p *part) (sql string, err error) {
	columns := make([]column, len(p.names))
	for i, name := range p.names {
		c := l.column(name)
		if c == nil {
			return "", fmt.Errorf("the state holds rows for column %q, which is gone: put it back until the pipeline has run once more", name)
		}
		columns[i] = *c
	}
	key, err := p.placesOf(l.key)
	if err != nil {
		return "", err
	}
	rows, deletes := p.records, []record(nil)
	if len(key) > 0 {
		rows, deletes = p.lastOfEach(key)
	} else if slices.ContainsFunc(rows, func(r record) bool { return r[0] == kindDelete }) {
		return "", errors.New("the state holds deletes, and the sink now appends: run once more as an upsert, and stop cleanly")
	}

	condition := "EXISTS (SELECT FROM claim)"
	if len(deletes) > 0 {
		arrays := arraysOf(deletes, p.wires)
		sql = fmt.Sprintf(", deleted AS (DELETE FROM %s WHERE (%s) IN (SELECT %s) AND %s RETURNING 1)", l.quoted(),
			joined(key, ", ", func(_, i int) string { return columns[i].quoted() }),
			joined(key, ", ", func(_, i int) string { return s.array(arrays[i], p.wires[i]) + columns[i].cast() }),
			condition)
		condition += " AND (SELECT count(*) FROM deleted) >= 0" // first, since a new row may take a unique value from one of them
	}
	if len(rows) > 0 {
		// In the select list the arrays are read in step. In FROM each would first be copied whole.
		arrays := arraysOf(rows, p.wires)
		sql += fmt.Sprintf(", written AS (INSERT INTO %s (%s) SELECT %s WHERE %s%s)", l.quoted(), namesOf(columns),
			joined(columns, ", ", func(i int, c column) string { return s.array(arrays[i], p.wires[i]) + c.cast() }),
			condition, l.onConflict(columns))
	}
	return sql, nil
}

func (l *layout) onConflict(columns []column) string {
	if len(l.key) == 0 {
		return ""
	}
	action := "NOTHING"
	if rest := slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return c.IsKey }); len(rest) > 0 {
		action = "UPDATE SET " + joined(rest, ", ", func(_ int, c column) string { return c.quoted() + " = excluded." + c.quoted() })
	}
	return fmt.Sprintf(" ON CONFLICT (%s) DO %s", namesOf(l.relation.key()), action)
}

// reading returns the statement that reads the rows of some keys, each after its key's number from 1.
// The limit makes the server use the primary key, where its costs could have it scan the table for each batch.
func (l *layout) reading(keys []record) (s statement) {
	wires := make([]wire, len(l.key))
	for i, f := range l.key {
		wires[i] = f.wire
	}
	arrays := arraysOf(keys, wires)
	s.sql = fmt.Sprintf("SELECT k.n%s FROM ROWS FROM (%s) WITH ORDINALITY AS k (%s, n), LATERAL (SELECT %s FROM %s AS r WHERE %s LIMIT 1) AS t",
		joined(l.rest, "", func(_ int, f field) string { return ", t." + f.column.quoted() + "::" + string(f.wire) }),
		joined(wires, ", ", func(i int, w wire) string { return s.array(arrays[i], w) }),
		joined(wires, ", ", func(i int, _ wire) string { return fmt.Sprint("k", i) }),
		joined(l.rest, ", ", func(_ int, f field) string { return "r." + f.column.quoted() }),
		l.quoted(),
		joined(l.key, " AND ", func(i int, f field) string {
			return fmt.Sprintf("r.%s = k.k%d%s", f.column.quoted(), i, f.column.cast())
		}))
	return s
}

// rehearsal returns a statement that changes nothing, and fails where the user may not write the rows.
func (l *layout) rehearsal(deletes bool) (s statement, err error) {
	p, err := newPart(l.header)
	if err != nil {
		return s, err
	}
	p.records = []record{appendNulls([]byte{kindRow}, len(p.names))}
	changes, err := l.changes(&s, p)
	if deletes {
		changes += ", deleted AS (DELETE FROM " + l.quoted() + " WHERE false)"
	}
	s.sql = "EXPLAIN WITH claim AS (SELECT)" + changes + " SELECT"
	return s, err
}
