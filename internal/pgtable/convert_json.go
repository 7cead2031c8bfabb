package pgtable

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/deep"
)

var jsonCodec = codec.JSON[any]()

// convertJSON takes a string or a slice of bytes for JSON that is already written, and writes any other value.
func convertJSON(t reflect.Type, isBinary, isExact bool) (conversion, error) {
	c := conversion{wire: wireText, isLoose: true}
	var write func(dst []byte, v reflect.Value) ([]byte, error)
	switch isString := t.Kind() == reflect.String; {
	case !isString && (t.Kind() != reflect.Slice || !isBytes(t)):
		write, c.read = writeAsJSON(isExact), readFromJSON
	case isBinary && isExact:
		return c, errors.New("state would not read back the same, since jsonb rewrites its text, so make the column json")
	case isString:
		write = func(dst []byte, v reflect.Value) ([]byte, error) { return append(dst, v.String()...), nil }
		c.read = func(src []byte, v reflect.Value) error { return stringSpelling.set(v, string(src)) }
	default:
		write, c.read = bytesConversion.write, bytesConversion.read
	}
	c.write = func(dst []byte, v reflect.Value) ([]byte, error) {
		all, err := write(dst, v)
		if err != nil {
			return nil, err
		}
		return all, checkJSON(all[len(dst):], isBinary)
	}
	return c, nil
}

func writeAsJSON(isExact bool) func([]byte, reflect.Value) ([]byte, error) {
	return func(dst []byte, v reflect.Value) ([]byte, error) {
		pointer := v.Addr().Interface()
		all, err := jsonCodec.Encode(dst, &pointer)
		if err != nil || !isExact {
			return all, err
		}
		back := reflect.New(v.Type())
		if err := readFromJSON(all[len(dst):], back.Elem()); err != nil {
			return nil, err
		}
		if !deep.Equal(pointer, back.Interface()) {
			return nil, fmt.Errorf("the %v would not read back the same from JSON: export its fields, leave none out, and use no any", v.Type())
		}
		return all, nil
	}
}

func readFromJSON(src []byte, v reflect.Value) error {
	return json.Unmarshal(src, v.Addr().Interface(), json.MatchCaseInsensitiveNames(true), jsonv1.FormatDurationAsNano(true))
}

// checkJSON keeps well within the server's stack, and within what jsonb's numbers can be.
func checkJSON(text []byte, isBinary bool) error {
	const mostDepth, mostDigits = 500, 5000
	if !jsontext.Value(text).IsValid() {
		return fmt.Errorf("%.100q is not valid JSON", text)
	}
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(text)); ; {
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case decoder.StackDepth() > mostDepth:
			return fmt.Errorf("the JSON is nested more than %d deep", mostDepth)
		case isBinary && token.Kind() == '"':
			if err := checkText(token.String()); err != nil {
				return err
			}
		case isBinary && token.Kind() == '0':
			digits, after, _ := strings.Cut(strings.ToLower(token.String()), "e")
			if exponent, _ := strconv.Atoi(after); len(digits) > mostDigits || exponent > mostDigits || exponent < -mostDigits {
				return fmt.Errorf("the number %.100s is out of its range", token)
			}
		}
	}
}
