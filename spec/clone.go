package spec

import (
	"reflect"
	"time"
)

// Clone returns a deep copy of the spec. A nil spec gives an empty one.
//
// In [Values] built in Go, a pointer to a struct with unexported fields, such as a client or a
// compiled pattern, is a handle that cannot be copied safely; both specs share it.
func (s *Spec) Clone() *Spec {
	clone := &Spec{}
	if s != nil {
		*clone = *s
		var c copier
		c.unshare(reflect.ValueOf(clone).Elem())
	}
	return clone
}

func deepCopy(v reflect.Value) reflect.Value {
	var c copier
	return c.copy(v)
}

// A copier remembers what it has copied, so that a value which holds itself is copied once.
type copier struct {
	copies map[reference]reflect.Value
}

type reference struct {
	address uintptr
	length  int
	of      reflect.Type
}

func (c *copier) copy(v reflect.Value) reflect.Value {
	v = shallowCopy(v)
	c.unshare(v)
	return v
}

// unshare replaces all that v refers to with copies.
func (c *copier) unshare(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			// The exported fields of an unexported embedded struct can be set, though it cannot.
			if f := v.Field(i); f.CanSet() || f.Kind() == reflect.Struct {
				c.unshare(f)
			}
		}
	case reflect.Array:
		c.unshareElements(v)
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(c.copy(v.Elem()))
		}
	case reflect.Pointer, reflect.Map, reflect.Slice:
		if !v.IsNil() && !isHandle(v.Type()) {
			v.Set(c.copyReferent(v))
		}
	}
}

func (c *copier) unshareElements(v reflect.Value) {
	for i := range v.Len() {
		c.unshare(v.Index(i))
	}
}

func (c *copier) copyReferent(v reflect.Value) reflect.Value {
	ref := reference{address: v.Pointer(), of: v.Type()}
	if v.Kind() == reflect.Slice {
		ref.length = v.Len()
	}
	if done, ok := c.copies[ref]; ok {
		return done
	}
	if c.copies == nil {
		c.copies = map[reference]reflect.Value{}
	}
	switch v.Kind() {
	case reflect.Pointer:
		fresh := shallowCopy(v.Elem())
		c.copies[ref] = fresh.Addr()
		c.unshare(fresh)
	case reflect.Slice:
		fresh := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		c.copies[ref] = fresh
		reflect.Copy(fresh, v)
		c.unshareElements(fresh)
	default:
		fresh := reflect.MakeMapWithSize(v.Type(), v.Len())
		c.copies[ref] = fresh
		for entries := v.MapRange(); entries.Next(); {
			fresh.SetMapIndex(entries.Key(), c.copy(entries.Value()))
		}
	}
	return c.copies[ref]
}

func isHandle(t reflect.Type) bool {
	if t.Kind() != reflect.Pointer || t.Elem().Kind() != reflect.Struct || t == reflect.TypeFor[*time.Time]() {
		return false
	}
	for f := range t.Elem().Fields() {
		if !f.IsExported() {
			return true
		}
	}
	return false
}
