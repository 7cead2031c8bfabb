package pgtable

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// A wire is one of the few types in whose binary form values are stored and sent. The server casts
// them to and from the columns' own. Payloads hold these names.
type wire string

const (
	wireBool        wire = "bool"
	wireInteger     wire = "int8"
	wireFloat       wire = "float8"
	wireText        wire = "text"
	wireBytes       wire = "bytea"
	wireDate        wire = "date"
	wireTimestamp   wire = "timestamp"
	wireTimestampTZ wire = "timestamptz"
)

var wireOIDs = map[wire]struct{ element, array uint32 }{
	wireBool:        {pgtype.BoolOID, pgtype.BoolArrayOID},
	wireInteger:     {pgtype.Int8OID, pgtype.Int8ArrayOID},
	wireFloat:       {pgtype.Float8OID, pgtype.Float8ArrayOID},
	wireText:        {pgtype.TextOID, pgtype.TextArrayOID},
	wireBytes:       {pgtype.ByteaOID, pgtype.ByteaArrayOID},
	wireDate:        {pgtype.DateOID, pgtype.DateArrayOID},
	wireTimestamp:   {pgtype.TimestampOID, pgtype.TimestampArrayOID},
	wireTimestampTZ: {pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID},
}

// A conversion carries the values of one Go type to and from one column.
//
// It writes just what the column will hold, and refuses all that the column's type would: by the time
// that the server sees a row, its epoch has committed.
type conversion struct {
	wire  wire
	write func(dst []byte, v reflect.Value) ([]byte, error)
	read  func(src []byte, v reflect.Value) error
	// isLoose says that values whose bytes differ can be equal in the column, so it cannot be a key.
	isLoose bool
}

var (
	bigEndian = binary.BigEndian
	timeType  = reflect.TypeFor[time.Time]()

	errMismatch = errors.New("change the type of one of them")
)

// convert returns the conversion for a type that is no pointer. An exact one refuses values that would
// not read back the same.
func convert(t reflect.Type, c *column, isExact bool) (conversion, error) {
	zero := reflect.Zero(t)
	switch name := c.TypeName; {
	case c.Labels != nil:
		return convertText(t, c, isExact)
	case name == "bool" && t.Kind() == reflect.Bool:
		return boolConversion, nil
	case integerBits[name] > 0 && (zero.CanInt() || zero.CanUint()):
		return convertInteger(integerBits[name]), nil
	case name == "float4" && t.Kind() == reflect.Float64 && isExact:
		return conversion{}, errors.New("state would not read back the same, so make the column double precision")
	case (name == "float4" || name == "float8") && zero.CanFloat():
		return convertFloat(name == "float4"), nil
	case name == "bytea" && isBytes(t):
		return bytesConversion, nil
	case (name == "timestamptz" || name == "timestamp") && t == timeType:
		return convertTimestamp(wire(name), c.Modifier, isExact), nil
	case name == "date" && t == timeType:
		return convertDate(isExact), nil
	case name == "json" || name == "jsonb":
		return convertJSON(t, name == "jsonb", isExact)
	}
	return convertText(t, c, isExact)
}

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

var boolConversion = conversion{
	wire: wireBool,
	write: func(dst []byte, v reflect.Value) ([]byte, error) {
		if v.Bool() {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	},
	read: func(src []byte, v reflect.Value) error {
		v.SetBool(src[0] != 0)
		return nil
	},
}

var integerBits = map[string]int{"int2": 16, "int4": 32, "int8": 64}

func convertInteger(bits int) conversion {
	most := int64(math.MaxInt64) >> (64 - bits)
	return conversion{
		wire: wireInteger,
		write: func(dst []byte, v reflect.Value) ([]byte, error) {
			switch {
			case v.CanInt() && v.Int() <= most && v.Int() >= -most-1:
				return bigEndian.AppendUint64(dst, uint64(v.Int())), nil
			case v.CanUint() && v.Uint() <= uint64(most):
				return bigEndian.AppendUint64(dst, v.Uint()), nil
			}
			return nil, fmt.Errorf("%v is out of its range", v)
		},
		read: func(src []byte, v reflect.Value) error {
			switch n := int64(bigEndian.Uint64(src)); {
			case v.CanInt() && !v.OverflowInt(n):
				v.SetInt(n)
			case v.CanUint() && n >= 0 && !v.OverflowUint(uint64(n)):
				v.SetUint(uint64(n))
			default:
				return fmt.Errorf("%d does not fit in %v", n, v.Type())
			}
			return nil
		},
	}
}

func convertFloat(isSingle bool) conversion {
	return conversion{
		wire: wireFloat, isLoose: true,
		write: func(dst []byte, v reflect.Value) ([]byte, error) {
			f := v.Float()
			if isSingle {
				if math.Abs(f) > math.MaxFloat32 && !math.IsInf(f, 0) {
					return nil, fmt.Errorf("%g is out of its range", f)
				}
				f = float64(float32(f))
			}
			return bigEndian.AppendUint64(dst, math.Float64bits(f)), nil
		},
		read: func(src []byte, v reflect.Value) error {
			f := math.Float64frombits(bigEndian.Uint64(src))
			if v.OverflowFloat(f) {
				return fmt.Errorf("%g does not fit in %v", f, v.Type())
			}
			v.SetFloat(f)
			return nil
		},
	}
}

var bytesConversion = conversion{
	wire:  wireBytes,
	write: func(dst []byte, v reflect.Value) ([]byte, error) { return append(dst, v.Bytes()...), nil },
	read: func(src []byte, v reflect.Value) error {
		switch {
		case v.Kind() == reflect.Slice:
			v.SetBytes(bytes.Clone(src))
		case len(src) == v.Len():
			copy(v.Bytes(), src)
		default:
			return fmt.Errorf("%d bytes do not fit in %v", len(src), v.Type())
		}
		return nil
	},
}

// The server counts from the start of the year 2000.
const (
	secondsTo2000 = 946_684_800
	secondsInDay  = 24 * 60 * 60
)

var (
	firstTime, lastTime = time.Date(-4712, 1, 1, 0, 0, 0, 0, time.UTC), time.Date(294276, 1, 1, 0, 0, 0, 0, time.UTC)

	errInfinite = errors.New("a time.Time cannot be infinite")
)

func timeIn(v reflect.Value) (time.Time, error) {
	t := *v.Addr().Interface().(*time.Time)
	if t.Before(firstTime) || t.After(lastTime) {
		return t, fmt.Errorf("the year %d is out of its range", t.Year())
	}
	return t, nil
}

func convertTimestamp(w wire, digits int, isExact bool) conversion {
	unit := time.Microsecond
	if digits >= 0 {
		unit = time.Second / time.Duration(math.Pow10(digits))
	}
	return conversion{
		wire: w,
		write: func(dst []byte, v reflect.Value) ([]byte, error) {
			t, err := timeIn(v)
			fraction := time.Duration(t.Nanosecond())
			if isExact && fraction%unit != 0 {
				err = fmt.Errorf("%s would not read back the same: truncate it to %v first", t.Format(time.RFC3339Nano), unit)
			}
			return bigEndian.AppendUint64(dst, uint64((t.Unix()-secondsTo2000)*1e6+fraction.Truncate(unit).Microseconds())), err
		},
		read: func(src []byte, v reflect.Value) error {
			micros := int64(bigEndian.Uint64(src))
			if micros == math.MaxInt64 || micros == math.MinInt64 {
				return errInfinite
			}
			*v.Addr().Interface().(*time.Time) = time.Unix(secondsTo2000+micros/1e6, micros%1e6*1e3).UTC()
			return nil
		},
	}
}

func convertDate(isExact bool) conversion {
	return conversion{
		wire: wireDate,
		write: func(dst []byte, v reflect.Value) ([]byte, error) {
			t, err := timeIn(v)
			midnight := time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
			if isExact && !t.Equal(midnight) {
				err = fmt.Errorf("%s would not read back the same: make it a midnight in UTC first", t.Format(time.RFC3339Nano))
			}
			return bigEndian.AppendUint32(dst, uint32((midnight.Unix()-secondsTo2000)/secondsInDay)), err
		},
		read: func(src []byte, v reflect.Value) error {
			days := int64(int32(bigEndian.Uint32(src)))
			if days == math.MaxInt32 || days == math.MinInt32 {
				return errInfinite
			}
			*v.Addr().Interface().(*time.Time) = time.Unix(secondsTo2000+days*secondsInDay, 0).UTC()
			return nil
		},
	}
}
