// Package pebbletest runs a test on the store that production uses. It is a package of its own so
// that other tests need not compile Pebble.
package pebbletest

import (
	"testing"

	"github.com/weirstream/weir/internal/pebblestore"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/weirtest"
)

// Store keeps the state in Pebble, in a folder of the test's. A crash closes it and opens it again.
func Store() weirtest.Option {
	return func(s *testkit.Settings) {
		s.Store = func(t testing.TB) func() (store.Store, error) {
			dir := t.TempDir()
			return func() (store.Store, error) { return pebblestore.Open(dir, pebblestore.Options{}) }
		}
	}
}
