package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// JSON returns a codec that writes each value as one line of JSON, with no newline at its end
// and with map keys sorted. It follows json tags and JSON and text marshalers. Unexported fields
// and those tagged `json:"-"` are left out.
//
// Decoding matches names without regard to case, and skips names that T does not have. A field that
// is missing or null stays zero. These are errors: duplicate names, invalid UTF-8, a number that does
// not fit its field, anything after the value, and a record that is just null, unless T can be nil or
// is itself written as null.
//
// A [time.Time] is written as RFC 3339. It is also read from the other spellings that leave no doubt,
// such as "2001-02-03 16:05" or "3 Feb 2001", as UTC if they name no zone. A source's time_format and
// time_zone in the spec change that.
//
// Encoding fails for what JSON would alter: invalid UTF-8, NaN, infinities, nesting beyond 10,000
// levels, and times outside the years 0 to 9999 or with an offset that is not whole minutes.
//
// As in encoding/json, a nil slice or map is null, omitempty leaves out false, 0 and empty values,
// and a [time.Duration] is a number of nanoseconds. A number in an any decodes as a float64, except
// that an integer beyond ±2⁵³, which that would round, is an int64 or uint64 if it fits.
// There is only one null, so a pointer to a nil slice, map or pointer comes back nil.
//
// The codec is a [Checker], and reports types that JSON can never carry. It passes those that work
// one way only, as a sink or a source needs: a [fmt.Stringer] field, say, is written but cannot be read.
func JSON[T any]() Codec[T] {
	return cached(&jsonCodecs, func() Codec[T] {
		return &jsonCodec[T]{surveyJSON(reflect.TypeFor[T]()), usualTimes}
	})
}

var jsonCodecs codecCache

// These options keep all the library's fast paths. Whitespace options, marshal hooks and
// unmarshal hooks do not, so hooks are used only where they can matter.
var jsonOptions = json.JoinOptions(
	json.MatchCaseInsensitiveNames(true),
	jsonv1.MatchCaseSensitiveDelimiter(true), // or "_id" would be read as "id"
	json.Deterministic(true),
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	jsonv1.FormatDurationAsNano(true),
	jsonv1.OmitEmptyWithLegacySemantics(true), // or a pointer to "" would come back nil
)

var (
	exactIntegerOptions = json.JoinOptions(jsonOptions, json.WithUnmarshalers(json.UnmarshalFromFunc(readExactInteger)))
	checkedTimeOptions  = json.JoinOptions(jsonOptions, json.WithMarshalers(json.MarshalToFunc(refuseOddOffset)))

	plainWriters       = sync.Pool{New: func() any { return newJSONWriter(jsonOptions) }}
	checkedTimeWriters = sync.Pool{New: func() any { return newJSONWriter(checkedTimeOptions) }}
)

type jsonCodec[T any] struct {
	jsonSurvey
	times *jsonTimes
}

func (*jsonCodec[T]) Name() string   { return "json" }
func (c *jsonCodec[T]) Check() error { return c.unfit }

func (c *jsonCodec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	if c.unfit != nil {
		return dst, c.unfit
	}
	writers := &plainWriters
	if c.mayHoldOddOffset(v) {
		writers = &checkedTimeWriters
	}
	w := writers.Get().(*jsonWriter)
	w.out = dst
	if err := json.MarshalEncode(w.encoder, v); err != nil {
		return dst, explainJSON(writing, err) // the encoder is stuck inside the value, so it is not reused
	}
	line := w.out[:len(w.out)-len("\n")]
	w.out = nil
	writers.Put(w)
	return line, nil
}

// Decode needs no pool: the library has one, and a decoder kept here measures no faster.
func (c *jsonCodec[T]) Decode(data []byte, v *T) error {
	if c.unfit != nil {
		return c.unfit
	}
	options, spelled := jsonOptions, c.times.options
	if c.holdsInterface && hasLongNumber(data) {
		options, spelled = exactIntegerOptions, c.times.exactIntegerOptions
	}
	if c.times.hasFormat {
		options = spelled
	}
	err := json.Unmarshal(data, v, options)
	if err != nil && !c.times.hasFormat && isAboutTime(err) {
		*v = *new(T)
		err = json.Unmarshal(data, v, spelled)
	}
	if err != nil {
		return explainJSON(reading, err)
	}
	if jsontext.Value(data).Kind() == 'n' && !c.standsForNull(v) {
		return fmt.Errorf("json: got null, want %s", describeType(reflect.TypeFor[T]()))
	}
	return nil
}

// standsForNull reports whether *v, decoded from null, can be told from a real record.
func (c *jsonCodec[T]) standsForNull(v *T) bool {
	t := reflect.TypeFor[T]()
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface:
		return true
	}
	if !has[json.Marshaler](t) && !has[json.MarshalerTo](t) {
		return false
	}
	line, err := c.Encode(nil, v)
	return err == nil && bytes.Equal(line, []byte("null"))
}

// A jsonWriter is an encoder that sees one endless stream of values, which spares it a reset for each.
type jsonWriter struct {
	encoder *jsontext.Encoder
	out     []byte
}

func newJSONWriter(options json.Options) *jsonWriter {
	w := new(jsonWriter)
	w.encoder = jsontext.NewEncoder(w, options)
	return w
}

func (w *jsonWriter) Write(p []byte) (int, error) {
	w.out = append(w.out, p...)
	return len(p), nil
}

// mayHoldOddOffset decides whether v must go through refuseOddOffset, which slows every field.
func (s *jsonSurvey) mayHoldOddOffset(v any) bool {
	if s.holdsInterface || s.holdsIndirectTime {
		return true
	}
	for _, index := range s.timeFields {
		field := reflect.ValueOf(v).Elem()
		for _, i := range index {
			field = field.Field(i)
		}
		if hasOddOffset(as[*time.Time](field)) {
			return true
		}
	}
	return false
}

// hasOddOffset reports whether RFC 3339 would drop seconds from t's offset, and so move the instant.
// Most named zones have such an offset for dates before about 1900.
func hasOddOffset(t *time.Time) bool {
	_, offset := t.Zone()
	return offset%60 != 0
}

func refuseOddOffset(_ *jsontext.Encoder, t *time.Time) error {
	if hasOddOffset(t) {
		return errors.New("the zone offset is not whole minutes; convert the time to UTC")
	}
	return errors.ErrUnsupported // leaves the time to the library
}

const (
	maxExactFloat       = 1 << 53
	maxExactFloatDigits = 16
)

// hasLongNumber reports whether data may hold an integer that a float64 would round.
func hasLongNumber(data []byte) bool {
	digits := 0
	for _, b := range data {
		if b < '0' || b > '9' {
			digits = 0
		} else if digits++; digits == maxExactFloatDigits {
			return true
		}
	}
	return false
}

func readExactInteger(d *jsontext.Decoder, v *any) error {
	if d.PeekKind() != '0' {
		return errors.ErrUnsupported // leaves the value to the library
	}
	number, err := d.ReadValue()
	if err != nil {
		return err
	}
	if n, err := strconv.ParseInt(string(number), 10, 64); err == nil && (n > maxExactFloat || n < -maxExactFloat) {
		*v = n
		return nil
	}
	if n, err := strconv.ParseUint(string(number), 10, 64); err == nil && n > maxExactFloat {
		*v = n
		return nil
	}
	if *v, err = strconv.ParseFloat(string(number), 64); err != nil {
		return strconv.ErrRange
	}
	return nil
}
