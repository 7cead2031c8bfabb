package plan

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Field is one leaf of a stored type, such as ".items[].price" of type "int64".
type Field struct{ Path, Type string }

var fieldsByType sync.Map

// FieldsOf lists the leaves of a type, under the names that the default codec stores them by.
// The result is shared.
func FieldsOf(t reflect.Type) []Field {
	if known, ok := fieldsByType.Load(t); ok {
		return known.([]Field)
	}
	fields := appendFields(nil, "", t, nil)
	fieldsByType.Store(t, fields)
	return fields
}

func appendFields(fields []Field, path string, t reflect.Type, enclosing []reflect.Type) []Field {
	leaf := func(name string) []Field { return append(fields, Field{path, name}) }
	if i := slices.Index(enclosing, t); i >= 0 {
		return leaf(fmt.Sprintf("the type %d levels up", len(enclosing)-i))
	}
	if t.Kind() == reflect.Pointer {
		return appendFields(fields, path, t.Elem(), enclosing)
	}
	if t == reflect.TypeFor[time.Time]() {
		return leaf("a time")
	}
	if encodesItself(t) {
		return leaf(selfEncoded)
	}
	enclosing = append(enclosing, t)
	switch t.Kind() {
	case reflect.Slice:
		return appendFields(fields, path+"[]", t.Elem(), enclosing)
	case reflect.Array:
		return appendFields(fields, fmt.Sprintf("%s[%d]", path, t.Len()), t.Elem(), enclosing)
	case reflect.Map:
		return appendFields(appendFields(fields, path+"{key}", t.Key(), enclosing), path+"{}", t.Elem(), enclosing)
	case reflect.Struct:
		for f := range t.Fields() {
			name, isTagged := storedName(f)
			if f.Anonymous && !isTagged && f.Type.Kind() == reflect.Struct && !encodesItself(f.Type) {
				fields = appendFields(fields, path, f.Type, enclosing)
			} else if f.IsExported() && name != "" {
				fields = appendFields(fields, path+"."+name, f.Type, enclosing)
			}
		}
		return fields
	case reflect.Int:
		return leaf("int64")
	case reflect.Uint:
		return leaf("uint64")
	}
	return leaf(t.Kind().String())
}

const selfEncoded = "a type that encodes itself"

func encodesItself(t reflect.Type) bool {
	for _, method := range []string{"UnmarshalCBOR", "UnmarshalBinary", "UnmarshalText", "UnmarshalJSON", "ProtoReflect"} {
		if _, ok := reflect.PointerTo(t).MethodByName(method); ok {
			return true
		}
	}
	return false
}

// storedName is empty for a field that is left out.
func storedName(f reflect.StructField) (name string, isTagged bool) {
	if f.Tag.Get("cbor") == "-" {
		return "", true
	}
	for _, tag := range []string{f.Tag.Get("cbor"), f.Tag.Get("json")} {
		if name, _, _ := strings.Cut(tag, ","); name != "" && tag != "-" {
			return name, true
		}
	}
	return f.Name, false
}

// Lost describes the first stored field that the present ones cannot hold, or returns "".
func Lost(stored, present []Field) string {
	for _, old := range stored {
		name := "the value"
		if old.Path != "" {
			name = "field " + strings.TrimPrefix(old.Path, ".")
		}
		i := slices.IndexFunc(present, func(f Field) bool { return f.Path == old.Path })
		switch {
		case i < 0 && old.Path == "":
			return "the value was " + old.Type + " and is now something else"
		case i < 0:
			return name + " is gone"
		case !widens(old.Type, present[i].Type):
			return fmt.Sprintf("%s was %s and is now %s", name, old.Type, present[i].Type)
		}
	}
	return ""
}

func widens(from, to string) bool {
	for _, chain := range [][]string{
		{"int8", "int16", "int32", "int64"}, {"uint8", "uint16", "uint32", "uint64"}, {"uint16", "uint32", "int64"}, {"uint16", "int32"}, {"float32", "float64"},
	} {
		if i := slices.Index(chain, from); i >= 0 && slices.Contains(chain[i:], to) {
			return from != "uint8" || to == from // bytes are stored as a string, not as numbers
		}
	}
	return from == to
}
