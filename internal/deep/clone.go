package deep

import (
	"reflect"
	"unsafe"
)

// CloneAll returns copies of some values that share no memory with them which could change.
func CloneAll[T any](values []T) []T {
	copies := append([]T(nil), values...)
	if CanChange[T]() {
		c := cloner{}
		for i := range copies {
			c.detach(reflect.ValueOf(&copies[i]).Elem())
		}
	}
	return copies
}

// A cloner knows the copy of each pointer that it has followed, so that cycles stay cycles.
type cloner map[pointer]reflect.Value

type pointer struct {
	to reflect.Type
	at unsafe.Pointer
}

func (c cloner) copyOf(v reflect.Value) reflect.Value {
	copied := reflect.New(v.Type()).Elem()
	copied.Set(v)
	c.detach(copied)
	return copied
}

// detach replaces all that an addressable value points to with copies.
func (c cloner) detach(v reflect.Value) {
	v = reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem() // it may be an unexported field
	switch kind := v.Kind(); {
	case kind == reflect.Struct:
		for i := 0; i < v.NumField() && v.Type() != timeType; i++ {
			if v.Field(i).CanInterface() || !Inside.ignores(v.Type(), i) {
				c.detach(v.Field(i))
			}
		}
	case kind == reflect.Array:
		c.detachElements(v)
	case !reaches(v.Type(), false) || v.IsNil():
	case kind == reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		c.detachElements(v)
	case kind == reflect.Map:
		copied := reflect.MakeMapWithSize(v.Type(), v.Len())
		for entry := v.MapRange(); entry.Next(); {
			copied.SetMapIndex(entry.Key(), c.copyOf(entry.Value()))
		}
		v.Set(copied)
	case kind == reflect.Interface:
		v.Set(c.copyOf(v.Elem()))
	case kind == reflect.Pointer:
		seen := pointer{v.Type(), v.UnsafePointer()}
		if _, ok := c[seen]; !ok {
			c[seen] = reflect.New(v.Type().Elem())
			c[seen].Elem().Set(v.Elem())
			c.detach(c[seen].Elem())
		}
		v.Set(c[seen])
	}
}

func (c cloner) detachElements(v reflect.Value) {
	if reaches(v.Type().Elem(), false) {
		for i := range v.Len() {
			c.detach(v.Index(i))
		}
	}
}
