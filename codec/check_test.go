package codec_test

import (
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/weirstream/weir/codec"
)

type (
	writeOnly struct{ N int }
	readOnly  struct{ N int }
)

func (writeOnly) MarshalBinary() ([]byte, error) { return nil, nil }
func (*readOnly) UnmarshalCBOR([]byte) error     { return nil }

type checkCase struct {
	name string
	got  error
	want []string
}

func runChecks(t *testing.T, cases []checkCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { wantError(t, c.got, c.want...) })
	}
}

func TestCBORCheck(t *testing.T) {
	type harmless struct {
		_      int
		_      [0]func()
		Marker struct{}
		Lock   sync.Mutex `cbor:"-"`
		Any    any        `cbor:"-"`
	}
	type item struct {
		Name  string
		price int
	}
	type order struct {
		Items map[string][]*item
		Again *order
	}
	type local struct {
		Done   chan int `json:"-"`
		Call   func()
		Handle uintptr
	}
	type shadow struct {
		point
		Label string
	}
	type clash struct {
		A int `json:"B"`
		B int
		C int `cbor:"1,keyasint"`
		D int `cbor:"01,keyasint"`
	}
	type endless *endless
	type ownTime time.Time
	_ = item{}.price

	const (
		unexported = "an unexported field would be lost; export it, or tag it `cbor:\"-\"`"
		opaque     = " has only unexported fields, which would be lost; export them, give it MarshalBinary and UnmarshalBinary, or leave it out with `cbor:\"-\"`"
		noMeaning  = " has no meaning outside this process; remove the field, or tag it `cbor:\"-\"`"
		untyped    = "an interface does not keep the type of its value; use a concrete type, or tag the field `cbor:\"-\"`"
		rename     = ", so one would be lost; give one another name in a cbor tag"
	)
	runChecks(t, []checkCase{
		{"blank and opted out", checkCBOR[harmless](), nil},
		{"recursive", checkCBOR[tagged](), nil},
		{"unexported", checkCBOR[order](), []string{"cbor: codec_test.order.Items[][].price: " + unexported}},
		{"embedded unexported pointer", checkCBOR[struct{ *point }](), []string{"cbor: struct.point: " + unexported}},
		{"opaque", checkCBOR[struct{ Zone *time.Location }](), []string{"cbor: struct.Zone: time.Location" + opaque}},
		{"methods shed", checkCBOR[ownTime](), []string{"cbor: codec_test.ownTime: codec_test.ownTime" + opaque}},
		{"interfaces", checkCBOR[struct {
			A map[any]int
			B error
		}](), []string{"cbor: struct.A[key]: " + untyped, "cbor: struct.B: " + untyped}},
		{"local to the process", checkCBOR[local](), []string{
			"cbor: codec_test.local.Done: chan int" + noMeaning,
			"cbor: codec_test.local.Call: func()" + noMeaning,
			"cbor: codec_test.local.Handle: uintptr" + noMeaning,
		}},
		{"complex", checkCBOR[[]complex64](), []string{"cbor: []complex64[]: CBOR has no complex numbers; store the two parts as floats"}},
		{"shadowing", checkCBOR[shadow](), []string{`cbor: codec_test.shadow.Label: the name "Label" is also that of field point.Label` + rename}},
		{"colliding names", checkCBOR[clash](), []string{
			`cbor: codec_test.clash.B: the name "B" is also that of field A` + rename,
			`cbor: codec_test.clash.D: the name "1" is also that of field C` + rename,
		}},
		{"keyasint", checkCBOR[struct {
			N int `cbor:",keyasint"`
		}](), []string{"cbor: struct.N: keyasint needs a number, not \"N\"; write the tag like `cbor:\"1,keyasint\"`"}},
		{"pointer to pointer", checkCBOR[struct{ P **int }](), []string{"cbor: struct.P: **int cannot tell nil from a pointer to nil; use a single pointer"}},
		{"pointer to itself", checkCBOR[endless](), []string{"cbor: codec_test.endless: codec_test.endless cannot tell nil from a pointer to nil; use a single pointer"}},
		{"pointer key", checkCBOR[struct{ M map[link]int }](), []string{"cbor: struct.M: the keys hold pointers, which would match nothing once decoded; use plain values as keys"}},
		{"half a pair", checkCBOR[struct {
			W writeOnly
			R *readOnly
		}](), []string{
			"cbor: struct.W: codec_test.writeOnly has MarshalBinary but no UnmarshalBinary; add it",
			"cbor: struct.R: codec_test.readOnly has UnmarshalCBOR but no MarshalCBOR; add it",
		}},
		{"extensions", checkCBOR[*descriptorpb.EnumValueDescriptorProto](), []string{
			"cbor: descriptorpb.EnumValueDescriptorProto: the protobuf message google.protobuf.EnumValueOptions can have extensions, which cannot be read back; give the state or stream a protobuf codec",
		}},
		{"dynamic message", checkCBOR[*dynamicpb.Message](), []string{
			"cbor: dynamicpb.Message: dynamicpb.Message is not a generated protobuf message; give the state or stream a protobuf codec",
		}},
	})
}

func TestJSONCheck(t *testing.T) {
	type harmless struct {
		Done  chan int `json:"-"`
		Err   error
		Any   map[string]any
		ID    int64 `json:",string"`
		Shown map[shown]parsed
		Tree  tree
	}
	type unfit struct {
		Calls   []func()
		ByPoint map[point]int
		Zone    *time.Location
		Flag    bool `json:",string"`
	}
	const fixStruct = "; fix the struct's fields and json tags, or give it MarshalJSON and UnmarshalJSON"
	runChecks(t, []checkCase{
		{"harmless", checkJSON[harmless](), nil},
		{"embedded time alone", checkJSON[struct{ time.Time }](), nil},
		{"unfit", checkJSON[unfit](), []string{
			"json: codec_test.unfit.Calls[]: JSON has no form for func(); change the type, or tag the field `json:\"-\"`",
			"json: codec_test.unfit.ByPoint: codec_test.point cannot be the name in a JSON object; use string or number keys, or give them MarshalText and UnmarshalText",
			"json: codec_test.unfit.Zone: Go struct has no exported fields" + fixStruct,
			`json: codec_test.unfit.Flag: the json tag option "string" is for numbers only; remove it`,
		}},
		{"colliding names", checkJSON[struct {
			A int `json:"B"`
			B int
		}](), []string{`json: struct: Go struct fields A and B conflict over JSON object name "B"` + fixStruct}},
		{"embedded marshaler", checkJSON[stamped](), []string{
			"json: codec_test.stamped: MarshalJSON comes from an embedded field and ignores the other fields; give that field a name",
		}},
	})
}

func TestCodecThatFailsItsCheckDoesNothing(t *testing.T) {
	wantError(t, encodeError(codec.CBOR[any](), 1), checkCBOR[any]().Error())
	wantError(t, decodeError(codec.CBOR[any](), "\x01"), checkCBOR[any]().Error())
	wantError(t, encodeError(codec.JSON[stamped](), stamped{}), checkJSON[stamped]().Error())
	wantError(t, decodeError(codec.JSON[stamped](), `"2026-01-01T00:00:00Z"`), checkJSON[stamped]().Error())
}
