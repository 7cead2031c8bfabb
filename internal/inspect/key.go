package inspect

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirstream/weir/internal/keys"
)

// parseKey returns the routed form of a key that is spelled as a string itself, and otherwise as JSON.
func parseKey(layout *keys.Layout, text string) ([]byte, error) {
	key := reflect.New(layout.Type())
	if key.Elem().Kind() == reflect.String {
		key.Elem().SetString(text)
		return layout.RoutedValue(key.Elem().Interface())
	}
	read := func(data []byte) error {
		return json.Unmarshal(data, opened(key), json.MatchCaseInsensitiveNames(true), json.RejectUnknownMembers(true), plainJSON)
	}
	// A key that JSON has as a string, such as a UUID, needs no quotes.
	if quoted, _ := jsontext.AppendQuote(nil, text); text == "null" || read([]byte(text)) != nil && read(quoted) != nil {
		return nil, fmt.Errorf("%q is not a key of type %v: write it as JSON, in the form of %s", text, layout.Type(), jsonOf(opened(reflect.New(layout.Type()))))
	}
	return layout.RoutedValue(key.Elem().Interface())
}

// keyJSON shows the encoding at the start of some bytes, in the form that parseKey takes.
func keyJSON(layout *keys.Layout, encoded []byte) jsontext.Value {
	key := reflect.New(layout.Type())
	if key.Elem().Set(reflect.ValueOf(layout.Value(encoded))); key.Elem().Kind() == reflect.String {
		return jsonOf(key.Elem().String())
	}
	return jsonOf(opened(key))
}

// opened returns a pointer to a key through which JSON reaches all its fields, since the unexported
// ones are part of the key too.
func opened(pointer reflect.Value) any {
	return reflect.NewAt(exported(pointer.Type().Elem()), pointer.UnsafePointer()).Interface()
}

// exported returns a type that lies in memory as t does, and hides no field.
func exported(t reflect.Type) reflect.Type {
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return t
	}
	var fields []reflect.StructField
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name = cmp.Or(strings.TrimPrefix(name, "-"), f.Name); f.Name == "_" {
			name = "-"
		}
		fields = append(fields, reflect.StructField{
			Name: "F" + strconv.Itoa(len(fields)), Type: exported(f.Type), Tag: reflect.StructTag("json:" + strconv.Quote(name)),
		})
	}
	return reflect.StructOf(fields)
}
