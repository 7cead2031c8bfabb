// Package deep looks inside the user's values: to weigh them, and for the checks that tests make.
package deep

import (
	"fmt"
	"hash/maphash"
	"math"
	"reflect"
	"sync"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// HasPointers reports whether a value of the type refers to other memory.
func HasPointers(t reflect.Type) bool { return reaches(t, true) }

// CanChange reports whether a copy of a value of the type can be changed through the original.
func CanChange[T any]() bool { return reaches(reflect.TypeFor[T](), false) }

func reaches(t reflect.Type, viaString bool) bool {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	case reflect.String:
		return viaString
	case reflect.Array:
		return reaches(t.Elem(), viaString)
	case reflect.Struct:
		for i := 0; i < t.NumField() && t != timeType; i++ {
			if reaches(t.Field(i).Type, viaString) {
				return true
			}
		}
	}
	return false
}

// flatTypes notes, for each type, whether == on it can neither panic nor follow a pointer.
var flatTypes sync.Map

// Identical is a quick proof that two values are the same. If it fails, they may still be.
func Identical[T any](a, b *T) bool {
	t := reflect.TypeFor[T]()
	isFlat, ok := flatTypes.Load(t)
	if !ok {
		isFlat, _ = flatTypes.LoadOrStore(t, t.Comparable() && !reaches(t, false))
	}
	return isFlat.(bool) && any(*a) == any(*b)
}

// An OptOut is the key of the struct tag whose value "-" leaves a field out on purpose.
type OptOut string

// The tags for what stays inside a pipeline, and for what enters and leaves it.
const (
	Inside  OptOut = "cbor"
	Outside OptOut = "json"
	// Anything lets every value survive.
	Anything OptOut = "*"
)

// Survived says how a value was changed by its codec, or returns nil if it was not.
// Its arguments are pointers to the value and to what its encoding decodes to.
func (o OptOut) Survived(sent, back any) error {
	if o == Anything {
		return nil
	}
	if path, a, b := o.difference(reflect.ValueOf(sent), reflect.ValueOf(back), 0); a.IsValid() {
		return fmt.Errorf("%v%s does not survive its codec: %.100s came back as %.100s",
			reflect.TypeOf(sent).Elem(), path, show(a), show(b))
	}
	return nil
}

// Equal reports whether two pointers lead to the same value, as far as a codec could keep it.
func Equal(a, b any) bool {
	_, differs, _ := OptOut("").difference(reflect.ValueOf(a), reflect.ValueOf(b), 0)
	return !differs.IsValid()
}

func show(v reflect.Value) string {
	if v.Kind() == reflect.String {
		return fmt.Sprintf("%q", v)
	}
	return fmt.Sprintf("%+v", v)
}

// maxDepth stops the walk of a cyclic value.
const maxDepth = 200

// difference returns the first parts of two values that differ, and the path to them, or invalid
// values. It overlooks what codecs may change: nil for empty, a time's location, the bookkeeping
// of a protobuf message.
func (o OptOut) difference(a, b reflect.Value, depth int) (path string, inA, inB reflect.Value) {
	same := true
	switch a.Kind() {
	case reflect.Pointer, reflect.Interface:
		if same = a.IsNil() == b.IsNil() && (a.IsNil() || a.Elem().Type() == b.Elem().Type()); same && !a.IsNil() && depth < maxDepth {
			return o.difference(a.Elem(), b.Elem(), depth+1)
		}
	case reflect.Struct:
		if a.Type() == timeType {
			same = sameInstant(a, b)
			break
		}
		for i := range a.NumField() {
			// Looking a field up is slow, but a message's bookkeeping must not even be walked.
			if !a.Field(i).CanInterface() && o.ignores(a.Type(), i) {
				continue
			}
			if path, inA, inB = o.difference(a.Field(i), b.Field(i), depth); inA.IsValid() && !o.ignores(a.Type(), i) {
				return "." + a.Type().Field(i).Name + path, inA, inB
			}
		}
	case reflect.Slice, reflect.Array:
		for i := 0; a.Len() == b.Len() && i < a.Len(); i++ {
			if path, inA, inB = o.difference(a.Index(i), b.Index(i), depth+1); inA.IsValid() {
				return fmt.Sprintf("[%d]%s", i, path), inA, inB
			}
		}
		same = a.Len() == b.Len()
	case reflect.Map:
		same = a.Len() == b.Len()
		for entry := a.MapRange(); same && entry.Next(); {
			other := b.MapIndex(entry.Key())
			if same = other.IsValid(); !same {
				break
			}
			if path, inA, inB = o.difference(entry.Value(), other, depth+1); inA.IsValid() {
				return fmt.Sprintf("[%s]%s", show(entry.Key()), path), inA, inB
			}
		}
	case reflect.Float32, reflect.Float64:
		same = a.Float() == b.Float() || math.IsNaN(a.Float()) && math.IsNaN(b.Float())
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
	default:
		same = a.Equal(b)
	}
	if same {
		return "", reflect.Value{}, reflect.Value{}
	}
	return "", a, b
}

func sameInstant(a, b reflect.Value) bool {
	ta, okA := timeIn(a)
	tb, okB := timeIn(b)
	return !okA || !okB || ta.Equal(tb)
}

func timeIn(v reflect.Value) (time.Time, bool) {
	if v.CanAddr() {
		return *(*time.Time)(v.Addr().UnsafePointer()), true
	}
	if !v.CanInterface() {
		return time.Time{}, false
	}
	return reflect.TypeAssert[time.Time](v)
}

// ignores reports whether a field is no part of its struct's value.
func (o OptOut) ignores(t reflect.Type, i int) bool {
	f := t.Field(i)
	if f.Name == "_" || f.Tag.Get(string(o)) == "-" {
		return true
	}
	_, isMessage := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return isMessage && (f.Name == "state" || f.Name == "sizeCache")
}

var seed = maphash.MakeSeed()

// Fingerprint hashes all that a pointer leads to, so that a later change to any of it shows.
func Fingerprint(pointer any) uint64 { return fingerprint(reflect.ValueOf(pointer), 0) }

func fingerprint(v reflect.Value, depth int) (sum uint64) {
	fold := func(part uint64) { sum = maphash.Comparable(seed, [2]uint64{sum, part}) }
	switch kind := v.Kind(); {
	case depth > maxDepth:
	case kind == reflect.Pointer || kind == reflect.Interface:
		if !v.IsNil() {
			fold(fingerprint(v.Elem(), depth+1))
		}
	case kind == reflect.Struct && v.Type() == timeType:
		t, _ := timeIn(v)
		fold(uint64(t.UnixNano()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if v.Field(i).CanInterface() || !Inside.ignores(v.Type(), i) {
				fold(fingerprint(v.Field(i), depth))
			}
		}
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			fold(fingerprint(v.Index(i), depth+1))
		}
	case kind == reflect.Map:
		for entry := v.MapRange(); entry.Next(); {
			sum += maphash.Comparable(seed, [2]uint64{fingerprint(entry.Key(), depth+1), fingerprint(entry.Value(), depth+1)})
		}
	case kind == reflect.String:
		fold(maphash.String(seed, v.String()))
	case v.CanInt():
		fold(uint64(v.Int()))
	case v.CanUint():
		fold(v.Uint())
	case v.CanFloat():
		fold(math.Float64bits(v.Float()))
	case kind == reflect.Bool && v.Bool():
		fold(1)
	}
	return sum
}
