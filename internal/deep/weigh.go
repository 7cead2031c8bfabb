package deep

import (
	"reflect"
	"sync"
	"unsafe"
)

// Heavier returns a test of whether a value, with what it refers to, takes more than so many bytes.
// It reads lengths and not contents, so it is far quicker than encoding. A field's name counts as
// part of it. A hidden field's pointers, maps and interfaces do not, as codecs pass those by.
func Heavier[T any](limit int) func(*T) bool {
	s := scaleOf(reflect.TypeFor[T]())
	return func(value *T) bool { return s.spend(unsafe.Pointer(value), limit) < 0 }
}

// A scale weighs the values of one type.
type scale struct {
	fixed int
	// strings holds offsets, and parts whatever else varies.
	strings []uintptr
	parts   []part
}

type part struct {
	offset uintptr
	spend  func(at unsafe.Pointer, budget int) int
}

// spend returns what a value leaves of a budget. It stops once that is negative, so cycles end.
func (s *scale) spend(at unsafe.Pointer, budget int) int {
	budget -= s.fixed
	for _, offset := range s.strings {
		budget -= len(*(*string)(unsafe.Add(at, offset)))
	}
	for i := 0; i < len(s.parts) && budget >= 0; i++ {
		budget = s.parts[i].spend(unsafe.Add(at, s.parts[i].offset), budget)
	}
	return budget
}

func (s *scale) isFixed() bool { return len(s.strings) == 0 && len(s.parts) == 0 }

// spendOn is spend for a value that may have no address.
func (s *scale) spendOn(v reflect.Value, budget int) int {
	if s.isFixed() {
		return budget - s.fixed
	}
	held := reflect.New(v.Type())
	held.Elem().Set(v)
	return s.spend(held.UnsafePointer(), budget)
}

// scales holds those that have been begun, for types that refer to themselves. It belongs to one goroutine.
type scales map[scaleKey]*scale

type scaleKey struct {
	t        reflect.Type
	isHidden bool
}

func (all scales) of(t reflect.Type, isHidden bool) *scale {
	key := scaleKey{t, isHidden}
	if all[key] == nil {
		all[key] = &scale{fixed: max(int(t.Size()), 1)}
		all.add(all[key], t, 0, isHidden)
	}
	return all[key]
}

func (all scales) add(s *scale, t reflect.Type, offset uintptr, isHidden bool) {
	addPart := func(spend func(unsafe.Pointer, int) int) { s.parts = append(s.parts, part{offset, spend}) }
	switch kind := t.Kind(); {
	case kind == reflect.String:
		s.strings = append(s.strings, offset)
	case kind == reflect.Struct && t != timeType:
		for f := range t.Fields() {
			s.fixed += len(f.Name) + len(f.Tag)
			all.add(s, f.Type, offset+f.Offset, isHidden || !f.IsExported() && !f.Anonymous || f.Tag.Get("cbor") == "-")
		}
	case kind == reflect.Array && HasPointers(t):
		for i := range uintptr(t.Len()) {
			all.add(s, t.Elem(), offset+i*t.Elem().Size(), isHidden)
		}
	case kind == reflect.Slice:
		addPart(sliceSpender(all.of(t.Elem(), isHidden), t.Elem().Size()))
	case isHidden:
	case kind == reflect.Pointer:
		elem := all.of(t.Elem(), false)
		addPart(func(at unsafe.Pointer, budget int) int {
			if target := *(*unsafe.Pointer)(at); target != nil {
				return elem.spend(target, budget)
			}
			return budget
		})
	case kind == reflect.Map:
		addPart(mapSpender(t, all.of(t.Key(), false), all.of(t.Elem(), false)))
	case kind == reflect.Interface:
		addPart(func(at unsafe.Pointer, budget int) int {
			if v := reflect.NewAt(t, at).Elem().Elem(); v.IsValid() {
				return scaleOf(v.Type()).spendOn(v, budget)
			}
			return budget
		})
	}
}

func sliceSpender(elem *scale, stride uintptr) func(unsafe.Pointer, int) int {
	return func(at unsafe.Pointer, budget int) int {
		header := *(*[]byte)(at) // every slice has this shape
		if elem.isFixed() {
			return budget - min(len(header), budget+1)*elem.fixed
		}
		for i := 0; i < len(header) && budget >= 0; i++ {
			budget = elem.spend(unsafe.Add(unsafe.Pointer(unsafe.SliceData(header)), uintptr(i)*stride), budget)
		}
		return budget
	}
}

func mapSpender(t reflect.Type, key, elem *scale) func(unsafe.Pointer, int) int {
	if t.ConvertibleTo(reflect.TypeFor[map[string]string]()) { // the usual map, without reflection
		return func(at unsafe.Pointer, budget int) int {
			for k, v := range *(*map[string]string)(at) {
				budget -= key.fixed + len(k) + elem.fixed + len(v)
			}
			return budget
		}
	}
	return func(at unsafe.Pointer, budget int) int {
		m := reflect.NewAt(t, at).Elem()
		if m.Len() == 0 || key.isFixed() && elem.isFixed() {
			return budget - m.Len()*(key.fixed+elem.fixed)
		}
		k, v := reflect.New(t.Key()), reflect.New(t.Elem())
		for entries := m.MapRange(); budget >= 0 && entries.Next(); {
			k.Elem().SetIterKey(entries)
			v.Elem().SetIterValue(entries)
			if budget = key.spend(k.UnsafePointer(), budget); budget >= 0 {
				budget = elem.spend(v.UnsafePointer(), budget)
			}
		}
		return budget
	}
}

// knownScales holds those that are finished, by type.
var knownScales sync.Map

func scaleOf(t reflect.Type) *scale {
	s, ok := knownScales.Load(t)
	if !ok {
		s, _ = knownScales.LoadOrStore(t, scales{}.of(t, false))
	}
	return s.(*scale)
}
