// Package formats finds the codec that a spec or a file's name asks for, for a type that the pipeline
// gives, and says how that codec's records lie in a file.
package formats

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/internal/formats/csv"
)

// Named returns the codec with a name, or says why T cannot have it.
func Named[T any](name string) (codec.Codec[T], error) {
	if _, isJSONOnly := any(new(T)).(interface{ IsJSONOnly() }); isJSONOnly && !strings.EqualFold(name, "json") {
		return nil, fmt.Errorf("%v holds JSON, and so can have no codec but json", reflect.TypeFor[T]())
	}
	c, err := unchecked[T](strings.ToLower(name))
	if checker, ok := c.(codec.Checker); ok {
		err = checker.Check()
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// IsTable reports whether a name is csv or tsv.
func IsTable(name string) bool {
	return strings.EqualFold(name, csv.Commas) || strings.EqualFold(name, csv.Tabs)
}

func unchecked[T any](name string) (codec.Codec[T], error) {
	switch name {
	case "json":
		return codec.JSON[T](), nil
	case "text":
		return only[T](codec.Text())
	case "bytes":
		return only[T](codec.Bytes())
	case "cbor":
		return codec.CBOR[T](), nil
	case csv.Commas, csv.Tabs:
		return csv.New[T](name, csv.Options{}), nil
	case "yson":
		return yson.Text[T](), nil
	case "yson-binary":
		return yson.Binary[T](), nil
	case "protobuf":
		return protobufCodec[T]()
	}
	return nil, fmt.Errorf("there is no codec %q: use json, text, bytes, cbor, csv, tsv, yson, yson-binary or protobuf", name)
}

// only returns a codec that carries one type, if T is that type.
func only[T, Carried any](c codec.Codec[Carried]) (codec.Codec[T], error) {
	if fitting, ok := c.(codec.Codec[T]); ok {
		return fitting, nil
	}
	return nil, fmt.Errorf("%s: the codec is for %s, not %s; choose another", nameOf(c), reflect.TypeFor[Carried](), reflect.TypeFor[T]())
}

// Chosen returns the codec with a name. That is the pipeline's own if the name is empty or is its.
func Chosen[T any](own codec.Codec[T], name string) (codec.Codec[T], error) {
	if name == "" || strings.EqualFold(name, nameOf(own)) {
		return own, nil
	}
	return Named[T](name)
}

func nameOf(c any) string {
	if named, ok := c.(codec.Named); ok {
		return named.Name()
	}
	return ""
}
