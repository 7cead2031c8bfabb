package spec

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"math/big"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A scalar is a family of types that are written as one value.
type scalar struct {
	want  string
	parse func(text string, target reflect.Value) error
}

// advice is an error that holds no part of the value, so it can be shown even for a secret.
type advice string

func (a advice) Error() string { return string(a) }

// errMalformed leaves it at saying what was wanted.
const errMalformed = advice("")

var (
	textScalar     = scalar{"text", parseText}
	boolScalar     = scalar{"true or false", parseBool}
	integerScalar  = scalar{"a whole number", parseInteger}
	floatScalar    = scalar{"a number such as 1.5", parseFloat}
	durationScalar = scalar{"a duration such as 500ms, 30s or 1h30m", parseDuration}
	timeScalar     = scalar{"a time such as 2026-01-31 or 2026-01-31T09:00:00Z", parseTime}
	sizeScalar     = scalar{wantSize, parseSizeInto}
)

// scalarFor returns nil if t is not written as one value.
func scalarFor(t reflect.Type) *scalar {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return &durationScalar
	case reflect.TypeFor[time.Time]():
		return &timeScalar
	case reflect.TypeFor[Bytes]():
		return &sizeScalar
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return &scalar{"a valid " + t.String(), unmarshalText}
	}
	switch k := t.Kind(); {
	case k == reflect.String, isByteSlice(t):
		return &textScalar
	case k == reflect.Bool:
		return &boolScalar
	case reflect.Int <= k && k <= reflect.Uint64:
		return &integerScalar
	case k == reflect.Float32, k == reflect.Float64:
		return &floatScalar
	}
	return nil
}

func isByteSlice(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]()
}

func parseText(text string, target reflect.Value) error {
	target.Set(reflect.ValueOf(text).Convert(target.Type()))
	return nil
}

// unmarshalText starts from a zero value, because a type may reuse the memory that it holds.
func unmarshalText(text string, target reflect.Value) error {
	fresh := reflect.New(target.Type())
	if target.Kind() == reflect.Map {
		fresh.Elem().Set(reflect.MakeMap(target.Type()))
	}
	if err := fresh.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text)); err != nil {
		return err
	}
	target.Set(fresh.Elem())
	return nil
}

func parseBool(text string, target reflect.Value) error {
	switch fold(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		target.SetBool(true)
	case "false", "no", "off", "0":
		target.SetBool(false)
	default:
		return errMalformed
	}
	return nil
}

var (
	decimalNumber  = regexp.MustCompile(`^[-+]?(\d+(_\d+)*(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?$`)
	prefixedNumber = regexp.MustCompile(`^[-+]?0[xXoObB]`)
	groupedNumber  = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.,' ]\d{3})+$`)
	leadingZero    = regexp.MustCompile(`^[-+]?0[\d_]`)
)

const errGrouped = advice("leave out the thousands separators")

// exactNumber reads a number with no rounding, or returns nil. A leading zero is not octal.
func exactNumber(text string) *big.Rat {
	if prefixedNumber.MatchString(text) {
		if whole, ok := new(big.Int).SetString(text, 0); ok {
			return new(big.Rat).SetInt(whole)
		}
	} else if decimalNumber.MatchString(text) {
		number, _ := new(big.Rat).SetString(strings.ReplaceAll(text, "_", ""))
		return number
	}
	return nil
}

func parseInteger(text string, target reflect.Value) error {
	text = strings.TrimSpace(text)
	if groupedNumber.MatchString(text) { // 1.000 is one to some and a thousand to others
		return errGrouped
	}
	number := exactNumber(text)
	if number == nil || !number.IsInt() {
		return errMalformed
	}
	whole, unusedBits := number.Num(), 64-target.Type().Bits()
	if target.CanUint() {
		if !whole.IsUint64() || target.OverflowUint(whole.Uint64()) {
			return advice(fmt.Sprintf("it must be from 0 to %d", uint64(math.MaxUint64)>>unusedBits))
		}
		target.SetUint(whole.Uint64())
		return nil
	}
	if !whole.IsInt64() || target.OverflowInt(whole.Int64()) {
		greatest := int64(math.MaxInt64) >> unusedBits
		return advice(fmt.Sprintf("it must be from %d to %d", -greatest-1, greatest))
	}
	target.SetInt(whole.Int64())
	return nil
}

func parseFloat(text string, target reflect.Value) error {
	text = fold(strings.TrimSpace(text))
	exact := exactNumber(text)
	if exact == nil {
		// YAML spells the values that have no digits with a dot, and Go without.
		text = strings.NewReplacer(".inf", "inf", ".nan", "nan").Replace(text)
	} else if exact.IsInt() {
		text = exact.Num().String()
	}
	number, err := strconv.ParseFloat(text, target.Type().Bits())
	switch {
	case errors.Is(err, strconv.ErrRange), number == 0 && exact != nil && exact.Sign() != 0:
		return advice("it is beyond the range of a " + target.Kind().String())
	case err != nil:
		return errMalformed
	}
	target.SetFloat(number)
	return nil
}

var spaceByUnit = regexp.MustCompile(` *(\pL+) *`)

func parseDuration(text string, target reflect.Value) error {
	text = strings.TrimSpace(text)
	duration, err := time.ParseDuration(spaceByUnit.ReplaceAllString(text, "$1"))
	if err == nil {
		target.SetInt(int64(duration))
		return nil
	}
	switch number := exactNumber(text); {
	case number != nil && number.Sign() == 0:
		target.SetInt(0)
		return nil
	case number != nil:
		return advice("it has no unit, so add ms, s, m or h")
	case strings.Contains(err.Error(), "unknown unit"):
		return advice("the units are ns, us, ms, s, m and h, and a day is 24h")
	}
	return errMalformed
}

// A time with no zone is in UTC, as in YAML.
var timeLayouts = []string{
	time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05", time.DateTime, time.DateOnly, "2006/01/02",
}

func parseTime(text string, target reflect.Value) error {
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, strings.ToUpper(strings.TrimSpace(text))); err == nil {
			target.Set(reflect.ValueOf(t))
			return nil
		}
	}
	return errMalformed
}

func parseSizeInto(text string, target reflect.Value) error {
	size, err := parseSize(text)
	if err == nil {
		target.SetInt(int64(size))
	}
	return err
}

// guessType reads unquoted text that has no type to go by. What a number would spoil, such as 007
// or a very long integer, stays text.
func guessType(text string) any {
	switch fold(text) {
	case "true":
		return true
	case "false":
		return false
	}
	if leadingZero.MatchString(text) {
		return text
	}
	if whole, err := strconv.ParseInt(text, 0, 0); err == nil {
		return int(whole)
	}
	if strings.ContainsAny(text, ".eE") && decimalNumber.MatchString(text) {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number
		}
	}
	return text
}
