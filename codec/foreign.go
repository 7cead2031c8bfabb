package codec

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ForeignFields names the fields of a record, unless T has one of them. Each is put to the library
// alone, since that has the rules for names.
func (*jsonCodec[T]) ForeignFields(data []byte) (names []string) {
	var fields map[string]jsontext.Value
	if json.Unmarshal(data, &fields) != nil {
		return nil
	}
	for name := range fields {
		alone, _ := json.Marshal(map[string]any{name: nil}) // the name has been read as JSON
		if !errors.Is(json.Unmarshal(alone, new(T), jsonOptions, json.RejectUnknownMembers(true)), json.ErrUnknownName) {
			return nil
		}
		names = append(names, name)
	}
	return names
}

var cborFieldFinder = func() cbor.DecMode {
	options := cborDecoder.DecOptions()
	options.ExtraReturnErrors = cbor.ExtraDecErrorUnknownField
	return must(options.DecMode())
}()

// ForeignFields is as for JSON.
func (c *cborCodec[T]) ForeignFields(data []byte) (names []string) {
	var fields map[any]cbor.RawMessage
	if cborDecoder.Unmarshal(data, &fields) != nil {
		return nil
	}
	for name := range fields {
		alone, _ := appendCBOR(nil, map[any]any{name: nil}) // the name has been read as CBOR
		if _, isUnknown := errors.AsType[*cbor.UnknownFieldError](cborFieldFinder.Unmarshal(alone, reflect.New(c.root.wire).Interface())); !isUnknown {
			return nil
		}
		names = append(names, fmt.Sprint(name))
	}
	return names
}
