package formats

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/weirstream/weir/connect"
)

// jsonFraming is lines, unless the input starts as an array of records of a type. Where a record can
// itself be an array, that could as well be its first line, so it is always lines.
func jsonFraming(record reflect.Type) connect.Framing {
	for record.Kind() == reflect.Pointer {
		record = record.Elem()
	}
	firstBytes := `"-0123456789tf`
	switch record.Kind() {
	case reflect.Slice, reflect.Array, reflect.Interface:
		return connect.Framing{}
	case reflect.Struct, reflect.Map:
		firstBytes = "{"
	}
	return connect.Framing{
		Look: func(start []byte, atEnd bool) (connect.Verdict, error) {
			return lookForArray(start, firstBytes, atEnd), nil
		},
		Variant: &connect.Framing{
			Name:        "json-array",
			NewSplitter: func(limit int) connect.Splitter { return &arraySplitter{limit: limit} },
		},
	}
}

// maxSpaceBytes is how much white space is held while waiting to see what follows a bracket.
const maxSpaceBytes = 1 << 20

// lookForArray wants the start of an element too, so that a first line such as "[INFO] starting" or
// "[]" stays one bad line among good ones.
func lookForArray(start []byte, firstBytes string, atEnd bool) connect.Verdict {
	start, atEnd = start[:min(len(start), maxSpaceBytes)], atEnd || len(start) >= maxSpaceBytes
	rest, isOpen := bytes.CutPrefix(afterSpace(start), []byte("["))
	rest, isClosed := bytes.CutPrefix(afterSpace(rest), []byte("]"))
	switch rest = afterSpace(rest); {
	case len(rest) == 0 && !atEnd && (isOpen || !isClosed):
		return connect.Unsure
	case isOpen && (len(rest) == 0 || !isClosed && strings.IndexByte(firstBytes, rest[0]) >= 0):
		return connect.IsVariant
	}
	return connect.IsUsual
}

func afterSpace(data []byte) []byte {
	for len(data) > 0 && isSpace(data[0]) {
		data = data[1:]
	}
	return data
}

func isSpace(b byte) bool { return b == ' ' || b == '\n' || b == '\r' || b == '\t' }

var (
	errArrayCutShort = errors.New("json: the array has no end, so it is cut short or has an unclosed bracket; " +
		"wait until the file is complete, or mend it")
	errAfterArray = errors.New("json: something follows the end of the array; save the file as one array, or as one record on each line")
	errOpenString = errors.New("json: a string runs past the end of its line, so the end of the element cannot be found; mend its quotes")
	errStrayBrace = errors.New("json: a } closes nothing, so the end of the element cannot be found; mend its brackets")
)

// An arraySplitter cuts the elements of an array, and leaves it to the codec to judge them.
//
// A frame is an element with the [ or comma before it, and the last ] is never taken. So the data at
// any position says whether the array is still open, and a new splitter needs to be told nothing.
type arraySplitter struct {
	limit int
	// passing follows an element that is over the limit.
	passing *elementScan
}

func (s *arraySplitter) Split(data []byte, atEnd bool) (connect.Frame, error) {
	if s.passing != nil {
		return s.pass(data, 0, atEnd)
	}
	start, err := elementStart(data, atEnd)
	if start == 0 {
		return connect.Frame{}, err
	}
	size, hasEnded, err := new(elementScan).advance(data[start:min(len(data), start+s.limit+len(","))])
	switch {
	case err != nil:
		return connect.Frame{}, err
	case size > s.limit:
		s.passing = new(elementScan)
		return s.pass(data, start, atEnd)
	case !hasEnded:
		return connect.Frame{}, unended(atEnd)
	case size == 0: // after a last comma, or in []
		return connect.Frame{Kind: connect.FillerFrame, Size: start}, nil
	}
	for size += start; isSpace(data[size-1]); {
		size--
	}
	return connect.Frame{Kind: connect.RecordFrame, Size: size, Value: data[start:size]}, nil
}

// elementStart returns where the next element starts, or 0 if there is none yet. Arrays that follow
// each other, as those of joined files do, are read as one.
func elementStart(data []byte, atEnd bool) (int, error) {
	seen := data[:min(len(data), maxSpaceBytes)]
	rest, isClosed := bytes.CutPrefix(afterSpace(seen), []byte("]"))
	rest = afterSpace(rest)
	switch {
	case len(rest) > 0 && isClosed && rest[0] != '[':
		return 0, errAfterArray
	case len(rest) > 0 && len(afterSpace(rest[1:])) > 0:
		return len(seen) - len(afterSpace(rest[1:])), nil
	case len(seen) == maxSpaceBytes:
		return 0, fmt.Errorf("json: %d bytes of white space follow each other; remove them", maxSpaceBytes)
	case isClosed && len(rest) == 0:
		return 0, nil
	}
	return 0, unended(atEnd)
}

func unended(atEnd bool) error {
	if atEnd {
		return errArrayCutShort
	}
	return nil
}

// pass takes a piece of an overlong element, which starts or goes on at data[start].
func (s *arraySplitter) pass(data []byte, start int, atEnd bool) (connect.Frame, error) {
	if len(data) == 0 {
		return connect.Frame{}, unended(atEnd)
	}
	size, hasEnded, err := s.passing.advance(data[start:])
	if err != nil {
		return connect.Frame{}, err
	}
	if hasEnded {
		s.passing = nil
	}
	frame := piece(data[:start+size], hasEnded)
	frame.Value = frame.Value[start:]
	return frame, nil
}

// An elementScan finds the comma or ] after an element, from piece to piece. The JSON library would
// hold all of an element to do so, and give up at one that is only invalid, as with NaN.
type elementScan struct {
	depth             int
	inString, escaped bool
}

// structural marks the bytes that the scan must look at.
var structural = [256]bool{'"': true, '\\': true, '\n': true, ',': true, '[': true, ']': true, '{': true, '}': true}

func (s *elementScan) advance(data []byte) (size int, hasEnded bool, err error) {
	for i, b := range data {
		switch {
		case !structural[b] && !s.escaped:
		case s.inString && b == '\n':
			return 0, false, errOpenString
		case s.inString:
			s.inString, s.escaped = s.escaped || b != '"', !s.escaped && b == '\\'
		case b == '"':
			s.inString = true
		case b == '[' || b == '{':
			s.depth++
		case s.depth > 0 && (b == ']' || b == '}'):
			s.depth--
		case b == '}':
			return 0, false, errStrayBrace
		case s.depth == 0 && (b == ',' || b == ']'):
			return i, true, nil
		}
	}
	return len(data), false, nil
}
