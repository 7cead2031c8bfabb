package codec

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"

	"github.com/fxamacker/cbor/v2"
)

// CBOR returns the default codec for state and shuffles. What it encodes, it decodes whole,
// and equal values give equal bytes. It keeps nil apart from empty, invalid UTF-8, NaN and -0,
// and collections of any size.
//
// A struct field is stored under the name in its cbor tag, else in its json tag, else its own.
// Fields can be added and removed: a new one is zero in old data. To rename one, keep the old name
// in a cbor tag. Only `cbor:"-"` leaves a field out; `json:"-"`, omitempty and omitzero lose nothing.
// The options keyasint and toarray make the data smaller, but a toarray struct cannot change.
//
// A [time.Time] keeps its instant and its offset, in any year. It does not keep its zone's name or
// its monotonic reading. Two pointers to one value come back as pointers to two equal values.
//
// A generated protobuf message is stored in its own wire format, with its oneofs and unknown fields.
// Any other type is stored by the first pair of marshalers that it has, out of CBOR, binary, gob,
// text and JSON; these are trusted to keep everything. Giving a type such a pair changes how it is
// stored. Marshalers that a struct only gets from an embedded field are used for that field alone.
//
// Encoding fails for a cyclic value, for a recursive type nested more than 1,000 deep, and for a map
// key that would not be == to itself once decoded, such as NaN or a time in [time.Local]. A recursive
// value costs time in proportion to its size times its depth, so prefer a slice to a linked list.
//
// The codec is a [Checker], and reports each part of T that would not come back: unexported fields,
// interfaces, channels, functions, complex numbers, pointers to pointers, pointers in map keys, fields
// that share a name, half a pair of CBOR or binary marshalers, and protobuf messages with extensions.
func CBOR[T any]() Codec[T] {
	return cached(&cborCodecs, func() Codec[T] {
		c := new(cborCodec[T])
		c.cborPlan = planCBOR(reflect.TypeFor[T]())
		c.standIns.New = func() any { return reflect.New(c.root.wire).Interface() }
		return c
	})
}

var cborCodecs codecCache

// maxCBORLevels is the deepest nesting that the library can be set to decode.
const maxCBORLevels = math.MaxUint16

// The modes leave times and all marshalers but CBOR's own to the forms.
var (
	cborEncoder = must(cbor.EncOptions{
		Sort:                  cbor.SortBytewiseLexical,
		NaNConvert:            cbor.NaNConvertNone,
		NilContainers:         cbor.NilContainerAsNull,
		BinaryMarshaler:       cbor.BinaryMarshalerNone,
		TextMarshaler:         cbor.TextMarshalerNone,
		ToIndefArrayStructTag: cbor.ToIndefArrayStructTagAllowed,
	}.UserBufferEncMode())

	cborDecoder = must(cbor.DecOptions{
		MaxNestedLevels:   maxCBORLevels,
		MaxArrayElements:  math.MaxInt32,
		MaxMapPairs:       math.MaxInt32,
		UTF8:              cbor.UTF8DecodeInvalid,
		FieldNameMatching: cbor.FieldNameMatchingCaseSensitive,
		BinaryUnmarshaler: cbor.BinaryUnmarshalerNone,
		TextUnmarshaler:   cbor.TextUnmarshalerNone,
	}.DecMode())
)

func must[M any](mode M, err error) M {
	if err != nil {
		panic(err) // the options are constants
	}
	return mode
}

type cborCodec[T any] struct {
	cborPlan
	standIns sync.Pool // pointers to zero values of root.wire
}

func (*cborCodec[T]) Name() string   { return "cbor" }
func (*cborCodec[T]) Binary()        {}
func (c *cborCodec[T]) Check() error { return c.unfit }

func (c *cborCodec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	if c.unfit != nil {
		return dst, c.unfit
	}
	out, err := c.encode(dst, v)
	// The library's encoder has none of its decoder's limits. Only these values can pass them.
	if err == nil && (c.unboundedDepth || len(out)-len(dst) > math.MaxInt32) {
		err = cborDecoder.Wellformed(out[len(dst):])
	}
	if err != nil {
		return dst, explainCBOR("encode", reflect.TypeFor[T](), err)
	}
	return out, nil
}

func (c *cborCodec[T]) encode(dst []byte, v *T) ([]byte, error) {
	if c.root.direct() {
		return appendCBOR(dst, v)
	}
	standIn := c.standIns.Get()
	defer c.release(standIn)
	if err := c.root.pack(reflect.ValueOf(standIn).Elem(), reflect.ValueOf(v).Elem(), 0); err != nil {
		return nil, err
	}
	return appendCBOR(dst, standIn)
}

func (c *cborCodec[T]) Decode(data []byte, v *T) error {
	if c.unfit != nil {
		return c.unfit
	}
	if err := c.decode(data, v); err != nil {
		return explainCBOR("decode", reflect.TypeFor[T](), err)
	}
	return nil
}

func (c *cborCodec[T]) decode(data []byte, v *T) error {
	if c.root.direct() {
		return cborDecoder.Unmarshal(data, v)
	}
	standIn := c.standIns.Get()
	defer c.release(standIn)
	if err := cborDecoder.Unmarshal(data, standIn); err != nil {
		return err
	}
	return c.root.unpack(reflect.ValueOf(v).Elem(), reflect.ValueOf(standIn).Elem(), 0)
}

func (c *cborCodec[T]) release(standIn any) {
	reflect.ValueOf(standIn).Elem().SetZero()
	c.standIns.Put(standIn)
}

// bufferHeaders own no memory. They are pooled because one on the stack would escape.
var bufferHeaders = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func appendCBOR(dst []byte, v any) ([]byte, error) {
	buffer := bufferHeaders.Get().(*bytes.Buffer)
	*buffer = *bytes.NewBuffer(dst)
	err := cborEncoder.MarshalToBuffer(v, buffer)
	dst = buffer.Bytes()
	*buffer = bytes.Buffer{}
	bufferHeaders.Put(buffer)
	return dst, err
}

func explainCBOR(verb string, t reflect.Type, err error) error {
	if e, ok := errors.AsType[*cbor.UnmarshalTypeError](err); ok {
		// The library spells out a stand-in's whole definition, which means nothing to the user.
		if strings.Contains(e.StructFieldName, "struct {") {
			e.StructFieldName = e.StructFieldName[strings.LastIndex(e.StructFieldName, "}.")+len("}."):]
		}
		if strings.Contains(e.GoType, "struct {") {
			e.GoType = "struct"
		}
	}
	return fmt.Errorf("cbor: cannot %s %s: %w", verb, typeName(t), unprefixed{err})
}

// unprefixed drops the library's own "cbor: " from the start of an error.
type unprefixed struct{ error }

func (e unprefixed) Error() string { return strings.TrimPrefix(e.error.Error(), "cbor: ") }
func (e unprefixed) Unwrap() error { return e.error }
