package row

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
)

// A Codec is a [codec.Codec] between values of type T and rows.
type Codec[T any] struct {
	*Schema
	yson codec.Codec[T]
}

// For returns the codec of T, and what a row would lose of T. See [SchemaOf] for lone.
func For[T any](lone string) (Codec[T], error) {
	schema, err := SchemaOf(reflect.TypeFor[T](), lone)
	c := Codec[T]{schema, yson.Text[T]()}
	return c, errors.Join(err, c.yson.(codec.Checker).Check())
}

// Encode appends the row of *v.
func (c Codec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	return c.Append(dst, reflect.ValueOf(v).Elem())
}

// Decode fills *v, which is zero, from a row. A column that is null or missing leaves its field zero.
//
// It goes by way of YSON, whose decoder has the rules for ranges, text and nested values.
func (c Codec[T]) Decode(data []byte, v *T) error {
	entries := make([]byte, 0, 2*len(data)+16*len(c.columns))
	err := eachCell(data, func(cell cell) (err error) {
		entries, err = c.appendEntry(entries, cell)
		return err
	})
	if err != nil || len(entries) == 0 && !c.isStruct {
		return err
	}
	if c.isStruct {
		entries = append(append([]byte{'{'}, entries...), '}')
	}
	return c.yson.Decode(entries, v)
}

// appendEntry appends a cell as YSON, with its name if it is a field.
func (s *Schema) appendEntry(dst []byte, c cell) (_ []byte, err error) {
	if c.column >= uint64(len(s.columns)) {
		return nil, fmt.Errorf("the row has a column number %d, and its schema has only %s", c.column, s.YSON())
	}
	column := &s.columns[c.column]
	if c.kind == null {
		return dst, nil
	}
	if c.kind != column.kind {
		return nil, fmt.Errorf("column %q has the type %s, and the row gives it %s", column.Column, kindNames[column.kind], kindNames[c.kind])
	}
	if s.isStruct {
		dst, _ = anyYSON.Encode(dst, new(any(column.Column))) // a string always encodes
		dst = append(dst, '=')
	}
	if c.kind == nested {
		// Only a whole value is let in, or it could reach into other columns.
		err = anyYSON.Decode(c.data, new(any))
		dst = append(dst, c.data...)
	} else {
		dst, err = anyYSON.Encode(dst, new(c.scalar()))
	}
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", column.Column, err)
	}
	return append(dst, ';'), nil
}
