package weir

import (
	"reflect"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/plan"
)

// A Migration makes a value of the next version out of one that an earlier pipeline stored.
type Migration struct{ step plan.Migration }

// Migrate returns the migration from one version of a state, whose values had type Old, to the next.
// A state that was never given a version has version 1.
func Migrate[Old, New any](from int, convert func(Old) New) Migration {
	return MigrateWith(from, nil, convert)
}

// MigrateWith is [Migrate] for a version that was stored through a codec of its own.
func MigrateWith[Old, New any](from int, c codec.Codec[Old], convert func(Old) New) Migration {
	m := plan.Migration{From: plan.LayoutOf(from, c), In: reflect.TypeFor[Old](), Out: reflect.TypeFor[New]()}
	if c == nil {
		c = codec.CBOR[Old]()
	}
	m.Decode = func(data []byte) (any, error) {
		old := new(Old)
		return old, c.Decode(data, old)
	}
	if convert != nil {
		m.Convert = func(old any) any { return new(convert(*old.(*Old))) }
	}
	return Migration{m}
}

func withVersion[V any](h *plan.StateHandle[V], version int, migrations []Migration) *plan.StateHandle[V] {
	steps := make([]plan.Migration, len(migrations))
	for i, m := range migrations {
		steps[i] = m.step
	}
	return h.WithVersion(version, steps)
}

// WithVersion returns a state like v whose values have a version, and that can read those of
// earlier versions through migrations, one version after another.
//
// A value is migrated when it is read, and stored anew when it is next written. So keep each
// migration for as long as a store that once had its version is in use: without it, the start is
// refused. So is the start of an earlier pipeline on later state.
func (v *Value[T]) WithVersion(version int, migrations ...Migration) *Value[T] {
	return (*Value[T])(withVersion(v.handle(), version, migrations))
}

// WithVersion is [Value.WithVersion] for a list's elements.
func (l *List[T]) WithVersion(version int, migrations ...Migration) *List[T] {
	return (*List[T])(withVersion(l.handle(), version, migrations))
}

// WithVersion is [Value.WithVersion] for a map's elements.
func (m *MapState[S, V]) WithVersion(version int, migrations ...Migration) *MapState[S, V] {
	return (*MapState[S, V])(withVersion(m.handle(), version, migrations))
}
