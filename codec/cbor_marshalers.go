package codec

import (
	"encoding"
	"fmt"
	"reflect"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"
)

// A methodPair is one convention by which a type turns itself into bytes and back.
type methodPair struct {
	marshalName, unmarshalName string
	hasMarshal, hasUnmarshal   func(reflect.Type) bool
	marshal                    func(reflect.Value) ([]byte, error)
	unmarshal                  func(reflect.Value, []byte) error
}

func pairOf[M, U any](marshal func(M) ([]byte, error), unmarshal func(U, []byte) error) methodPair {
	return methodPair{
		marshalName:   reflect.TypeFor[M]().Method(0).Name,
		unmarshalName: reflect.TypeFor[U]().Method(0).Name,
		hasMarshal:    has[M],
		hasUnmarshal:  has[U],
		marshal:       func(v reflect.Value) ([]byte, error) { return marshal(as[M](v)) },
		unmarshal:     func(v reflect.Value, data []byte) error { return unmarshal(as[U](v), data) },
	}
}

// These are the interfaces of encoding/gob, which is too heavy to import for them.
type (
	gobEncoder interface{ GobEncode() ([]byte, error) }
	gobDecoder interface{ GobDecode([]byte) error }
)

var (
	cborMethods   = pairOf(cbor.Marshaler.MarshalCBOR, cbor.Unmarshaler.UnmarshalCBOR)
	binaryMethods = pairOf(encoding.BinaryMarshaler.MarshalBinary, encoding.BinaryUnmarshaler.UnmarshalBinary)

	// The pairs that are called from here, the most faithful first: the text of a big.Float lacks its
	// precision. The library would choose a pair for each direction apart, and might mix two.
	bytePairs = []methodPair{
		binaryMethods,
		pairOf(gobEncoder.GobEncode, gobDecoder.GobDecode),
		pairOf(encoding.TextMarshaler.MarshalText, encoding.TextUnmarshaler.UnmarshalText),
		pairOf(json.Marshaler.MarshalJSON, json.Unmarshaler.UnmarshalJSON),
		jsonStreamMethods,
	}

	jsonStreamMethods = methodPair{
		marshalName:   "MarshalJSONTo",
		unmarshalName: "UnmarshalJSONFrom",
		hasMarshal:    has[json.MarshalerTo],
		hasUnmarshal:  has[json.UnmarshalerFrom],
		marshal:       func(v reflect.Value) ([]byte, error) { return json.Marshal(as[any](v), jsonOptions) },
		unmarshal:     func(v reflect.Value, data []byte) error { return json.Unmarshal(data, as[any](v), jsonOptions) },
	}
)

func marshalersOf(t reflect.Type) (methodPair, bool) {
	for _, pair := range bytePairs {
		if pair.complete(t) {
			return pair, true
		}
	}
	return methodPair{}, false
}

// own reports which methods of the pair t has, not counting those of an embedded field.
func (m methodPair) own(t reflect.Type) (marshals, unmarshals bool) {
	return m.hasMarshal(t) && !promoted(t, m.marshalName), m.hasUnmarshal(t) && !promoted(t, m.unmarshalName)
}

func (m methodPair) complete(t reflect.Type) bool {
	marshals, unmarshals := m.own(t)
	return marshals && unmarshals
}

func (m methodPair) half(t reflect.Type) (present, missing string, ok bool) {
	marshals, unmarshals := m.own(t)
	if marshals {
		return m.marshalName, m.unmarshalName, !unmarshals
	}
	return m.unmarshalName, m.marshalName, unmarshals
}

// form stores t as a byte string. Null stands for a nil slice or map, and for a field
// that old data lacks; the methods see neither.
func (m methodPair) form(t reflect.Type) form {
	nillable := t.Kind() == reflect.Slice || t.Kind() == reflect.Map
	return form{
		wire: reflect.TypeFor[[]byte](),
		pack: func(to, from reflect.Value, _ int) error {
			if nillable && from.IsNil() {
				return nil
			}
			data, err := m.marshal(from)
			if err != nil {
				return fmt.Errorf("%s of %s: %w", m.marshalName, t, err)
			}
			if data == nil {
				data = []byte{}
			}
			to.SetBytes(data)
			return nil
		},
		unpack: func(to, from reflect.Value, _ int) error {
			if from.IsNil() {
				return nil
			}
			if err := m.unmarshal(to, from.Bytes()); err != nil {
				return fmt.Errorf("%s of %s: %w", m.unmarshalName, t, err)
			}
			return nil
		},
	}
}

// A storedTime holds any time exactly. The library's best format, RFC 3339, ends at the year 9999,
// moves a time whose offset is not whole minutes, and allocates.
type storedTime struct {
	_             struct{} `cbor:",toarray"`
	Seconds       int64    // since the zero time, so that a field that old data lacks is the zero time
	Nanoseconds   int64
	OffsetSeconds int
}

var zeroTimeUnix = time.Time{}.Unix()

var timeForm = form{
	wire: reflect.TypeFor[storedTime](),
	pack: func(to, from reflect.Value, _ int) error {
		t := as[*time.Time](from)
		_, offset := t.Zone()
		*as[*storedTime](to) = storedTime{Seconds: t.Unix() - zeroTimeUnix, Nanoseconds: int64(t.Nanosecond()), OffsetSeconds: offset}
		return nil
	},
	unpack: func(to, from reflect.Value, _ int) error {
		stored := as[*storedTime](from)
		zone := time.UTC // never time.Local, which differs between workers
		if stored.OffsetSeconds != 0 {
			zone = time.FixedZone("", stored.OffsetSeconds)
		}
		*as[*time.Time](to) = time.Unix(stored.Seconds+zeroTimeUnix, stored.Nanoseconds).In(zone)
		return nil
	},
}
