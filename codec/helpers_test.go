package codec_test

import (
	"bytes"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/weirstream/weir/codec"
)

// tester is what *testing.T and *rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// whole is equality at its strictest: floats by their bits, times with their offsets, nil apart from empty.
var whole = cmp.Options{
	cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }),
	cmp.Comparer(func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }),
	cmp.Comparer(func(a, b time.Time) bool {
		_, offsetA := a.Zone()
		_, offsetB := b.Zone()
		return a.Equal(b) && offsetA == offsetB
	}),
	cmp.Comparer(func(a, b big.Int) bool { return a.Cmp(&b) == 0 }),
	cmp.Comparer(func(a, b big.Float) bool { return a.Cmp(&b) == 0 && a.Prec() == b.Prec() }),
	cmp.Comparer(func(a, b netip.Addr) bool { return a == b }),
	cmp.AllowUnexported(embedder{}, binaryOnly{}, textOnly{}, jsonOnly{}, streamOnly{}, cborOnly{}, everyPair{}, ownOverEmbedded{}),
}

// withMessages is apart from whole because it makes every comparison slow.
var withMessages = protocmp.Transform()

func encode[T any](t tester, c codec.Codec[T], v T) []byte {
	t.Helper()
	const prefix = "before"
	data, err := c.Encode([]byte(prefix), &v)
	if err != nil {
		t.Fatalf("Encode: %v", err)
	}
	data, kept := bytes.CutPrefix(data, []byte(prefix))
	if !kept {
		t.Fatalf("Encode changed the bytes that it should append to")
	}
	return data
}

// decode overwrites its input afterwards, to expose a value that shares memory with it.
func decode[T any](t tester, c codec.Codec[T], data []byte) T {
	t.Helper()
	var v T
	reused := bytes.Clone(data)
	if err := c.Decode(reused, &v); err != nil {
		t.Fatalf("Decode(%q): %v", data, err)
	}
	clear(reused)
	return v
}

// roundTrip checks that v comes back whole, and that its copy gives the same bytes.
func roundTrip[T any](t tester, c codec.Codec[T], v T, options ...cmp.Option) {
	t.Helper()
	data := encode(t, c, v)
	got := decode(t, c, data)
	wantSame(t, v, got, options...)
	if again := encode(t, c, got); !bytes.Equal(data, again) {
		t.Fatalf("one value has two encodings:\n%q\n%q", data, again)
	}
}

func wantSame[T any](t tester, want, got T, options ...cmp.Option) {
	t.Helper()
	if diff := cmp.Diff(want, got, whole, cmp.Options(options)); diff != "" {
		t.Fatalf("the value changed (-want +got):\n%s", diff)
	}
}

// wantError compares the whole text of err with the lines. No lines mean no error.
func wantError(t tester, err error, lines ...string) {
	t.Helper()
	got := ""
	if err != nil {
		got = err.Error()
	}
	if want := strings.Join(lines, "\n"); got != want {
		t.Fatalf("wrong error\n got: %s\nwant: %s", got, want)
	}
}

func encodeError[T any](c codec.Codec[T], v T) error {
	_, err := c.Encode(nil, &v)
	return err
}

func decodeError[T any](c codec.Codec[T], data string) error { return c.Decode([]byte(data), new(T)) }

func checkCBOR[T any]() error { return codec.CBOR[T]().(codec.Checker).Check() }
func checkJSON[T any]() error { return codec.JSON[T]().(codec.Checker).Check() }
