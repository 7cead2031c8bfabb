package pgtable

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weirstream/weir/internal/snake"
)

// A field is a part of a key or a row that has a column.
type field struct {
	// label is what messages call it, and name is its column's.
	label, name string
	// index leads to it. It is empty for a key that is no struct.
	index []int
	typ   reflect.Type

	column *column
	conversion
}

// fieldsOf lists a struct's fields, with those of the structs that it embeds. A struct that must be
// whole may leave none out.
func fieldsOf(t reflect.Type, mustBeWhole bool) ([]field, error) {
	if t.Kind() != reflect.Struct || t == timeType {
		return nil, fmt.Errorf("a row must be a struct with a field for each column, and %v is not", t)
	}
	var fields []field
	var errs []error
	for f := range t.Fields() {
		label := cmp.Or(t.Name(), "struct") + "." + f.Name
		dbName, _, _ := strings.Cut(f.Tag.Get("db"), ",")
		jsonName, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch name := cmp.Or(dbName, jsonName); {
		case f.Name == "_":
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct && f.Type != timeType:
			inner, err := fieldsOf(f.Type, mustBeWhole)
			for _, embedded := range inner {
				embedded.index = slices.Concat(f.Index, embedded.index)
				fields = append(fields, embedded)
			}
			errs = append(errs, err)
		case name != "-" && f.IsExported():
			fields = append(fields, field{label: label, name: cmp.Or(name, snake.Case(f.Name)), index: f.Index, typ: f.Type})
		case mustBeWhole:
			errs = append(errs, fmt.Errorf("field %s has no column, so it would be lost: export it, and name its column in a db tag", label))
		}
	}
	return fields, errors.Join(errs...)
}

func indexOf(fields []field, name string) int {
	return slices.IndexFunc(fields, func(f field) bool { return f.name == name })
}

// match finds the field's column, and how to convert between them.
func (f *field) match(r *relation, isExact bool) (err error) {
	if f.column = r.column(f.name); f.column == nil {
		return fmt.Errorf("there is no column %q for %s: add it, or name one of %s in a db tag", f.name, f.label, namesOf(r.columns))
	}
	t := f.typ
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if f.conversion, err = convert(t, f.column, isExact); err != nil {
		return fmt.Errorf("column %q is %s and %s is %v: %w", f.name, f.column.Declared, f.label, f.typ, err)
	}
	return nil
}

func (f *field) in(of reflect.Value) reflect.Value {
	for _, i := range f.index {
		of = of.Field(i)
	}
	return of
}

// encode appends the field of a key or a row as a cell.
func (f *field) encode(dst []byte, of reflect.Value) ([]byte, error) {
	v := f.in(of)
	switch kind := v.Kind(); {
	case kind != reflect.Pointer && kind != reflect.Slice && kind != reflect.Map:
	case v.IsNil() && !f.column.IsNotNull:
		return appendNull(dst), nil
	case kind == reflect.Pointer && v.IsNil():
		return nil, f.at(fmt.Errorf("it is NOT NULL, and %s is nil", f.label))
	case kind == reflect.Pointer:
		v = v.Elem()
	}
	all, err := f.write(appendNull(dst), v)
	if err != nil {
		return nil, f.at(err)
	}
	bigEndian.PutUint32(all[len(dst):], uint32(len(all)-len(dst)-lengthBytes))
	return all, nil
}

// decode sets the field of a zero row to a column's value, which is nil for NULL.
func (f *field) decode(src []byte, of reflect.Value) error {
	v := f.in(of)
	switch kind := v.Kind(); {
	case src == nil && (kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map):
		return nil
	case src == nil:
		return f.at(fmt.Errorf("it is NULL, which %s cannot be: make the field a pointer, or give the row a value", f.label))
	case kind == reflect.Pointer:
		v.Set(reflect.New(f.typ.Elem()))
		v = v.Elem()
	}
	return f.at(f.read(src, v))
}

func (f *field) at(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %q, of type %s: %w", f.name, f.column.Declared, err)
}
