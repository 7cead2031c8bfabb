package codec

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on the parts of a message that come from the record.
const (
	maxValueRunes = 40
	maxPathRunes  = 100
	maxCauseRunes = 200
)

type direction int

const (
	reading direction = iota
	writing
)

// A jsonError rewords an error of the library, which picks between two wordings anew in each process.
// It wraps the original, so that a mark on a marshaler's error is still found.
type jsonError struct {
	message string
	cause   error
}

func (e *jsonError) Error() string { return e.message }
func (e *jsonError) Unwrap() error { return e.cause }

func explainJSON(dir direction, err error) error {
	var field jsontext.Pointer
	var cause string
	switch e := err.(type) {
	case *json.SemanticError:
		field, cause = e.JSONPointer, explainMismatch(dir, e)
	case *jsontext.SyntacticError:
		field, cause = e.JSONPointer, explainSyntax(dir, e)
	default:
		cause = stableText(err)
	}
	if field == "" {
		return &jsonError{"json: " + cause, err}
	}
	return &jsonError{fmt.Sprintf("json: field %q: %s", fieldPath(field), cause), err}
}

func explainSyntax(dir direction, e *jsontext.SyntacticError) string {
	switch {
	case errors.Is(e, jsontext.ErrDuplicateName):
		return "the name appears twice"
	case dir == writing:
		return stableText(e.Err) // an offset into output that nobody sees would not help
	case errors.Is(e, io.ErrUnexpectedEOF):
		return fmt.Sprintf("unexpected end of record at byte %d", e.ByteOffset)
	}
	return fmt.Sprintf("%s at byte %d", stableText(e.Err), e.ByteOffset)
}

func explainMismatch(dir direction, e *json.SemanticError) string {
	want := describeType(e.GoType)
	if dir == writing {
		if e.Err == nil {
			return "cannot encode " + want
		}
		return fmt.Sprintf("cannot encode %s: %s", want, stableText(e.Err))
	}

	got := describeValue(e)
	badTime, isBadTime := errors.AsType[timeError](e.Err)
	switch {
	case isBadTime:
		return badTime.Error()
	case e.Err == strconv.ErrRange:
		return fmt.Sprintf("%s is out of range for %s", got, want)
	case e.Err == nil, e.Err == strconv.ErrSyntax:
		return fmt.Sprintf("got %s, want %s", got, want)
	}
	return fmt.Sprintf("cannot decode %s: %s", want, stableText(e.Err))
}

func describeValue(e *json.SemanticError) string {
	if len(e.JSONValue) > 0 {
		return shorten(string(e.JSONValue), maxValueRunes)
	}
	switch e.JSONKind {
	case 'n':
		return "null"
	case 't', 'f':
		return "a boolean"
	case '"':
		return "a string"
	case '0':
		return "a number"
	case '{', '}':
		return "an object"
	case '[', ']':
		return "an array"
	}
	return "the value"
}

func describeType(t reflect.Type) string {
	switch t {
	case nil:
		return "the value"
	case reflect.TypeFor[time.Duration]():
		return "time.Duration in nanoseconds"
	}
	return shorten(typeName(t), maxPathRunes)
}

// fieldPath turns /items/0/price into items.0.price.
func fieldPath(p jsontext.Pointer) string {
	var names []string
	for name := range p.Tokens() {
		names = append(names, name)
	}
	return shorten(strings.Join(names, "."), maxPathRunes)
}

// stableText also settles the library's wording inside the error of a marshaler that called it.
func stableText(err error) string {
	if err == nil {
		return "invalid JSON"
	}
	return shorten(strings.ReplaceAll(err.Error(), "json: unable to ", "json: cannot "), maxCauseRunes)
}

// shorten returns valid UTF-8 of at most limit runes, and a mark if there were more.
func shorten(s string, limit int) string {
	s = strings.ToValidUTF8(s, "\uFFFD")
	for offset := range s {
		if limit--; limit < 0 {
			return s[:offset] + "…"
		}
	}
	return s
}
