package formats

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/weirstream/weir/codec"
)

// A fieldMatcher is a codec that passes over the fields which its type lacks.
type fieldMatcher interface {
	// ForeignFields names the fields of a record that decodes, unless the type has one of them.
	ForeignFields(data []byte) []string
}

// Decode decodes a source's record. One that has fields, of which T has none, is from some other
// stream, and would pass for a record of zeros. State is not held to this, since a type may outgrow its entries.
func Decode[T any](c codec.Codec[T], data []byte, v *T) error {
	if err := c.Decode(data, v); err != nil {
		return err
	}
	record := reflect.Indirect(reflect.ValueOf(v).Elem())
	if record.Kind() != reflect.Struct || !record.IsZero() || record.Type().Size() == 0 {
		return nil
	}
	matcher, ok := c.(fieldMatcher)
	if !ok {
		return nil
	}
	names := matcher.ForeignFields(data)
	if len(names) == 0 {
		return nil
	}
	const mostShown = 5
	slices.Sort(names)
	return fmt.Errorf("%s: %v has none of the record's fields, such as %.40q; check that this is the right input, and the struct's tags",
		nameOf(c), record.Type(), names[:min(len(names), mostShown)])
}
