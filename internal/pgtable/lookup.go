package pgtable

import (
	"context"
	"errors"
	"reflect"
)

// A Lookup reads the rows of a table by its primary key.
type Lookup[K comparable, V any] struct{ *target }

// OpenLookup checks the table. The result is the caller's to close.
func OpenLookup[K comparable, V any](ctx context.Context, url string) (*Lookup[K, V], error) {
	t, err := newTarget(url, asLookup, reflect.TypeFor[K](), reflect.TypeFor[V]())
	if err != nil {
		return nil, err
	}
	if err := t.Check(ctx); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return &Lookup[K, V]{t}, nil
}

// Get returns the row of each key, or nil where there is none.
func (l *Lookup[K, V]) Get(ctx context.Context, keys []K) ([]*V, error) {
	rows := make([]*V, len(keys))
	err := l.load(ctx, reflect.ValueOf(keys), func(i int) any {
		rows[i] = new(V)
		return rows[i]
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}
