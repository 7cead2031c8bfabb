package pgtable

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/weirstream/weir/internal/task"
)

// A target is a table, with the Go types that are kept in it.
type target struct {
	*database
	role     role
	key, row reflect.Type
	// matched is set once, so that all of a run's rows have the same form.
	matched atomic.Pointer[layout]
	// claim, unless nil, may refuse the table once it is known which it is.
	claim func(*relation) error
}

func newTarget(url string, as role, key, row reflect.Type) (*target, error) {
	a, err := parseAddress(url)
	if err != nil {
		return nil, err
	}
	if as != asLookup { // of several hosts pgx takes the first that answers, and a replica's rows are stale
		a.pool.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	if as != asSink && a.mode != "" {
		return nil, errors.New("mode is for sinks: remove it from the URL")
	}
	if _, err := fieldsOf(row, as == asState); err != nil {
		return nil, err
	}
	return &target{database: &database{address: a}, role: as, key: key, row: row}, nil
}

// Check finds out whether the table is there, fits the rows and may be used. It writes nothing.
// Its error names each column that does not fit, and is retryable if the server is out of reach.
func (t *target) Check(ctx context.Context) error {
	_, err := t.layout(ctx)
	return t.at(err)
}

func (t *target) layout(ctx context.Context) (*layout, error) {
	if l := t.matched.Load(); l != nil {
		return l, nil
	}
	r, err := t.describe(ctx)
	if err != nil {
		return nil, err
	}
	if t.claim != nil {
		if err := t.claim(r); err != nil {
			return nil, err
		}
	}
	l, err := match(r, t.role, t.mode, t.key, t.row)
	if err == nil {
		err = t.rehearse(ctx, l)
	}
	if err != nil {
		return nil, err
	}
	t.matched.CompareAndSwap(nil, l)
	return t.matched.Load(), nil
}

func (t *target) rehearse(ctx context.Context, l *layout) error {
	if t.role != asSink {
		if err := t.run(ctx, l.reading(nil), nil); err != nil || t.role == asLookup {
			return err
		}
	}
	s, err := l.rehearsal(t.role == asState)
	if err != nil {
		return err
	}
	return t.run(ctx, s, nil)
}

// opened is layout for the calls that cannot wait for it.
func (t *target) opened() (*layout, error) {
	if l := t.matched.Load(); l != nil {
		return l, nil
	}
	return nil, task.Fatal(t.at(errors.New("it is given a row before it has been opened")))
}

// load is Table.Load. A key that its columns cannot hold has no row.
func (t *target) load(ctx context.Context, keys reflect.Value, into func(index int) any) error {
	l, err := t.layout(ctx)
	if err != nil {
		return t.at(err)
	}
	var data []byte
	records, indexes := make([]record, 0, keys.Len()), make([]int, 0, keys.Len())
	for i := range keys.Len() {
		if more, err := encodeFields(append(data, kindRow), l.key, keys.Index(i)); err == nil {
			data, records, indexes = more, append(records, more[len(data):]), append(indexes, i)
		}
	}
	var unreadable error
	err = t.run(ctx, l.reading(records), func(values [][]byte) {
		index := indexes[bigEndian.Uint64(values[0])-1]
		row := reflect.ValueOf(into(index)).Elem()
		row.SetZero()
		for i := 0; i < len(l.rest) && unreadable == nil; i++ {
			if err := l.rest[i].decode(values[i+1], row); err != nil {
				unreadable = fmt.Errorf("cannot read the row of key %.100s: %w", shown(keys.Index(index)), err)
			}
		}
	})
	if err == nil {
		err = unreadable
	}
	return t.at(err)
}

func shown(key reflect.Value) string {
	if key.Kind() == reflect.String {
		return fmt.Sprintf("%q", key)
	}
	return fmt.Sprintf("%+v", key)
}
