package pgtable

import (
	"encoding"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
)

// A spelling is how the values of a Go type are written as text, and read from it.
type spelling struct {
	get func(reflect.Value) (string, error)
	set func(reflect.Value, string) error
}

// A fitting returns the text that a column gives back for the one that it is given.
type fitting func(string) (string, error)

// convertText serves the columns whose values travel as text.
func convertText(t reflect.Type, c *column, isExact bool) (conversion, error) {
	fit, err := fittingOf(c)
	if err != nil {
		return conversion{}, err
	}
	spell := spellingOf(t, c.TypeName)
	if spell == nil {
		return conversion{}, errMismatch
	}
	zero := reflect.Zero(t)
	return conversion{
		wire: wireText,
		// 1.5 equals 1.50, and a numeric with no scale keeps either as it is.
		isLoose: c.IsLoose || c.TypeName == "numeric" && c.Modifier < 0 && !zero.CanInt() && !zero.CanUint(),
		write: func(dst []byte, v reflect.Value) ([]byte, error) {
			text, err := spell.get(v)
			if err != nil {
				return nil, err
			}
			held, err := fit(text)
			if err == nil && isExact && held != text && !spell.readsAs(t, held, text) {
				err = fmt.Errorf("%.100q would read back as %.100q: make it that first", text, held)
			}
			return append(dst, held...), err
		},
		read: func(src []byte, v reflect.Value) error { return spell.set(v, string(src)) },
	}, nil
}

func (s *spelling) readsAs(t reflect.Type, held, text string) bool {
	back := reflect.New(t).Elem()
	if s.set(back, held) != nil {
		return false
	}
	again, err := s.get(back)
	return err == nil && again == text
}

type textMarshaler interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

func spellingOf(t reflect.Type, columnType string) *spelling {
	switch zero := reflect.Zero(t); {
	case columnType == "numeric" && (zero.CanInt() || zero.CanUint() || zero.CanFloat()):
		return &spelling{formatNumber, parseNumber}
	case t != timeType && reflect.PointerTo(t).Implements(reflect.TypeFor[textMarshaler]()):
		return &marshaledSpelling
	case t.Kind() == reflect.String:
		return &stringSpelling
	case columnType == "uuid" && t.Kind() == reflect.Array && isBytes(t) && t.Len() == 16:
		return &uuidSpelling
	}
	return nil
}

var (
	stringSpelling = spelling{
		get: func(v reflect.Value) (string, error) { return v.String(), nil },
		set: func(v reflect.Value, text string) error {
			v.SetString(text)
			return nil
		},
	}
	marshaledSpelling = spelling{
		get: func(v reflect.Value) (string, error) {
			text, err := v.Addr().Interface().(textMarshaler).MarshalText()
			return string(text), err
		},
		set: func(v reflect.Value, text string) error {
			return v.Addr().Interface().(textMarshaler).UnmarshalText([]byte(text))
		},
	}
	uuidSpelling = spelling{
		get: func(v reflect.Value) (string, error) {
			return pgtype.UUID{Bytes: [16]byte(v.Bytes()), Valid: true}.String(), nil
		},
		set: func(v reflect.Value, text string) error {
			var id pgtype.UUID
			err := id.Scan(text)
			copy(v.Bytes(), id.Bytes[:])
			return err
		},
	}
)

func formatNumber(v reflect.Value) (string, error) {
	switch {
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), nil
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), nil
	case v.Float() == 0: // a numeric has no -0
		return "0", nil
	}
	return strconv.FormatFloat(v.Float(), 'f', -1, v.Type().Bits()), nil
}

func parseNumber(v reflect.Value, text string) error {
	if whole, fraction, _ := strings.Cut(text, "."); strings.Trim(fraction, "0") == "" {
		text = whole
	}
	switch bits := v.Type().Bits(); {
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, bits)
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, bits)
		v.SetUint(n)
		return err
	default:
		f, err := strconv.ParseFloat(text, bits)
		v.SetFloat(f)
		return err
	}
}

// modifierBase is what the catalog adds to a length, or to a precision and scale.
const modifierBase = 4

func fittingOf(c *column) (fitting, error) {
	switch name := c.TypeName; {
	case c.Labels != nil:
		return func(text string) (string, error) {
			if !slices.Contains(c.Labels, text) {
				return "", fmt.Errorf("%.100q is not one of its labels", text)
			}
			return text, nil
		}, nil
	case name == "text" || name == "citext" || name == "varchar" || name == "bpchar":
		return fitText(c.Modifier-modifierBase, name == "bpchar"), nil
	case name == "uuid":
		return fitUUID, nil
	case name == "numeric":
		return fitNumeric(c.Modifier - modifierBase)
	}
	return nil, errMismatch
}

func checkText(text string) error {
	switch {
	case strings.IndexByte(text, 0) >= 0:
		return errors.New("the text has a NUL character, which only a bytea column can hold")
	case !utf8.ValidString(text):
		return errors.New("the text is not valid UTF-8, so only a bytea column can hold it")
	}
	return nil
}

// fitText has no limit if the length is negative.
func fitText(length int, isPadded bool) fitting {
	return func(text string) (string, error) {
		if isPadded {
			text = strings.TrimRight(text, " ")
		}
		if length >= 0 && len(text) > length && utf8.RuneCountInString(text) > length {
			return "", fmt.Errorf("the text has %d characters", utf8.RuneCountInString(text))
		}
		return text, checkText(text)
	}
}

func fitUUID(text string) (string, error) {
	var id pgtype.UUID
	err := id.Scan(text)
	// pgx does not look at what is in the places of the hyphens.
	if held := id.String(); err == nil && (strings.EqualFold(text, held) || len(text) < len(held)) {
		return held, nil
	}
	return "", fmt.Errorf("%.100q is not a UUID", text)
}

var decimal = regexp.MustCompile(`^[+-]?[0-9]+(\.[0-9]+)?$`)

// fitNumeric takes the precision above the scale's 16 bits, or a negative number if there are none.
func fitNumeric(modifier int) (fitting, error) {
	const mostDigits = 16383 // that the server takes after the point
	precision, scale := modifier>>16, modifier&0xffff
	if modifier >= 0 && scale > precision {
		return nil, errors.New("its scale must be from 0 to its precision")
	}
	return func(text string) (string, error) {
		if len(text) > mostDigits || !decimal.MatchString(text) {
			return "", fmt.Errorf("%.100q is not a plain decimal number", text)
		}
		_, fraction, _ := strings.Cut(text, ".")
		places := scale
		if modifier < 0 {
			places = len(fraction)
		}
		number, _ := new(big.Rat).SetString(text)
		held := number.FloatString(places) // halves go away from zero, as on the server
		if strings.Trim(held, "-0.") == "" {
			held = strings.TrimPrefix(held, "-")
		}
		if whole, _, _ := strings.Cut(strings.TrimLeft(held, "-0"), "."); modifier >= 0 && len(whole) > precision-scale {
			return "", fmt.Errorf("%.100s is out of its range", text)
		}
		return held, nil
	}, nil
}
