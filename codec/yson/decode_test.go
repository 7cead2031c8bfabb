package yson_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func TestEverySpellingIsRead(t *testing.T) {
	for record, want := range map[string]any{
		"+12":                         int64(12),
		"010":                         int64(10),
		"+7u":                         uint64(7),
		"9223372036854775808":         uint64(1 << 63),
		"1.":                          1.0,
		"-.5":                         -0.5,
		"32E1":                        320.0,
		"1.5e+3":                      1500.0,
		"%+inf":                       math.Inf(1),
		"_a-b.c%9":                    "_a-b.c%9",
		"true":                        "true",
		`"\a\b\f\v\'\?\\"`:            "\a\b\f\v'?\\",
		`"\x414\xeA\0\18\1011\x4"`:    "A4\xea\x00\x018A1\x04",
		`"\u044f\U0001F600"`:          "я😀",
		"\"two\nlines\xff\"":          "two\nlines\xff",
		" \t\r\n\v\f# ; \n":           nil,
		"[ 1 ; ]":                     []any{int64(1)},
		"{ a = 1 ; }":                 map[string]any{"a": int64(1)},
		"{\x01\x02a=x;\"b\"=\x05}":    map[string]any{"a": "x", "b": true},
		"<a=<b=1>[{}];> [<>1;<c=#>#]": []any{int64(1), nil},
	} {
		t.Run(record, func(t *testing.T) { wantSame(t, want, decode[any](t, record)) })
	}
}

func TestStructsTakeWhatFits(t *testing.T) {
	got := decode[row](t, `{path=<x=1>"/"; "i\x64"=1u; COUNT=2; ratio=-3; small=3.4028235e38; _id=9;
		other={a=["}";<b=1>#]}; ok=#; at=#; items=#; next={big=4}};`)
	wantSame(t, row{ID: 1, Count: 2, Ratio: -3, Small: math.MaxFloat32, Path: "/", Next: &row{Big: 4}}, got)
	wantSame(t, -0x1p63, decode[float64](t, "-9223372036854775808"))
}

func TestATimeIsNeverLocal(t *testing.T) {
	if got := decode[time.Time](t, noon.Local().Format(`"2006-01-02T15:04:05-07:00"`)); got.Location() == time.Local {
		t.Errorf("got %v in time.Local", got)
	}
}

func TestSyntaxErrors(t *testing.T) {
	long := strings.Repeat("9", 500)
	for record, want := range map[string]string{
		``:                      `unexpected end of record at byte 0`,
		`;`:                     `got ";", want a value at byte 0`,
		`1 2`:                   `data after the value at byte 2`,
		`1;;`:                   `data after the value at byte 2`,
		`[;]`:                   `field "0": got ";", want a value at byte 1`,
		`[1,2]`:                 `got ",", want ";" or "]" at byte 2`,
		`[1}`:                   `got "}", want ";" or "]" at byte 2`,
		`{"a":1}`:               `field "a": got ":", want "=" at byte 4`,
		`{1=2}`:                 `got 1, want a key at byte 1`,
		`{a=1;"a"=2}`:           `field "a": the key appears twice at byte 5`,
		`<a=1;a=2>#`:            `field "a": the key appears twice at byte 5`,
		`<a=1><b=2>#`:           `got "<", want a value at byte 5`,
		`<a=1>`:                 `unexpected end of record at byte 5`,
		`"a\"`:                  `unexpected end of record at byte 4`,
		`"a\q"`:                 `invalid escape at byte 2`,
		`"\xz"`:                 `invalid escape at byte 1`,
		`"\400"`:                `invalid escape at byte 1`,
		`"\u12"`:                `invalid escape at byte 1`,
		`"\uD800"`:              `invalid escape at byte 1`,
		`%truer`:                `invalid literal "%truer" at byte 0`,
		`-`:                     `invalid number "-" at byte 0`,
		`-1u`:                   `invalid number "-1u" at byte 0`,
		`1.5u`:                  `invalid number "1.5u" at byte 0`,
		`0x1.8p1`:               `invalid number "0x1.8p1" at byte 0`,
		`1_0.0`:                 `invalid number "1_0.0" at byte 0`,
		`1e999`:                 `1e999 is out of range at byte 0`,
		`-9223372036854775809`:  `-9223372036854775809 is out of range at byte 0`,
		`18446744073709551616u`: `18446744073709551616u is out of range at byte 0`,
		long:                    long[:40] + `… is out of range at byte 0`,

		"\xff":                     `got "\xff", want a value at byte 0`,
		"\x01\x01":                 `invalid string length at byte 0`,
		"\x01\x80\x80\x80\x80\x10": `invalid string length at byte 0`,
		"\x01\xfe\xff\xff\xff\x0f": `unexpected end of record at byte 6`,
		"\x02\x80":                 `unexpected end of record at byte 2`,
		"\x031234567":              `unexpected end of record at byte 8`,

		"\x06" + strings.Repeat("\xff", 9) + "\x02": `varint overflows 64 bits at byte 0`,
	} {
		wantError(t, decodeError[any](record), "yson: "+want)
	}
}

func TestNothingIsMisread(t *testing.T) {
	for record, want := range map[string]string{
		`{id=128}`:                   `"id": 128 is out of range for int8 at byte 4`,
		`{id=1.5}`:                   `"id": got 1.5, want int8 at byte 4`,
		`{id=1.0}`:                   `"id": got 1.0, want int8 at byte 4`,
		`{id="1"}`:                   `"id": got a string, want int8 at byte 4`,
		`{id=%true}`:                 `"id": got a boolean, want int8 at byte 4`,
		`{count=-1}`:                 `"count": -1 is out of range for uint16 at byte 7`,
		`{count=65536u}`:             `"count": 65536u is out of range for uint16 at byte 7`,
		`{big=9223372036854775808u}`: `"big": 9223372036854775808u is out of range for int64 at byte 5`,
		`{ratio=9007199254740993}`:   `"ratio": 9007199254740993 would be rounded in float64 at byte 7`,
		`{small=-16777217}`:          `"small": -16777217 would be rounded in float32 at byte 7`,
		`{small=1e39}`:               `"small": 1e+39 is out of range for float32 at byte 7`,
		`{ok=1}`:                     `"ok": got 1, want bool at byte 4`,
		`{path={}}`:                  `"path": got a map, want string at byte 6`,
		`{blob=[1]}`:                 `"blob": got a list, want []uint8 at byte 6`,
		`{hash=abc}`:                 `"hash": want a string of exactly 2 bytes at byte 6`,
		`{pair=[1]}`:                 `"pair": want a list of exactly 2 items at byte 6`,
		`{pair=[1;2;3]}`:             `"pair": want a list of exactly 2 items at byte 6`,
		`{pair=[1;#]}`:               `"pair.1": got #, want int at byte 9`,
		`{at=yesterday}`:             `"at": got "yesterday", want an RFC 3339 time at byte 4`,
		`{took="1s"}`:                `"took": got a string, want time.Duration in nanoseconds at byte 6`,
		`{level=1}`:                  `"level": got 1, want yson_test.level at byte 7`,
		`{level=odd}`:                `"level": cannot decode yson_test.level: no such level at byte 7`,
		`{items=[{};{x=a}]}`:         `"items.1.x": got a string, want int8 at byte 14`,
		`{byid={a=b}}`:               `"byid.a": want a key of type int8 at byte 7`,
		`{byid={"128"=b}}`:           `"byid.128": 128 is out of range for int8 at byte 7`,
		`{byid={"1"=#}}`:             `"byid.1": got #, want string at byte 11`,
		`{byid={"1"=a;"01"=b}}`:      `"byid.01": the key appears twice at byte 13`,
		`{id=#;ID=2}`:                `"ID": the key appears twice at byte 6`,
		`{other=1;other=2}`:          `"other": the key appears twice at byte 9`,
		`{other=[{a=1;a=2}]}`:        `"other.0.a": the key appears twice at byte 13`,

		`{at="2026-03-01T12:00:00+24:00"}`: `"at": got "2026-03-01T12:00:00+24:00", want an RFC 3339 time at byte 4`,
	} {
		wantError(t, decodeError[row](record), "yson: field "+want)
	}
}

func TestAnEntityIsARecordOnlyOfATypeThatCanBeNil(t *testing.T) {
	roundTrip[*row](t, nil)
	roundTrip[[]int](t, nil)
	roundTrip[map[string]int](t, nil)
	roundTrip[any](t, nil)
	wantError(t, decodeError[row](" #"), "yson: got #, want yson_test.row at byte 1")
	wantError(t, decodeError[int]("<a=1>#"), "yson: got #, want int at byte 5")
	wantError(t, decodeError[time.Time]("#"), "yson: got #, want time.Time at byte 0")
}

func TestRepeatsAreFoundAmongManyUnknownKeys(t *testing.T) {
	var keys strings.Builder
	for i := range 100 {
		fmt.Fprintf(&keys, "k%d=#;", i)
	}
	wantSame(t, point{X: 1}, decode[point](t, "{"+keys.String()+"x=1}"))
	for _, key := range []string{"k0", "k31", "k32", "k99"} {
		wantError(t, decodeError[point]("{"+keys.String()+key+"=1}"),
			fmt.Sprintf("yson: field %q: the key appears twice at byte %d", key, 1+keys.Len()))
	}
}
