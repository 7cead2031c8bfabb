package pgtable

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/weirstream/weir/connect"
)

// A Table holds external state. Its primary key is the step's key, and the row has other columns.
// Others may read it, but must not change it while the pipeline runs.
//
// It refuses a value that would not read back the same, since results would then depend on what is cached.
type Table struct{ *target }

var _ connect.Table = (*Table)(nil)

// NewTable returns a table for state of a struct type. It does not connect yet, and is the caller's to close.
func NewTable(url string, key, row reflect.Type) (*Table, error) {
	t, err := newTarget(url, asState, key, row)
	if err != nil {
		return nil, err
	}
	return &Table{target: t}, nil
}

// Frame fails: the runtime calls [Table.Change].
func (*Table) Frame([]byte, *connect.Record) ([]byte, error) {
	return nil, errors.New("a table of external state takes no records: use a Sink")
}

// Change appends to a payload that a key has a new row, or none if row is nil.
func (t *Table) Change(payload []byte, key, row any) ([]byte, error) {
	l, err := t.opened()
	if err != nil {
		return nil, err
	}
	kind, k, v := byte(kindDelete), reflect.ValueOf(key).Elem(), reflect.Indirect(reflect.ValueOf(row))
	if v.IsValid() {
		kind = kindRow
	}
	started := append(l.start(payload), kind)
	all, err := encodeFields(started, l.key, k)
	switch {
	case kind == kindDelete && err != nil: // such a key never had a row
		return payload, nil
	case kind == kindDelete:
		return appendNulls(all, len(l.rest)), nil
	case err == nil:
		all, err = encodeFields(all, l.rest, v)
	}
	if err == nil {
		err = l.checkIndexes(all[len(started):])
	}
	if err != nil {
		return nil, t.at(fmt.Errorf("%w; have the pipeline reject or change what the table cannot hold, or change the table", err))
	}
	return all, nil
}

// Load reads the rows of a slice of keys, in one statement.
func (t *Table) Load(ctx context.Context, keys any, into func(index int) any) error {
	return t.load(ctx, reflect.ValueOf(keys), into)
}
