package pgtable

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/weirstream/weir/connect"
)

// A role is what a table is used for.
type role int

const (
	asSink role = iota
	asState
	asLookup
)

// A layout is a table that has been matched with the Go types of its rows.
type layout struct {
	*relation
	// key has the fields of the primary key, in the table's order, and rest has the others.
	// A sink that appends has no key.
	key, rest []field
	// indexed lists, for each B-tree, the places in a record of the cells that it holds.
	indexed map[string][]int
	// header starts each payload.
	header []byte
}

// match reports all the ways in which a table does not fit. A sink has no key type.
func match(r *relation, as role, mode string, key, row reflect.Type) (*layout, error) {
	l := &layout{relation: r, indexed: map[string][]int{}}
	var err error
	if l.rest, err = fieldsOf(row, as == asState); err != nil {
		return nil, err
	}
	if as == asSink {
		err = l.takeKeyFromRow(mode)
	} else {
		err = l.takeKey(key)
	}
	errs := []error{err}
	for _, fields := range [][]field{l.key, l.rest} {
		for i := range fields {
			errs = append(errs, fields[i].match(r, as == asState))
			if first := fields[indexOf(fields, fields[i].name)]; !slices.Equal(first.index, fields[i].index) {
				errs = append(errs, fmt.Errorf("%s and %s both have the column %q: name another in a db tag", first.label, fields[i].label, first.name))
			}
		}
	}
	if err := errors.Join(errs...); err != nil || as == asLookup {
		return l, err
	}
	for i, f := range l.fields() {
		for _, index := range f.column.Indexes {
			l.indexed[index] = append(l.indexed[index], i)
		}
	}
	l.header = appendHeader(nil, l.fields())
	return l, l.checkWritable()
}

func (l *layout) fields() []field { return slices.Concat(l.key, l.rest) }

func (l *layout) takeKeyFromRow(mode string) error {
	key := l.relation.key()
	lacking := slices.DeleteFunc(slices.Clone(key), func(c column) bool { return indexOf(l.rest, c.Name) >= 0 })
	switch {
	case len(l.rest) == 0:
		return errors.New("the row has no exported field")
	case mode == modeUpsert && len(key) == 0:
		return errors.New("an upsert needs a primary key: add one to the table")
	case mode == modeUpsert && len(lacking) > 0:
		return fmt.Errorf("an upsert needs the whole primary key: add a field for %s", namesOf(lacking))
	case mode == modeAppend || len(lacking) > 0:
		return nil
	}
	for _, c := range key {
		i := indexOf(l.rest, c.Name)
		l.key = append(l.key, l.rest[i])
		l.rest = slices.Delete(l.rest, i, i+1)
	}
	return nil
}

func (l *layout) takeKey(t reflect.Type) (err error) {
	key := l.relation.key()
	if len(key) == 0 {
		return errors.New("the table has no primary key: add one, for the step's key")
	}
	fields := []field{{label: "the key", name: key[0].Name, typ: t}}
	if t.Kind() == reflect.Struct {
		if fields, err = fieldsOf(t, true); err != nil {
			return err
		}
	}
	if len(fields) != len(key) || slices.ContainsFunc(key, func(c column) bool { return indexOf(fields, c.Name) < 0 }) {
		return fmt.Errorf("the primary key is (%s) and the step's key is %v: make that a struct with a field for each of those columns, and no other", namesOf(key), t)
	}
	for _, c := range key {
		l.key = append(l.key, fields[indexOf(fields, c.Name)])
	}
	return nil
}

func (l *layout) checkWritable() error {
	var errs []error
	if !l.isDurable {
		errs = append(errs, errors.New("it is a view, or it or a partition is unlogged or foreign, so its rows might not last as "+
			positionsTable+" does: name an ordinary table, or use ALTER TABLE … SET LOGGED"))
	}
	if l.isFiltered && len(l.key) > 0 {
		errs = append(errs, errors.New("row-level security could hide a row from a read or a delete, with no error: "+
			"connect as the table's owner, or as a user with BYPASSRLS"))
	}
	for _, c := range l.columns {
		inKey, inRest := indexOf(l.key, c.Name), indexOf(l.rest, c.Name)
		var problem string
		switch {
		case inKey < 0 && inRest < 0:
			if c.IsNotNull && !c.HasDefault {
				problem = "is NOT NULL and has no field: add one, or give the column a default"
			}
		case c.IsGenerated:
			problem = "is always generated, so it cannot be written: remove its field"
		case inKey >= 0 && inRest >= 0:
			problem = "holds the step's key, or a part of it: remove " + l.rest[inRest].label
		case inKey >= 0 && c.IsDeferrable:
			problem = "is in a deferrable primary key, which an upsert cannot use: make that NOT DEFERRABLE"
		case inKey >= 0 && l.key[inKey].isLoose:
			problem = "is in the primary key, but takes some different values for equal: give it an exact type and a deterministic collation"
		}
		if problem != "" {
			errs = append(errs, fmt.Errorf("column %q %s", c.Name, problem))
		}
	}
	return errors.Join(errs...)
}

func encodeFields(dst []byte, fields []field, of reflect.Value) (_ []byte, err error) {
	for i := 0; i < len(fields) && err == nil; i++ {
		dst, err = fields[i].encode(dst, of)
	}
	return dst, err
}

// mostIndexedBytes leaves room for the headers in a B-tree's entry of 2,704 bytes. The server takes
// more if it compresses well, which cannot be told from here.
const mostIndexedBytes = 2600

// checkIndexes takes the cells of a whole row.
func (l *layout) checkIndexes(cells []byte) error {
	if len(cells) <= mostIndexedBytes {
		return nil
	}
	var sizes []int
	for len(cells) > 0 {
		size := cellBytes(cells)
		sizes, cells = append(sizes, size), cells[size:]
	}
	for index, places := range l.indexed {
		total := 0
		for _, i := range places {
			total += sizes[i]
		}
		if total > mostIndexedBytes {
			return fmt.Errorf("the row is %w for index %q: its columns have %d bytes, and the limit is %d", connect.ErrTooLarge, index, total, mostIndexedBytes)
		}
	}
	return nil
}
