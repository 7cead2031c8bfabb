// Package row turns Go values into the rows of YTsaurus Flow, and back.
//
// A struct has a column for each field, named as package yson names it, and any other type is one
// column. Numbers, booleans and strings are cells of their own kinds, nil is null, and the rest is YSON.
package row

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/weirstream/weir/codec/yson"
)

var anyYSON = yson.Text[any]()

// A Schema is the columns of a type.
type Schema struct {
	columns []column
	// isStruct says that the columns are fields, and not the value itself.
	isStruct bool
}

type column struct {
	Field
	kind kind
}

// A Field is one of a struct's, or of a struct that is embedded in it.
type Field struct {
	reflect.StructField
	// Column is its name in YSON, and IsTagged says that a tag gave it.
	Column   string
	IsTagged bool
}

// Fields returns the fields of a struct that YSON has.
func Fields(t reflect.Type) (fields []Field, err error) {
	for f := range t.Fields() {
		tag := cmp.Or(f.Tag.Get("yson"), f.Tag.Get("json"))
		name, _, _ := strings.Cut(tag, ",")
		switch isInlined := f.Anonymous && name == "" && hasFields(f.Type); {
		case tag == "-":
		case isInlined && f.Type.Kind() == reflect.Pointer:
			return nil, fmt.Errorf("%v embeds the pointer %v: embed it by value, or give it a name", t, f.Type)
		case isInlined:
			inner, err := Fields(f.Type)
			if err != nil {
				return nil, err
			}
			for _, field := range inner {
				field.Index = slices.Concat(f.Index, field.Index)
				fields = append(fields, field)
			}
		case f.IsExported():
			fields = append(fields, Field{f, cmp.Or(name, f.Name), name != ""})
		}
	}
	return fields, nil
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

func isText(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func hasFields(t reflect.Type) bool {
	return pointee(t).Kind() == reflect.Struct && !isText(pointee(t))
}

func kindOf(t reflect.Type) kind {
	t = pointee(t)
	switch zero := reflect.Zero(t); {
	case isText(t), t.Kind() == reflect.String:
		return text
	case zero.CanInt():
		return signed
	case zero.CanUint():
		return unsigned
	case zero.CanFloat():
		return double
	case t.Kind() == reflect.Bool:
		return boolean
	case (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8:
		return text
	}
	return nested
}

// SchemaOf returns the schema of a type. If that is no struct, its one column has the given name.
func SchemaOf(t reflect.Type, lone string) (*Schema, error) {
	s := &Schema{isStruct: hasFields(t)}
	fields := []Field{{StructField: reflect.StructField{Type: t}, Column: lone}}
	if s.isStruct {
		var err error
		if fields, err = Fields(pointee(t)); err != nil {
			return s, err
		}
	}
	for _, f := range fields {
		s.columns = append(s.columns, column{f, kindOf(f.Type)})
	}
	return s, nil
}

// Columns returns the schema in the form that Flow reads from YSON.
func (s *Schema) Columns() []map[string]string {
	columns := make([]map[string]string, len(s.columns))
	for i, c := range s.columns {
		columns[i] = map[string]string{"name": c.Column, "type": kindNames[c.kind]}
	}
	return columns
}

// YSON returns Columns, encoded.
func (s *Schema) YSON() []byte {
	encoded, _ := anyYSON.Encode(nil, new(any(s.Columns()))) // strings always encode
	return encoded
}

// Append appends the row of a value, which has the schema's type.
func (s *Schema) Append(dst []byte, v reflect.Value) ([]byte, error) {
	if s.isStruct {
		if v = reflect.Indirect(v); !v.IsValid() {
			return dst, errors.New("a nil pointer has no row")
		}
	}
	dst = appendHeader(dst, len(s.columns))
	for i := range s.columns {
		column, field := &s.columns[i], v
		if s.isStruct {
			field = v.FieldByIndex(column.Index)
		}
		c, err := cellOf(field, column.kind)
		if err != nil {
			return dst, fmt.Errorf("column %q: %w", column.Column, err)
		}
		c.column = uint64(i)
		dst = c.appendTo(dst)
	}
	return dst, nil
}

func cellOf(v reflect.Value, k kind) (c cell, err error) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		if v.IsNil() {
			return cell{kind: null}, nil
		}
	}
	switch v, c.kind = reflect.Indirect(v), k; k {
	case signed:
		c.bits = protowire.EncodeZigZag(v.Int())
	case unsigned:
		c.bits = v.Uint()
	case double:
		c.bits = math.Float64bits(v.Float())
	case boolean:
		c.bits = protowire.EncodeBool(v.Bool())
	case text:
		c.data, err = textOf(v)
	default:
		c.data, err = anyYSON.Encode(nil, new(v.Interface()))
	}
	return c, err
}

// textOf leaves all but plain strings and bytes to YSON, so that they read the same at any depth.
func textOf(v reflect.Value) ([]byte, error) {
	switch v.Type() {
	case reflect.TypeFor[string]():
		return []byte(v.String()), nil
	case reflect.TypeFor[[]byte]():
		return v.Bytes(), nil
	}
	var plain string
	encoded, err := anyYSON.Encode(nil, new(v.Interface()))
	if err == nil {
		err = yson.Text[string]().Decode(encoded, &plain)
	}
	return []byte(plain), err
}
