package yson_test

import (
	"bytes"
	"math"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weirstream/weir/codec/yson"
)

var (
	anyBytes = rapid.OneOf(
		rapid.SliceOf(rapid.Byte()),
		rapid.SliceOf(rapid.SampledFrom([]byte("\\\";=#[]{}<> \n\x00\x01\x02\x03\x067aux"))),
		rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }),
	)
	anyString = rapid.Map(anyBytes, func(b []byte) string { return string(b) })
	anyDouble = rapid.OneOf(rapid.Float64(), rapid.Map(rapid.Uint64(), math.Float64frombits),
		rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1), math.Copysign(0, -1)}))
	anyTime = rapid.Custom(func(t *rapid.T) time.Time {
		zone := time.FixedZone("", 60*rapid.IntRange(-1439, 1439).Draw(t, "minutes"))
		return time.Date(rapid.IntRange(0, 9999).Draw(t, "year"), 1, 1, 0, 0, 0, 0, zone).
			Add(time.Duration(rapid.Int64Range(0, int64(364*24*time.Hour)).Draw(t, "since")))
	})
)

func anyTree(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Just[any](nil), rapid.Bool().AsAny(), rapid.Int64().AsAny(), rapid.Uint64().AsAny(), anyDouble.AsAny(), anyString.AsAny(),
	}
	if depth > 0 {
		inner := anyTree(depth - 1)
		kinds = append(kinds, rapid.SliceOfN(inner, 0, 4).AsAny(), rapid.MapOfN(anyString, inner, 0, 4).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func anyRow(depth int) *rapid.Generator[row] {
	return rapid.Custom(func(t *rapid.T) row {
		r := row{
			ID:     rapid.Int8().Draw(t, "id"),
			Count:  rapid.Uint16().Draw(t, "count"),
			Big:    rapid.Int64().Draw(t, "big"),
			OK:     rapid.Bool().Draw(t, "ok"),
			Ratio:  anyDouble.Draw(t, "ratio"),
			Small:  rapid.Float32().Draw(t, "small"),
			Path:   anyString.Draw(t, "path"),
			Blob:   anyBytes.Draw(t, "blob"),
			Hash:   rapid.Make[[2]byte]().Draw(t, "hash"),
			At:     anyTime.Draw(t, "at"),
			Took:   time.Duration(rapid.Int64().Draw(t, "took")),
			Level:  level(rapid.IntRange(0, 1).Draw(t, "level")),
			Pair:   rapid.Make[[2]int]().Draw(t, "pair"),
			Items:  rapid.Make[[]point]().Draw(t, "items"),
			ByID:   rapid.MapOf(rapid.Int8(), anyString).Draw(t, "byID"),
			ByName: rapid.MapOf(anyString, rapid.Make[*point]()).Draw(t, "byName"),
			Extra:  anyTree(3).Draw(t, "extra"),
		}
		if depth > 0 {
			r.Next = rapid.Ptr(anyRow(depth-1), true).Draw(t, "next")
		}
		return r
	})
}

func TestRowsComeBackWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { roundTrip(t, anyRow(1).Draw(t, "row")) })
}

func TestTextIsOneLineOfUTF8(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := encode(t, yson.Text[row](), anyRow(0).Draw(t, "row"))
		if !utf8.Valid(line) || bytes.ContainsFunc(line, func(r rune) bool { return r < ' ' }) {
			t.Fatalf("got %q", line)
		}
	})
}

func TestEqualValuesGiveEqualBytes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		v := anyRow(0).Draw(t, "row")
		for _, c := range bothForms[row]() {
			data := encode(t, c, v)
			wantSame(t, string(data), string(encode(t, c, decode[row](t, string(data)))))
		}
	})
}

func TestARowCutShortNeverDecodes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := encode(t, rapid.SampledFrom(bothForms[row]()).Draw(t, "form"), anyRow(0).Draw(t, "row"))
		if cut := data[:rapid.IntRange(0, len(data)-1).Draw(t, "length")]; decodeError[row](string(cut)) == nil {
			t.Fatalf("%q decodes", cut)
		}
	})
}

func TestSplitFindsTheRecordsOfAMixedFragment(t *testing.T) {
	space := rapid.SampledFrom([]string{"", "\n", " \r\n"})
	rapid.Check(t, func(t *rapid.T) {
		var want []string
		fragment := space.Draw(t, "before")
		trees := rapid.SliceOfN(anyTree(2), 0, 8).Draw(t, "trees")
		for i, tree := range trees {
			record := string(encode(t, rapid.SampledFrom(bothForms[any]()).Draw(t, "form"), tree))
			want = append(want, record)
			fragment += record + space.Draw(t, "after")
			if i < len(trees)-1 || rapid.Bool().Draw(t, "ended") {
				fragment += ";" + space.Draw(t, "between")
			}
		}
		got, err := split(t, fragment)
		wantSame(t, nil, err)
		wantSame(t, want, got)
	})
}
