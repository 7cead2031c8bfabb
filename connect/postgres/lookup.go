package postgres

import (
	"context"
	"errors"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Lookup reads the rows of a table by its primary key, for weir.LookupBatch, which has the cache.
type Lookup[K comparable, V any] interface {
	// Get returns the row of each key, or nil where there is none.
	Get(ctx context.Context, keys []K) ([]*V, error)
}

// NewLookup declares a look-up, whose table the spec gives in resources.NAME.url. V is a struct with a
// field for each column to read. K is the type of the primary key's column, or a struct with a field for
// each if it has several.
//
// The table is checked before the run starts. Only the right to read is needed, so the server can be a replica.
func NewLookup[K comparable, V any](name string) *weir.Resource[Lookup[K, V]] {
	resource := weir.NewResource(name, func(ctx context.Context, c config) (Lookup[K, V], error) {
		return pgtable.OpenLookup[K, V](ctx, c.URL)
	})
	declared := (*plan.ResourceHandle[Lookup[K, V]])(resource).Resource()
	declared.Site = task.Calling()
	declared.Check = func(ctx context.Context, c any) error {
		opened, err := pgtable.OpenLookup[K, V](ctx, c.(*config).URL)
		if err != nil {
			return err
		}
		return opened.Close()
	}
	return resource
}

// config is resources.NAME in the spec.
type config struct{ URL string }

func (c config) Validate() error {
	if c.URL == "" {
		return errors.New("url is not set: give it as postgres://USER@HOST/DATABASE?table=NAME")
	}
	return pgtable.CheckURL(c.URL)
}

// A Map is a [Lookup] in memory, for a test to give as a fake.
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
