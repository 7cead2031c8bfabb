package postgres

import (
	"context"
	"errors"
	"reflect"
)

// A LookUp reads the rows of a table by its primary key, for weir.LookUpBatch, which has the cache.
type LookUp[K comparable, V any] interface {
	// Get returns the row of each key, or nil where there is none.
	Get(ctx context.Context, keys []K) ([]*V, error)
}

// LookUpConfig is resources.NAME in the spec.
type LookUpConfig struct {
	// URL is as in postgres://user@host/database?table=name.
	URL string
}

// Validate is called before the run starts.
func (c LookUpConfig) Validate() error {
	if c.URL == "" {
		return errors.New("url is not set: give it as postgres://USER@HOST/DATABASE?table=NAME")
	}
	_, err := parseAddress(c.URL)
	return err
}

// OpenLookUp is the function to give weir.NewResource. V is a struct with a field for each column to
// read. K is the type of the primary key's column, or a struct with a field for each if it has several.
// It needs only the right to read, so the server can be a replica.
func OpenLookUp[K comparable, V any](ctx context.Context, config LookUpConfig) (LookUp[K, V], error) {
	t, err := newTarget(config.URL, asLookUp, reflect.TypeFor[K](), reflect.TypeFor[V]())
	if err != nil {
		return nil, err
	}
	if err := t.Check(ctx); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return lookUp[K, V]{t}, nil
}

type lookUp[K comparable, V any] struct{ *target }

func (l lookUp[K, V]) Get(ctx context.Context, keys []K) ([]*V, error) {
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

// A Map is a [LookUp] in memory, for a test to give as a fake.
type Map[K comparable, V any] map[K]V

// Get returns a copy of the row of each key, or nil where there is none.
func (m Map[K, V]) Get(_ context.Context, keys []K) ([]*V, error) {
	rows := make([]*V, len(keys))
	for i, key := range keys {
		if row, ok := m[key]; ok {
			rows[i] = &row
		}
	}
	return rows, nil
}
