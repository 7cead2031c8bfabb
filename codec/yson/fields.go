package yson

import (
	"math"
	"reflect"
	"slices"
	"strings"
)

// A field is a struct field that is written. It may come from an embedded struct.
type field struct {
	name                string
	textKey, binaryKey  string // the name and "=", ready to be written
	goPath              string
	index               []int
	omitEmpty, omitZero bool
	plan                *plan
}

// An embedding is the way from a struct to one that is embedded in it, or to itself.
type embedding struct {
	goPath        string
	index         []int
	types         []reflect.Type // all along the way
	behindPointer bool
}

func (p *planner) planStruct(s *plan, path string) {
	if hidesEverything(s.typ) {
		p.refuse(path, "%s has only unexported fields, which would be lost; export them, or give it MarshalText and UnmarshalText", typeName(s.typ))
		return
	}
	s.byName = map[string]int{}
	p.addFields(s, embedding{goPath: path, types: []reflect.Type{s.typ}})
}

// hidesEverything lets one message serve for a type such as sync.Mutex.
func hidesEverything(t reflect.Type) bool {
	hides := false
	for f := range t.Fields() {
		if f.IsExported() || f.Anonymous {
			return false
		}
		hides = hides || !isLeftOut(f)
	}
	return hides
}

// isLeftOut reports whether f holds nothing, or its owner agreed to lose it.
func isLeftOut(f reflect.StructField) bool {
	return f.Tag.Get("yson") == "-" || f.Name == "_" || !f.IsExported() && f.Type.Size() == 0
}

// addFields reports whether it added a field that is reached without a further pointer.
func (p *planner) addFields(s *plan, at embedding) (added bool) {
	for f := range at.types[len(at.types)-1].Fields() {
		path := at.goPath + "." + f.Name
		tag, isOurs := f.Tag.Lookup("yson")
		if !isOurs {
			tag = f.Tag.Get("json")
		}
		name, options, _ := strings.Cut(tag, ",")
		switch {
		case isLeftOut(f):
		case tag == "-":
			p.note(path, "`json:\"-\"` would lose the field; tag it `yson:\"-\"` to agree, or give it a yson name")
		case name == "" && isInlined(f):
			added = p.addEmbedded(s, at, f) || added
		case !f.IsExported():
			p.refuse(path, "an unexported field would be lost; export it, or tag it `yson:\"-\"`")
		default:
			if name == "" {
				name = f.Name
			}
			made := field{name: name, goPath: path, index: slices.Concat(at.index, f.Index), plan: p.plan(f.Type, path)}
			p.applyOptions(&made, options, isOurs)
			if at.behindPointer { // or a pointer to zero values would come back nil
				made.omitEmpty, made.omitZero = false, false
			}
			p.addField(s, made)
			added = true
		}
	}
	return added
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func isInlined(f reflect.StructField) bool {
	t := pointee(f.Type)
	return f.Anonymous && t.Kind() == reflect.Struct && !hasTextMethod(t) && !hidesEverything(t)
}

func (p *planner) addEmbedded(s *plan, outer embedding, f reflect.StructField) (added bool) {
	t, isPointer := pointee(f.Type), f.Type.Kind() == reflect.Pointer
	inner := embedding{
		goPath:        outer.goPath + "." + f.Name,
		index:         slices.Concat(outer.index, f.Index),
		types:         append(slices.Clip(outer.types), t),
		behindPointer: outer.behindPointer || isPointer,
	}
	switch {
	case !isPointer:
		return p.addFields(s, inner)
	case slices.Contains(outer.types, t):
		p.refuse(inner.goPath, "%s embeds itself; give the field a name", typeName(t))
	case !f.IsExported():
		p.refuse(inner.goPath, "an embedded pointer to an unexported type cannot be set; export the type, or embed it by value")
	case !p.addFields(s, inner):
		p.refuse(inner.goPath, "an embedded pointer with no fields of its own would come back nil; give the field a name")
	}
	return false
}

func (p *planner) applyOptions(f *field, options string, isOurs bool) {
	for option := range strings.SplitSeq(options, ",") {
		switch {
		case option == "omitempty":
			f.omitEmpty = true
		case option == "omitzero":
			f.omitZero = true
		case option != "" && isOurs: // such as the "attr" of YTsaurus's own tags, which would be misread
			p.refuse(f.goPath, "unknown yson tag option %q; use omitempty or omitzero", option)
		}
	}
}

func (p *planner) addField(s *plan, f field) {
	if i := s.fieldIndex(f.name); i >= 0 {
		p.refuse(f.goPath, "the name %q is taken by %s; rename one with a yson tag", f.name, s.fields[i].goPath)
		return
	}
	f.textKey, f.binaryKey = writtenKey(f.name, false), writtenKey(f.name, true)
	s.byName[f.name] = len(s.fields)
	s.fields = append(s.fields, f)
}

func writtenKey(name string, binary bool) string {
	w := writer{binary: binary}
	_ = w.string(name) // no name is 2 GiB long
	return string(w.out) + "="
}

// fieldIndex returns -1 for an unknown name.
func (p *plan) fieldIndex(name string) int {
	if i, ok := p.byName[name]; ok {
		return i
	}
	for i := range p.fields {
		if strings.EqualFold(p.fields[i].name, name) {
			return i
		}
	}
	return -1
}

// toWrite finds f in a struct, unless it is omitted or behind a nil embedded pointer.
func (f *field) toWrite(v reflect.Value) (_ reflect.Value, ok bool) {
	v = v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v = reflect.Indirect(v); !v.IsValid() {
			return v, false
		}
		v = v.Field(i)
	}
	omitted := f.omitEmpty && isEmpty(v) || f.omitZero && isZero(v)
	return v, !omitted
}

// toFill finds f in a struct, and allocates the embedded pointers on the way.
func (f *field) toFill(v reflect.Value) reflect.Value {
	v = v.Field(f.index[0])
	for _, i := range f.index[1:] {
		if v.Kind() == reflect.Pointer && v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = reflect.Indirect(v).Field(i)
	}
	return v
}

func isEmpty(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map, reflect.Array:
		return v.Len() == 0
	case reflect.Struct:
		return false
	default:
		return isZero(v)
	}
}

// isZero reports whether v is just what decoding leaves in a missing field.
// So it calls no IsZero method, and does not count -0.
func isZero(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Float32, reflect.Float64:
		return math.Float64bits(v.Float()) == 0
	case reflect.Struct:
		for i := range v.NumField() {
			if !isZero(v.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Array:
		for i := range v.Len() {
			if !isZero(v.Index(i)) {
				return false
			}
		}
		return true
	default:
		return v.IsZero()
	}
}
