package csv

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jszwec/csvutil"
)

var errAllNil = errors.New("every field is nil, so the row would be read as a blank line; set one")

// An encoder is the writer of its own csvutil.Encoder, and makes a row of the cells that that gives it.
type encoder struct {
	*shape
	delimiter    byte
	decimalComma bool
	speller      *csvutil.Encoder

	// value points to what is being appended to row.
	value any
	row   []byte
}

var timeMarshaler = csvutil.MarshalFunc(func(t time.Time) ([]byte, error) {
	if _, offset := t.Zone(); offset%60 != 0 { // RFC 3339 would drop the seconds, and so move the instant
		t = t.UTC()
	}
	return t.MarshalText()
})

func newEncoder(s *shape, delimiter byte, decimalComma bool) *encoder {
	e := &encoder{shape: s, delimiter: delimiter, decimalComma: decimalComma}
	e.speller = csvutil.NewEncoder(e)
	e.speller.Tag, e.speller.AutoHeader = nameTag, false
	e.speller.WithMarshalers(timeMarshaler)
	return e
}

func (e *encoder) encode(dst []byte, v any) ([]byte, error) {
	if record := reflect.ValueOf(v).Elem(); record.Kind() == reflect.Pointer && record.IsNil() {
		return dst, errors.New("csv: the record is nil")
	}
	e.value, e.row = v, dst
	err := e.speller.Encode(v)
	row := e.row
	if e.value, e.row = nil, nil; err != nil {
		return dst, fmt.Errorf("csv: %w", err)
	}
	return row, nil
}

// Write is called by the speller.
func (e *encoder) Write(cells []string) (err error) {
	for i := range cells {
		if cells[i], err = e.respell(&e.columns[i], cells[i]); err != nil {
			return fmt.Errorf("column %q: %w", e.columns[i].name, err)
		}
	}
	// One pair of quotes keeps the row from being taken for a blank line, or for a header.
	marked := -1
	if !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
		if marked = slices.IndexFunc(e.columns, e.keepsValueIfQuoted); marked < 0 {
			return errAllNil
		}
	} else if len(cells) > 1 && e.columnNamed(cells[0]) >= 0 {
		marked = 0
	}
	for i, cell := range cells {
		if i > 0 {
			e.row = append(e.row, e.delimiter)
		}
		c := &e.columns[i]
		isEmptyText := cell == "" && c.mayBeNil() && c.kind == textCell && e.isSet(c)
		e.row = appendCell(e.row, cell, i == marked || isEmptyText)
	}
	return nil
}

func (c *column) mayBeNil() bool { return c.isPointer || len(c.behind) > 0 }

func (e *encoder) isSet(c *column) bool {
	if !c.mayBeNil() {
		return true
	}
	field := fieldOf(e.value, c.index)
	return field.IsValid() && (!c.isPointer || !field.IsNil())
}

func (e *encoder) keepsValueIfQuoted(c column) bool { return c.kind != textCell || e.isSet(&c) }

func (e *encoder) respell(c *column, cell string) (string, error) {
	switch {
	case c.kind == textCell && !utf8.ValidString(cell):
		return "", fmt.Errorf("%s is not UTF-8; make the field a []byte", shown(cell))
	case c.kind == textCell:
		return disarm(cell), nil
	case cell == "" && e.isSet(c): // csvutil heeds omitempty, but a zero is a number like any other
		return c.kind.placeholder(), nil
	case c.kind == floatCell && cell != "":
		return e.respellFloat(cell)
	}
	return cell, nil
}

// respellFloat keeps exponents for the very large and the very small, where csvutil has one from a million on.
func (e *encoder) respellFloat(cell string) (string, error) {
	if strings.ContainsAny(cell, "EIN") {
		number, _ := strconv.ParseFloat(cell, 64)
		switch size := math.Abs(number); {
		case math.IsNaN(number) || math.IsInf(number, 0):
			return "", fmt.Errorf("%s is not a number that a cell can hold; use a nil pointer for none", cell)
		case size >= 1e-6 && size < 1e21:
			cell = strconv.FormatFloat(number, 'f', -1, 64)
		}
	}
	if e.decimalComma {
		return strings.Replace(cell, ".", ",", 1), nil
	}
	return cell, nil
}
