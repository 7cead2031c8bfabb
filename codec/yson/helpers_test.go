package yson_test

import (
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
)

// A failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

type point struct{ X, Y int8 }

// A level is a number that is written as a word.
type level int

var errNoSuchLevel = errors.New("no such level")

func (l level) MarshalText() ([]byte, error) {
	switch {
	case l < 0:
		return nil, errNoSuchLevel
	case l == 0:
		return []byte("low"), nil
	}
	return []byte("high"), nil
}

func (l *level) UnmarshalText(text []byte) error {
	switch string(text) {
	case "low":
		*l = 0
	case "high":
		*l = 1
	default:
		return errNoSuchLevel
	}
	return nil
}

// A row has a field of every form.
type row struct {
	ID     int8
	Count  uint16
	Big    int64
	OK     bool
	Ratio  float64
	Small  float32
	Path   string
	Blob   []byte
	Hash   [2]byte
	At     time.Time
	Took   time.Duration
	Level  level
	Pair   [2]int
	Items  []point
	ByID   map[int8]string
	ByName map[string]*point
	Next   *row
	Extra  any
}

var noon = time.Date(2026, 3, 1, 12, 0, 0, 123456000, time.UTC)

func bothForms[T any]() []codec.Codec[T] { return []codec.Codec[T]{yson.Text[T](), yson.Binary[T]()} }

func encode[T any](t failer, c codec.Codec[T], v T) []byte {
	t.Helper()
	data, err := c.Encode(nil, &v)
	if err != nil {
		t.Fatalf("encoding: %v", err)
	}
	return data
}

// decode spoils the input afterwards, so a value that shares memory with it fails its test.
func decode[T any](t failer, record string) (v T) {
	t.Helper()
	data := []byte(record)
	if err := yson.Text[T]().Decode(data, &v); err != nil {
		t.Fatalf("decoding %q: %v", record, err)
	}
	clear(data)
	return v
}

func decodeError[T any](record string) error { return yson.Binary[T]().Decode([]byte(record), new(T)) }

func encodeError[T any](v T) error {
	_, err := yson.Text[T]().Encode(nil, &v)
	return err
}

func check[T any]() error { return yson.Text[T]().(codec.Checker).Check() }

func roundTrip[T any](t failer, v T) {
	t.Helper()
	for _, c := range bothForms[T]() {
		wantSame(t, v, decode[T](t, string(encode(t, c, v))))
	}
}

// wantForms pins both encodings of v, and reads each back.
func wantForms[T any](t *testing.T, v T, text, binary string) {
	t.Helper()
	wantText(t, v, text)
	wantSame(t, binary, string(encode(t, yson.Binary[T](), v)))
}

func wantText[T any](t *testing.T, v T, text string) {
	t.Helper()
	wantSame(t, text, string(encode(t, yson.Text[T](), v)))
	roundTrip(t, v)
}

func sameFloat(a, b float64) bool {
	return math.Float64bits(a) == math.Float64bits(b) || math.IsNaN(a) && math.IsNaN(b)
}

var exactly = cmp.Options{
	cmp.Comparer(sameFloat),
	cmp.Comparer(func(a, b float32) bool { return sameFloat(float64(a), float64(b)) }),
	cmp.Comparer(func(a, b time.Time) bool { return a.Format(time.RFC3339Nano) == b.Format(time.RFC3339Nano) }),
	cmp.Exporter(func(reflect.Type) bool { return true }),
}

func wantSame[T any](t failer, want, got T) {
	t.Helper()
	if !cmp.Equal(want, got, exactly) {
		t.Fatalf("(-want +got)\n%s", cmp.Diff(want, got, exactly))
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || err.Error() != want {
		t.Errorf("got error  %v\nwant error %s", err, want)
	}
}
