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

// A naming is the struct tag that a codec takes a field's name from. Without one, it takes the json tag's.
type naming string

// namings has the codecs that store fields by name.
var namings = map[string]naming{"cbor": "cbor", "json": "json", "yson": "yson", "yson-binary": "yson"}

var knownFields sync.Map

// fieldsOf lists the leaves of a type, under the names that they are stored by. The result is shared.
func (n naming) fieldsOf(t reflect.Type) []Field {
	key := [2]any{n, t}
	if known, ok := knownFields.Load(key); ok {
		return known.([]Field)
	}
	fields := n.appendFields(nil, "", t, nil)
	knownFields.Store(key, fields)
	return fields
}

func (n naming) appendFields(fields []Field, path string, t reflect.Type, enclosing []reflect.Type) []Field {
	leaf := func(name string) []Field { return append(fields, Field{path, name}) }
	if i := slices.Index(enclosing, t); i >= 0 {
		return leaf(fmt.Sprintf("the type %d levels up", len(enclosing)-i))
	}
	if t.Kind() == reflect.Pointer {
		return n.appendFields(fields, path, t.Elem(), enclosing)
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
		return n.appendFields(fields, path+"[]", t.Elem(), enclosing)
	case reflect.Array:
		return n.appendFields(fields, fmt.Sprintf("%s[%d]", path, t.Len()), t.Elem(), enclosing)
	case reflect.Map:
		return n.appendFields(n.appendFields(fields, path+"{key}", t.Key(), enclosing), path+"{}", t.Elem(), enclosing)
	case reflect.Struct:
		for f := range t.Fields() {
			name, isTagged := n.storedName(f)
			if f.Anonymous && !isTagged && f.Type.Kind() == reflect.Struct && !encodesItself(f.Type) {
				fields = n.appendFields(fields, path, f.Type, enclosing)
			} else if f.IsExported() && name != "" {
				fields = n.appendFields(fields, path+"."+name, f.Type, enclosing)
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
func (n naming) storedName(f reflect.StructField) (name string, isTagged bool) {
	own, hasOwn := f.Tag.Lookup(string(n))
	if own == "-" || !hasOwn && n != "cbor" && f.Tag.Get("json") == "-" {
		return "", true
	}
	for _, tag := range []string{own, f.Tag.Get("json")} {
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
