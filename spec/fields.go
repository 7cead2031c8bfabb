package spec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/weirstream/weir/internal/snake"
)

// A field is a struct field that a key can set. Its Index leads through any embedded structs.
type field struct {
	reflect.StructField
	key    string
	folded string
}

// in returns the field of the struct v, ready to be written.
func (f *field) in(v reflect.Value) reflect.Value {
	for _, i := range f.Index {
		if v.Kind() == reflect.Pointer {
			v = detach(v)
		}
		v = v.Field(i)
	}
	return v
}

var fieldCache sync.Map // reflect.Type to []field

// fieldsOf returns the fields of a struct type, its own before those of embedded structs.
func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	all := collectFields(t, nil, []reflect.Type{t})
	// As in Go, an outer field hides an inner one.
	slices.SortStableFunc(all, func(a, b field) int { return cmp.Compare(len(a.Index), len(b.Index)) })
	var fields []field
	for _, f := range all {
		if !slices.ContainsFunc(fields, func(outer field) bool { return outer.folded == f.folded }) {
			fields = append(fields, f)
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func fieldFor(t reflect.Type, folded string) *field {
	fields := fieldsOf(t)
	for i := range fields {
		if fields[i].folded == folded {
			return &fields[i]
		}
	}
	return nil
}

func collectFields(t reflect.Type, index []int, enclosing []reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		f.Index = slices.Concat(index, f.Index)
		key, inline := taggedKey(f)
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case key == "-":
		case (inline || f.Anonymous && key == "") && inner.Kind() == reflect.Struct && isCollection(inner):
			settable := f.IsExported() || f.Anonymous && f.Type.Kind() == reflect.Struct
			if settable && !slices.Contains(enclosing, inner) {
				fields = append(fields, collectFields(inner, f.Index, append(enclosing, inner))...)
			}
		case f.IsExported():
			key = cmp.Or(key, snake.Case(f.Name))
			fields = append(fields, field{f, key, fold(key)})
		}
	}
	return fields
}

func taggedKey(f reflect.StructField) (key string, inline bool) {
	for _, tag := range []string{"yaml", "json"} {
		parts := strings.Split(f.Tag.Get(tag), ",")
		if inline := slices.Contains(parts[1:], "inline"); inline || parts[0] != "" {
			return parts[0], inline
		}
	}
	return "", false
}
