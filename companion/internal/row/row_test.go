package row

import (
	"bytes"
	"net/netip"
	"strings"
	"testing"
	"time"
)

type (
	level  string
	Inner  struct{ Small int8 }
	sample struct {
		Count  int64 `json:"count,omitempty"`
		Size   uint16
		Ratio  float32
		IsSet  bool
		Level  level `yson:"level" json:"other"`
		Digest [2]byte
		Wait   time.Duration
		Host   netip.Addr
		Maybe  *string
		Inner
		List    []int
		Skipped int `yson:"-"`
	}
)

func codecOf[T any](t testing.TB) Codec[T] {
	t.Helper()
	c, err := For[T]("value")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestColumnsFollowFields(t *testing.T) {
	var got []string
	for _, column := range codecOf[*sample](t).Columns() {
		got = append(got, column["name"]+":"+column["type"])
	}
	const want = "count:int64 Size:uint64 Ratio:double IsSet:boolean level:string Digest:string Wait:int64 Host:string Maybe:string Small:int64 List:any"
	if strings.Join(got, " ") != want {
		t.Errorf("the columns are %q", got)
	}
}

func TestTypesThatARowWouldLoseAreRefused(t *testing.T) {
	_, embedded := For[struct{ *Inner }]("")
	_, channel := For[struct{ C chan int }]("")
	if embedded == nil || channel == nil {
		t.Errorf("the errors are %v and %v", embedded, channel)
	}
	if _, err := codecOf[*sample](t).Encode(nil, new(*sample)); err == nil {
		t.Error("a nil record has a row")
	}
}

func TestBadRowsAreRefused(t *testing.T) {
	for data, want := range map[string]string{
		"":                                  "cut short",
		"\x01\x00":                          "version 1",
		"\x00\x01\x00":                      "cut short",
		"\x00\xff\xff\xff\xff\x0f":          "cut short",
		"\x00\x01\x04\x10\x05ab":            "cut short",
		"\x00\x00\x00":                      "1 bytes after",
		"\x00\x01\x00\xef":                  "unknown type 0xef",
		"\x00\x01\x0b\x02":                  "column number 11",
		"\x00\x01\x00\x04\x01":              "has the type int64, and the row gives it uint64",
		"\x00\x01\x09\x03\x80\x02":          "128",
		"\x00\x02\x00\x03\x01\x00\x03\x01":  "twice",
		"\x00\x01\x0a\x11\x0a[];count=5":    `column "List"`,
		"\x00\x01\x07\x10\x07nowhere":       "Host",
		"\x00\x01\x0a\x12\x05[\"a\"]":       "List",
		"\x00\x01\x05\x10\x03abc":           "Digest",
		"\x00\x01\x02\x05\x00\x00\x00\x00":  "cut short",
		"\x00\x01\x01\x04\xff\xff\xff\xff?": "Size",
	} {
		if err := codecOf[sample](t).Decode([]byte(data), new(sample)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, not an error with %q", data, err, want)
		}
	}
}

func TestANullLeavesALoneValueZero(t *testing.T) {
	var got *int
	if err := codecOf[*int](t).Decode([]byte("\x00\x01\x00\x02"), &got); err != nil || got != nil {
		t.Errorf("it gives %v and %v", got, err)
	}
}

// FuzzDecode checks that the parser survives anything, and that what it accepts goes round unchanged.
func FuzzDecode(f *testing.F) {
	c := codecOf[sample](f)
	full := sample{-1, 2, 0.5, true, "info", [2]byte{1, 2}, time.Second, netip.IPv6Loopback(), new("x"), Inner{-3}, []int{4}, 0}
	for _, seed := range []sample{{}, full} {
		data, err := c.Encode(nil, &seed)
		if err != nil || c.Decode(data, new(sample)) != nil {
			f.Fatalf("%v has no row: %v", seed, err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if c.Decode(data, &first) != nil {
			return
		}
		once, err := c.Encode(nil, &first)
		if err == nil {
			err = c.Decode(once, &second)
		}
		if twice, _ := c.Encode(nil, &second); err != nil || !bytes.Equal(once, twice) {
			t.Fatalf("%q became %q and then %q: %v", data, once, twice, err)
		}
	})
}
