package codec_test

import (
	"bytes"
	"math"
	"math/big"
	"reflect"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weirstream/weir/codec"
)

type (
	scalars struct {
		Bool     bool
		Int8     int8
		Int64    int64
		Uint64   uint64
		Float32  float32
		Float64  float64
		Name     string
		NAME     string
		Duration time.Duration
		Time     time.Time
		Big      big.Int
	}
	containers struct {
		Bytes    []byte
		Array    [3]byte
		Grid     [][]int16
		Times    [2]time.Time
		ByName   map[string][]float64
		ByNumber map[int32]*time.Time
		Optional *string `json:"optional,omitempty"`
	}
	point struct {
		X, Y  int8
		Label string
	}
	embedder struct {
		point
		Z int
	}
	tree struct {
		At       time.Time
		Children []tree
		Next     *tree
	}

	// Only CBOR promises to keep the rest.
	Extra struct {
		Note string `json:",omitempty"`
	}
	tagged struct {
		*Extra
		Hidden string          `json:"-"`
		Dash   string          `cbor:"-,"`
		List   []int           `json:"list,omitempty"`
		Set    map[string]bool `cbor:"set,omitempty"`
		Float  float64         `json:"float,omitzero"`
		Count  int             `json:"count,omitempty"`
		At     time.Time       `json:"at,omitzero"`
		One    int             `cbor:"1,keyasint"`
		Uno    int             `cbor:"1"`
		Kids   []tagged        `json:"kids,omitempty"`
	}
	compact struct {
		_  struct{} `cbor:",toarray"`
		N  int
		At time.Time
	}
	oddities struct {
		ToSlice  *[]int
		ToMap    *map[string]time.Time
		ToBytes  *[]byte
		ByPoint  map[point]string
		ByArray  map[[2]int8]struct{}
		Embedded map[embedder]bool
		Compact  []compact
		Bigs     []*big.Int
		Nest     nest
	}
	nest map[string]nest
)

// A filler draws a value of any of the types above. A wild one also draws what JSON must refuse.
type filler struct {
	*rapid.T
	wild bool
}

func draw[T any](t *rapid.T, wild bool) T {
	var v T
	filler{t, wild}.fill(reflect.ValueOf(&v).Elem(), 0)
	return v
}

const maxFillDepth = 3

func (f filler) fill(v reflect.Value, depth int) {
	switch t := v.Type(); {
	case t == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(f.time()))
	case t == reflect.TypeFor[big.Int]():
		n := big.NewInt(rapid.Int64().Draw(f.T, "big"))
		v.Set(reflect.ValueOf(n.Lsh(n, rapid.UintRange(0, 130).Draw(f.T, "shift"))).Elem())
	case v.CanInt():
		v.SetInt(rapid.Int64().Draw(f.T, "int"))
	case v.CanUint():
		v.SetUint(rapid.Uint64().Draw(f.T, "uint"))
	case v.CanFloat():
		v.SetFloat(f.float(t.Bits()))
	case t.Kind() == reflect.Bool:
		v.SetBool(rapid.Bool().Draw(f.T, "bool"))
	case t.Kind() == reflect.String:
		v.SetString(f.string())
	case t.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "_" {
				f.fill(value, depth)
			}
		}
	case t.Kind() == reflect.Array:
		for i := range v.Len() {
			f.fill(v.Index(i), depth)
		}
	case depth < maxFillDepth:
		f.fillNillable(v, depth+1)
	}
}

func (f filler) fillNillable(v reflect.Value, depth int) {
	length := rapid.IntRange(-1, 2).Draw(f.T, "length, or nil")
	if length < 0 {
		return
	}
	switch t := v.Type(); t.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		f.fill(v.Elem(), depth)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, length, length))
		for i := range length {
			f.fill(v.Index(i), depth)
		}
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range length {
			key, elem := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
			f.fill(key, depth)
			f.fill(elem, depth)
			v.SetMapIndex(key, elem)
		}
	}
}

func (f filler) goWild() bool { return f.wild && rapid.IntRange(0, 3).Draw(f.T, "wild") == 3 }

func (f filler) string() string {
	if f.goWild() {
		return string(rapid.SliceOfN(rapid.Byte(), 0, 30).Draw(f.T, "bytes"))
	}
	return rapid.StringN(0, 8, -1).Draw(f.T, "string")
}

func (f filler) float(bits int) float64 {
	switch {
	case f.goWild():
		return rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}).Draw(f.T, "not finite")
	case rapid.Bool().Draw(f.T, "zero"):
		return math.Copysign(0, rapid.Float64Range(-1, 1).Draw(f.T, "sign"))
	case bits == 32:
		return float64(rapid.Float32().Draw(f.T, "float32"))
	}
	return rapid.Float64().Draw(f.T, "float64")
}

func (f filler) time() time.Time {
	const year2, year9999, day = -62104060800, 253370764800, 24 * 60 * 60
	seconds := rapid.Int64Range(year2, year9999).Draw(f.T, "seconds")
	offset := 60 * rapid.IntRange(-23*60, 23*60).Draw(f.T, "offset minutes")
	if f.goWild() {
		seconds = rapid.Int64().Draw(f.T, "any seconds")
	}
	if f.goWild() {
		offset = rapid.IntRange(-2*day, 2*day).Draw(f.T, "any offset")
	}
	t := time.Unix(seconds, rapid.Int64Range(0, 999_999_999).Draw(f.T, "nanoseconds"))
	zone := time.FixedZone("here", offset)
	return rapid.SampledFrom([]time.Time{t.In(zone), t.UTC(), {}, time.Time{}.In(zone)}).Draw(f.T, "time")
}

func cborKeepsEvery[T any](t *testing.T) {
	t.Run(reflect.TypeFor[T]().String(), rapid.MakeCheck(func(t *rapid.T) {
		roundTrip(t, codec.CBOR[T](), draw[T](t, true))
	}))
}

func TestCBORKeepsEveryValue(t *testing.T) {
	cborKeepsEvery[int64](t)
	cborKeepsEvery[string](t)
	cborKeepsEvery[time.Time](t)
	cborKeepsEvery[*scalars](t)
	cborKeepsEvery[containers](t)
	cborKeepsEvery[embedder](t)
	cborKeepsEvery[tree](t)
	cborKeepsEvery[tagged](t)
	cborKeepsEvery[oddities](t)
}

func jsonKeepsWhatItEncodes[T any](t *testing.T) {
	t.Run(reflect.TypeFor[T]().String(), rapid.MakeCheck(func(t *rapid.T) {
		c, wild := codec.JSON[T](), rapid.Bool().Draw(t, "may be refused")
		v := draw[T](t, wild)
		if wild && encodeError(c, v) != nil {
			return
		}
		roundTrip(t, c, v)
		if line := encode(t, c, v); bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("%q is not one line", line)
		}
	}))
}

func TestJSONKeepsWhatItEncodes(t *testing.T) {
	jsonKeepsWhatItEncodes[string](t)
	jsonKeepsWhatItEncodes[time.Time](t)
	jsonKeepsWhatItEncodes[[]time.Time](t)
	jsonKeepsWhatItEncodes[scalars](t)
	jsonKeepsWhatItEncodes[*containers](t)
	jsonKeepsWhatItEncodes[embedder](t)
	jsonKeepsWhatItEncodes[tree](t)
	jsonKeepsWhatItEncodes[nest](t)
}

func TestTextKeepsUTF8AndRefusesTheRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := draw[string](t, true)
		if utf8.ValidString(s) {
			roundTrip(t, codec.Text(), s)
			wantSame(t, s, string(encode(t, codec.Text(), s)))
		} else if encodeError(codec.Text(), s) == nil || decodeError(codec.Text(), s) == nil {
			t.Fatalf("%q was accepted", s)
		}
	})
	wantError(t, decodeError(codec.Text(), "\uFFFDcaf\xe9"),
		"text: invalid UTF-8 at byte 6; use codec.Bytes for other encodings and binary data")
}

func TestBytesKeepsEverything(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := []byte(draw[string](t, true))
		roundTrip(t, codec.Bytes(), data)
		wantSame(t, data, encode(t, codec.Bytes(), data))
	})
}

func TestDamagedCBORNeverPanics(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := codec.CBOR[oddities]()
		data := encode(t, c, draw[oddities](t, true))
		if c.Decode(data[:len(data)-1], new(oddities)) == nil {
			t.Fatalf("a truncated record was accepted")
		}
		data[rapid.IntRange(0, len(data)-1).Draw(t, "offset")] = rapid.Byte().Draw(t, "byte")
		_ = c.Decode(data, new(oddities)) // may happen to be valid
	})
}
