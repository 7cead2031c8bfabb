package codec

import (
	"errors"
	"reflect"

	"github.com/weirstream/weir/internal/formats/protomsg"
)

// listForm is the form of a slice or an array.
func listForm(t reflect.Type, elem *form) form {
	if elem.direct() {
		return form{wire: t}
	}
	wire := reflect.SliceOf(elem.wire)
	if t.Kind() == reflect.Array {
		wire = reflect.ArrayOf(t.Len(), elem.wire)
	}
	return form{wire, eachElement(elem.pack), eachElement(elem.unpack)}
}

func eachElement(convert conversion) conversion {
	return func(to, from reflect.Value, depth int) error {
		if from.Kind() == reflect.Slice && !from.IsNil() {
			to.Set(reflect.MakeSlice(to.Type(), from.Len(), from.Len()))
		}
		for i := range from.Len() {
			if err := convert(to.Index(i), from.Index(i), depth); err != nil {
				return err
			}
		}
		return nil
	}
}

func pointerForm(t reflect.Type, elem *form) form {
	pack, unpack := elem.conversions()
	if kind := t.Elem().Kind(); kind == reflect.Slice || kind == reflect.Map || cborMethods.complete(t.Elem()) {
		// The target may be written as null, like a nil pointer. An array of one keeps the two apart.
		packBoxed := func(box, v reflect.Value, depth int) error { return pack(box.Index(0), v, depth) }
		unpackBoxed := func(v, box reflect.Value, depth int) error { return unpack(v, box.Index(0), depth) }
		return form{reflect.PointerTo(reflect.ArrayOf(1, elem.wire)), throughPointer(packBoxed), throughPointer(unpackBoxed)}
	}
	if elem.direct() {
		return form{wire: t}
	}
	return form{reflect.PointerTo(elem.wire), throughPointer(pack), throughPointer(unpack)}
}

func throughPointer(convert conversion) conversion {
	return func(to, from reflect.Value, depth int) error {
		if from.IsNil() {
			return nil
		}
		to.Set(reflect.New(to.Type().Elem()))
		return convert(to.Elem(), from.Elem(), depth)
	}
}

func mapForm(t reflect.Type, key, elem *form) form {
	if !key.direct() || !staysEqual(t.Key()) {
		key = checkedKeyForm(key)
	}
	if key.direct() && elem.direct() {
		return form{wire: t}
	}
	packKey, unpackKey := key.conversions()
	packElem, unpackElem := elem.conversions()
	return form{reflect.MapOf(key.wire, elem.wire), eachEntry(packKey, packElem), eachEntry(unpackKey, unpackElem)}
}

// staysEqual reports whether each value of the direct type t is sure to be == to its decoded copy.
func staysEqual(t reflect.Type) bool {
	switch {
	case encodesItself(t):
		return false
	case t.Kind() == reflect.Array:
		return staysEqual(t.Elem())
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if optedOut(f) || !staysEqual(f.Type) {
				return false
			}
		}
		return true
	}
	return isDiscrete(t)
}

// isDiscrete reports whether t is a boolean, an integer or a string.
func isDiscrete(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return t.Kind() == reflect.Bool || t.Kind() == reflect.String || zero.CanInt() || zero.CanUint()
}

var errKeyChanges = errors.New("a map key would not be == to itself once decoded; put times in UTC, and avoid NaN and fields that are left out")

// checkedKeyForm tries each key out. One that changed could never be looked up again,
// and might take the place of another.
func checkedKeyForm(key *form) *form {
	stored := encodedForm(key)
	pack := func(to, from reflect.Value, depth int) error {
		if err := stored.pack(to, from, depth); err != nil {
			return err
		}
		decoded := newVariable(from.Type())
		if err := stored.unpack(decoded, to, depth); err != nil {
			return err
		}
		if !decoded.Equal(from) {
			return errKeyChanges
		}
		return nil
	}
	return &form{stored.wire, pack, stored.unpack}
}

func eachEntry(convertKey, convertElem conversion) conversion {
	return func(to, from reflect.Value, depth int) error {
		if from.IsNil() {
			return nil
		}
		to.Set(reflect.MakeMapWithSize(to.Type(), from.Len()))
		// Conversions need variables, and a map's entries are none.
		fromKey, fromElem := newVariable(from.Type().Key()), newVariable(from.Type().Elem())
		toKey, toElem := newVariable(to.Type().Key()), newVariable(to.Type().Elem())
		for entry := from.MapRange(); entry.Next(); {
			fromKey.SetIterKey(entry)
			fromElem.SetIterValue(entry)
			if err := convertKey(toKey, fromKey, depth); err != nil {
				return err
			}
			if err := convertElem(toElem, fromElem, depth); err != nil {
				return err
			}
			to.SetMapIndex(toKey, toElem)
			toKey.SetZero()
			toElem.SetZero()
		}
		return nil
	}
}

func newVariable(t reflect.Type) reflect.Value { return reflect.New(t).Elem() }

// encoded is finished CBOR, which the library passes through. As a string it can be a map key.
type encoded string

func (e encoded) MarshalCBOR() ([]byte, error) { return []byte(e), nil }

func (e *encoded) UnmarshalCBOR(data []byte) error {
	*e = encoded(data)
	return nil
}

// encodedForm stores the same bytes as inner does, by a separate call of the library.
// It does not look at inner until it is used, so inner may still be unfinished.
func encodedForm(inner *form) *form {
	return &form{
		wire: reflect.TypeFor[encoded](),
		pack: func(to, from reflect.Value, depth int) error {
			pack, _ := inner.conversions()
			standIn := reflect.New(inner.wire)
			if err := pack(standIn.Elem(), from, depth); err != nil {
				return err
			}
			data, err := cborEncoder.Marshal(standIn.Interface())
			to.SetString(string(data))
			return err
		},
		unpack: func(to, from reflect.Value, depth int) error {
			if from.Len() == 0 {
				return nil // a field that old data lacks
			}
			standIn := reflect.New(inner.wire)
			if err := cborDecoder.Unmarshal([]byte(from.String()), standIn.Interface()); err != nil {
				return err
			}
			_, unpack := inner.conversions()
			return unpack(to, standIn.Elem(), depth)
		},
	}
}

const maxRecursion = protomsg.MaxDepth

var errTooDeep = protomsg.ErrTooDeep

// recursionForm is the form of a type inside itself. Reflection cannot build recursive types,
// so each level is encoded apart. Every cycle passes through here, and is stopped by the count.
func recursionForm(outer *form) *form {
	level := encodedForm(outer)
	return &form{level.wire, oneLevelDeeper(level.pack), oneLevelDeeper(level.unpack)}
}

func oneLevelDeeper(convert conversion) conversion {
	return func(to, from reflect.Value, depth int) error {
		if depth >= maxRecursion {
			return errTooDeep
		}
		return convert(to, from, depth+1)
	}
}
