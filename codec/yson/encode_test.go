package yson_test

import (
	"errors"
	"math"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
)

func TestNames(t *testing.T) {
	wantSame(t, "yson", yson.Text[int]().(codec.Named).Name())
	wantSame(t, "yson-binary", yson.Binary[int]().(codec.Named).Name())
}

func TestScalars(t *testing.T) {
	wantForms(t, true, "%true", "\x05")
	wantForms(t, false, "%false", "\x04")
	wantForms(t, -1, "-1", "\x02\x01")
	wantForms(t, 64, "64", "\x02\x80\x01")
	wantForms(t, int64(math.MinInt64), "-9223372036854775808", "\x02\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")
	wantForms(t, uint8(64), "64u", "\x06\x40")
	wantForms(t, uint64(math.MaxUint64), "18446744073709551615u", "\x06\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")
	wantForms(t, 1.0, "1.0", "\x03\x00\x00\x00\x00\x00\x00\xf0\x3f")
	wantForms(t, "", `""`, "\x01\x00")
	wantForms(t, "abc", `"abc"`, "\x01\x06abc")
	wantForms(t, []byte{0xff}, `"\xFF"`, "\x01\x02\xff")
	wantForms(t, [2]byte{'h', 'i'}, `"hi"`, "\x01\x04hi")
	wantForms(t, (*int)(nil), "#", "#")
	wantForms(t, time.Microsecond, "1000", "\x02\xd0\x0f")
	wantForms(t, level(1), `"high"`, "\x01\x08high")
}

func TestDoublesAreExactAndNeverLookLikeIntegers(t *testing.T) {
	for text, f := range map[string]float64{
		"0.1": 0.1, "-0.0": math.Copysign(0, -1), "1000000.0": 1e6, "1e+21": 1e21, "5e-324": 5e-324,
		"%nan": math.NaN(), "%inf": math.Inf(1), "%-inf": math.Inf(-1),
	} {
		wantText(t, f, text)
	}
	wantText(t, float32(0.1), "0.10000000149011612")
}

func TestTextEscapesWhatIsNotPrintable(t *testing.T) {
	wantText(t, "a\"\\\n\r\t'", `"a\"\\\n\r\t'"`)
	wantText(t, "привет\u2028\x7f", `"привет\xE2\x80\xA8\x7F"`)
	wantText(t, "\x00z\x00a\xff7", `"\x00z\000a\3777"`)
}

func TestContainers(t *testing.T) {
	wantForms(t, []point{{1, -1}}, `[{"X"=1;"Y"=-1}]`, "[{\x01\x02X=\x02\x02;\x01\x02Y=\x02\x01}]")
	wantText(t, [][]int{nil, {}, {1, 2}}, `[#;[];[1;2]]`)
	wantText(t, [][]byte{nil, {}}, `[#;""]`)
	wantText(t, []map[string]int{nil, {}, {"b": 1, "": 2, "a": 3}}, `[#;{};{""=2;"a"=3;"b"=1}]`)
	wantText(t, map[int]bool{9: true, 10: true, -1: false}, `{"-1"=%false;"10"=%true;"9"=%true}`)
	wantText(t, map[uint64][1]byte{math.MaxUint64: {'x'}}, `{"18446744073709551615"="x"}`)
	wantText(t, map[level]time.Time{1: noon}, `{"high"="2026-03-01T12:00:00.123456Z"}`)
	wantText(t, []any{nil, true, int64(1), uint64(1), 1.0, "1", []any{}, map[string]any{}}, `[#;%true;1;1u;1.0;"1";[];{}]`)
}

func TestTimesAndMarshalers(t *testing.T) {
	wantText(t, time.Time{}, `"0001-01-01T00:00:00Z"`)
	wantText(t, noon.Add(789).In(time.FixedZone("", 19800)), `"2026-03-01T17:30:00.123456789+05:30"`)
	wantText(t, netip.MustParseAddr("192.0.2.1"), `"192.0.2.1"`)
	wantText(t, []*big.Int{new(big.Int).Lsh(big.NewInt(1), 70), nil}, `["1180591620717411303424";#]`)
}

func TestAnyKeepsContentButNotGoTypes(t *testing.T) {
	data := encode[any](t, yson.Binary[any](), []any{7, &point{1, 2}, []byte("b"), level(0)})
	wantSame[any](t, []any{int64(7), map[string]any{"X": int64(1), "Y": int64(2)}, "b", "low"}, decode[any](t, string(data)))
}

func TestEncodeAppends(t *testing.T) {
	for _, c := range bothForms[row]() {
		v := row{At: noon, Extra: new(1)}
		for _, room := range []int{0, 1000} {
			got, err := c.Encode(append(make([]byte, 0, room), "#kept"...), &v)
			wantSame(t, nil, err)
			wantSame(t, "#kept"+string(encode(t, c, v)), string(got))
		}
	}
}

func TestEncodeErrors(t *testing.T) {
	const advice = "; keep to the years 0 to 9999, and convert the time to UTC"
	var loop any
	loop = &loop
	for want, v := range map[string]row{
		`"At": RFC 3339 cannot hold 10000-01-01T00:00:00Z` + advice:        {At: time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)},
		`"At": RFC 3339 cannot hold 1900-01-01T00:00:00+00:19:32` + advice: {At: time.Date(1900, 1, 1, 0, 0, 0, 0, time.FixedZone("AMT", 1172))},

		`"Next.Level": cannot encode yson_test.level: no such level`: {Next: &row{Level: -1}},
		`"Extra.high": the key appears twice`:                        {Extra: map[level]int{1: 1, 2: 2}},
		`"Extra.0": a pointer to nil would come back nil`:            {Extra: []*[]int{new([]int)}},
		`"Extra": an any cannot hold a pointer to an any`:            {Extra: loop},

		`"Extra": cannot encode map[bool]int: bool cannot be a key; use strings or integers`: {Extra: map[bool]int{}},
	} {
		for _, c := range bothForms[row]() {
			dst, err := c.Encode([]byte("kept"), &v)
			wantError(t, err, "yson: field "+want)
			wantSame(t, "kept", string(dst))
		}
	}
}

func TestMarshalerErrorsAreWrapped(t *testing.T) {
	for _, err := range []error{encodeError(level(-1)), encodeError(map[level]int{-1: 0}), decodeError[row](`{level=odd}`)} {
		if !errors.Is(err, errNoSuchLevel) {
			t.Errorf("got %v, want it to wrap %v", err, errNoSuchLevel)
		}
	}
}

func TestCyclesAreShortErrors(t *testing.T) {
	ring, list, table := &row{}, []any{nil, nil}, map[string]any{}
	ring.Next, list[0], list[1], table["self"] = ring, list, list, table
	for _, err := range []error{encodeError(ring), encodeError(list), encodeError(table)} {
		if err == nil || !strings.Contains(err.Error(), "cycle") || len(err.Error()) > 200 {
			t.Errorf("got %v, want a short error about a cycle", err)
		}
	}
}

func TestOneDepthLimitHoldsInBothDirections(t *testing.T) {
	type nest []nest
	deepest := nest{}
	for range yson.MaxDepth - 1 {
		deepest = nest{deepest}
	}
	text := string(encode(t, yson.Text[nest](), deepest))
	wantSame(t, text, string(encode(t, yson.Text[nest](), decode[nest](t, text))))
	wantSame(t, text, string(encode(t, yson.Text[any](), decode[any](t, text))))
	roundTrip(t, make([]point, yson.MaxDepth+1)) // width is not depth

	for name, err := range map[string]error{
		"encoding":   encodeError(nest{deepest}),
		"typed":      decodeError[nest]("[" + text + "]"),
		"any":        decodeError[any]("[" + text + "]"),
		"skipped":    decodeError[point]("{other=" + text + "}"),
		"attributes": decodeError[int](strings.Repeat("<a=", yson.MaxDepth+1)),
	} {
		if err == nil || !strings.Contains(err.Error(), "nested more than 1000 deep") {
			t.Errorf("%s: got %v, want an error about depth", name, err)
		}
	}
}
