package yson

import (
	"reflect"

	"github.com/weirstream/weir/codec"
)

// MaxDepth is how deep lists, maps and attributes may nest, in both encoding and decoding.
const MaxDepth = 1000

// Text returns a codec, named "yson", that writes each value as one line of text YSON, with no
// newline or semicolon at its end. It reads text, binary or a mix. It is a [codec.Checker].
func Text[T any]() codec.Codec[T] {
	return &typedCodec[T]{typePlan: planFor(reflect.TypeFor[T]())}
}

// Binary returns a codec, named "yson-binary", that writes each value as binary YSON, with no
// semicolon at its end. It reads text, binary or a mix. It is a [codec.Checker].
func Binary[T any]() codec.Codec[T] {
	return &typedCodec[T]{typePlan: planFor(reflect.TypeFor[T]()), binary: true}
}

type typedCodec[T any] struct {
	*typePlan
	binary bool
}

func (c *typedCodec[T]) Name() string {
	if c.binary {
		return "yson-binary"
	}
	return "yson"
}

func (c *typedCodec[T]) Check() error { return c.findings }

func (c *typedCodec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	if c.unfit != nil {
		return dst, c.unfit
	}
	e := encoder{writer: writer{out: dst, binary: c.binary}}
	if err := e.value(c.root, reflect.ValueOf(v).Elem()); err != nil {
		return dst, err
	}
	return e.out, nil
}

func (c *typedCodec[T]) Decode(data []byte, v *T) error {
	if c.unfit != nil {
		return c.unfit
	}
	d := decoder{reader{data: data}}
	if err := d.value(c.root, reflect.ValueOf(v).Elem()); err != nil {
		return err
	}
	if err := d.finish(); err != nil {
		return err
	}
	return nil
}

// ForeignFields names the fields of a record, unless T has one of them.
func (c *typedCodec[T]) ForeignFields(data []byte) (names []string) {
	p := c.root
	if p.form == pointerForm {
		p = p.elem
	}
	var fields map[string]any
	if p.form != structForm || Text[map[string]any]().Decode(data, &fields) != nil {
		return nil
	}
	for name := range fields {
		if p.fieldIndex(name) >= 0 {
			return nil
		}
		names = append(names, name)
	}
	return names
}
