package codec_test

import (
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirstream/weir/codec"
)

// These types hide their contents, so they only come back if their methods are used.
type (
	binaryOnly struct{ s string }
	textOnly   struct{ s string }
	jsonOnly   struct{ n int64 }
	streamOnly struct{ n int64 }
	cborOnly   struct{ n *int64 }
	everyPair  struct{ s string }

	ownOverEmbedded struct {
		netip.Addr
		s string
	}
)

func (v binaryOnly) MarshalBinary() ([]byte, error)  { return []byte(v.s), nil }
func (v *binaryOnly) UnmarshalBinary(b []byte) error { v.s = string(b); return nil }

func (v *textOnly) MarshalText() ([]byte, error) { return []byte(v.s), nil }
func (v *textOnly) UnmarshalText(b []byte) error { v.s = string(b); return nil }

func (v jsonOnly) MarshalJSON() ([]byte, error)  { return strconv.AppendInt(nil, v.n, 10), nil }
func (v *jsonOnly) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &v.n) }

func (v streamOnly) MarshalJSONTo(e *jsontext.Encoder) error { return json.MarshalEncode(e, v.n) }
func (v *streamOnly) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	return json.UnmarshalDecode(d, &v.n)
}

func (v cborOnly) MarshalCBOR() ([]byte, error)  { return cbor.Marshal(v.n) }
func (v *cborOnly) UnmarshalCBOR(b []byte) error { return cbor.Unmarshal(b, &v.n) }

var errWrongPair = errors.New("a less faithful pair was used")

func (v everyPair) MarshalBinary() ([]byte, error)  { return []byte(v.s), nil }
func (v *everyPair) UnmarshalBinary(b []byte) error { v.s = string(b); return nil }
func (everyPair) MarshalText() ([]byte, error)      { return nil, errWrongPair }
func (*everyPair) UnmarshalText([]byte) error       { return errWrongPair }
func (everyPair) MarshalJSON() ([]byte, error)      { return nil, errWrongPair }
func (*everyPair) UnmarshalJSON([]byte) error       { return errWrongPair }

func (v ownOverEmbedded) MarshalBinary() ([]byte, error)  { return []byte(v.s), nil }
func (v *ownOverEmbedded) UnmarshalBinary(b []byte) error { v.s = string(b); return nil }

// shown can be displayed but not parsed, and parsed the reverse.
type (
	shown  int
	parsed string
)

func (shown) MarshalText() ([]byte, error) { return nil, errWrongPair }
func (*parsed) UnmarshalText([]byte) error { return errWrongPair }

// stamped gets all of time.Time's marshalers, none of which knows of N.
type stamped struct {
	time.Time
	N int
}

var errUnreachable = errors.New("registry unreachable")

type failing struct{}

func (failing) MarshalText() ([]byte, error) { return nil, errUnreachable }
func (*failing) UnmarshalText([]byte) error  { return errUnreachable }

func keeps[T any](t *testing.T, v T) {
	t.Helper()
	t.Run(fmt.Sprintf("%T", v), func(t *testing.T) { roundTrip(t, codec.CBOR[T](), v) })
}

func TestCBORUsesMarshalers(t *testing.T) {
	keeps(t, []binaryOnly{{"\xff"}, {}})
	keeps(t, map[textOnly]*textOnly{{"a"}: {"b"}, {"c"}: nil, {}: {}})
	keeps(t, jsonOnly{1<<62 + 1})
	keeps(t, streamOnly{-7})
	keeps(t, []*cborOnly{nil, {}, {new(int64(3))}})
	keeps(t, everyPair{"binary wins"})
	keeps(t, ownOverEmbedded{s: "declared"})
	keeps(t, []net.IP{nil, net.ParseIP("2001:db8::1")})
	keeps(t, map[netip.Addr]int{netip.MustParseAddr("fe80::1%eth0"): 1, {}: 2})
	keeps(t, []jsontext.Value{nil, jsontext.Value(`{"a": 1}`)})
	keeps(t, new(big.Float).SetPrec(200).Quo(big.NewFloat(1), big.NewFloat(3)))
}

func TestCBORIgnoresHalfATextPair(t *testing.T) {
	keeps(t, shown(3))
	keeps(t, parsed("as it is"))
}

func TestCBORKeepsFieldsBesideAnEmbeddedMarshaler(t *testing.T) {
	c := codec.CBOR[stamped]()
	at := time.Unix(1, 2).UTC()
	got := decode(t, c, encode(t, c, stamped{at, 3}))
	wantSame(t, at, got.Time)
	wantSame(t, 3, got.N)

	// The library would call these promoted methods by itself.
	type Inner = cborOnly
	type outer struct {
		Inner
		N int
	}
	keeps(t, outer{Inner{new(int64(1))}, 2})
}

// The engine finds the mark on a retryable error by unwrapping.
func TestErrorsOfMarshalersAreWrapped(t *testing.T) {
	type holder struct{ F failing }
	for want, err := range map[string]error{
		`json: field "F": cannot encode codec_test.failing: registry unreachable`: encodeError(codec.JSON[holder](), holder{}),
		`json: field "F": cannot decode codec_test.failing: registry unreachable`: decodeError(codec.JSON[holder](), `{"F":""}`),

		"cbor: cannot encode codec_test.holder: field F: MarshalText of codec_test.failing: registry unreachable":   encodeError(codec.CBOR[holder](), holder{}),
		"cbor: cannot decode codec_test.holder: field F: UnmarshalText of codec_test.failing: registry unreachable": decodeError(codec.CBOR[holder](), "\xa1\x61F\x40"),
	} {
		wantError(t, err, want)
		if !errors.Is(err, errUnreachable) {
			t.Errorf("%q does not wrap its cause", err)
		}
	}
}
