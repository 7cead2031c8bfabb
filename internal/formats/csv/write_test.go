package csv_test

import (
	stdcsv "encoding/csv"
	"errors"
	"math"
	"math/big"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/weirstream/weir/internal/formats/csv"
)

type (
	Stamp struct {
		At time.Time `json:"at"`
	}
	Extra struct {
		Tag  string `json:"tag"`
		Rank int    `json:"rank"`
	}
	label string

	everything struct {
		Stamp
		*Extra
		Label   label      `json:"label"`
		Count   int        `json:"count,omitempty"`
		Price   float64    `json:"price"`
		Note    *string    `json:"note"`
		Until   *time.Time `json:"until"`
		Size    *uint8
		Blob    []byte `json:"blob"`
		Ignored []int  `json:"-"`
	}
)

func TestWrittenForm(t *testing.T) {
	at := time.Date(2024, 3, 1, 9, 40, 0, 5, time.UTC)
	values := []everything{
		{Stamp{at}, &Extra{"a,b", 1}, "=1+1", -3, 1234567.5, new(""), &at, new(uint8(0)), []byte{0xF8}, nil},
		{Extra: &Extra{}, Label: "-5", Price: -1e-7, Note: new(`say "hi" `), Blob: []byte{}},
		{Label: "'@x", Blob: []byte{}},
	}
	equal(t, write(t, csv.Commas, values...), `at,tag,rank,label,count,price,note,until,Size,blob
2024-03-01T09:40:00.000000005Z,"a,b",1,'=1+1,-3,1234567.5,"",2024-03-01T09:40:00.000000005Z,0,'+A==
0001-01-01T00:00:00Z,"",0,-5,0,-1E-07,"say ""hi"" ",,,
0001-01-01T00:00:00Z,,,''@x,0,0,,,,
`)
	roundTrip(t, values...)
	roundTrip(t, &values[0])
}

func TestTextMarshalersAreCells(t *testing.T) {
	type host struct {
		Address netip.Addr `json:"address"`
		Debt    *big.Int   `json:"debt"`
	}
	text := write(t, csv.Tabs, host{netip.MustParseAddr("192.0.2.1"), big.NewInt(-12)})
	equal(t, text, "address\tdebt\n192.0.2.1\t-12\n")
	back, _ := read[host](t, csv.Options{}, text)
	equal(t, write(t, csv.Tabs, back...), text)
}

func TestRowsThatLookLikeNoRecordComeBack(t *testing.T) {
	type pair struct {
		A *string
		B string
	}
	roundTrip(t, pair{}, pair{new("A"), "B"}, pair{new("b"), "a"})
	roundTrip(t, struct{ A string }{""}, struct{ A string }{"A"}, struct{ A string }{"x,y;z"})
	roundTrip(t, struct{ A *int }{})
	roundTrip(t, Stamp{time.Date(1880, 1, 1, 0, 0, 0, 0, time.FixedZone("", 561))})
}

func encodeError[T any](value T) error {
	_, err := csv.New[T](csv.Commas, csv.Options{}).Encode(nil, &value)
	return err
}

func TestWhatWouldNotComeBackIsRefused(t *testing.T) {
	wantText(t, encodeError(cell[float64]{Value: math.Inf(-1)}), `column "Value": -Inf is not a number`)
	wantText(t, encodeError(cell[float32]{Value: float32(math.NaN())}), "NaN is not a number")
	wantText(t, encodeError(cell[string]{Value: "\xFF"}), "not UTF-8")
	wantText(t, encodeError(Stamp{time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)}), "year")
	wantText(t, encodeError(struct{ A *string }{}), "every field is nil")
	wantText(t, encodeError[*Stamp](nil), "the record is nil")
}

func unfit[T any]() error { return csv.New[T](csv.Commas, csv.Options{}).Check() }

func TestTypesThatAreNotFlat(t *testing.T) {
	type (
		Other struct {
			Tag string `json:"tag"`
		}
		Loop struct{ *Loop }
	)
	wantText(t, unfit[string](), "string is not a flat struct")
	wantText(t, unfit[cell[[]string]](), "field Value has type []string")
	wantText(t, unfit[cell[Extra]](), "field Value has type csv_test.Extra")
	wantText(t, unfit[cell[any]](), "does not fit in a cell")
	wantText(t, unfit[cell[**int]](), "does not fit in a cell")
	wantText(t, unfit[struct{}](), "no exported field")
	wantText(t, unfit[struct{ time.Time }](), "cannot be flattened")
	wantText(t, unfit[Loop](), "cannot be flattened")
	wantText(t, unfit[struct {
		*Extra
		*Other
	}](), `two fields have the name "tag"`)
}

// FuzzRoundTrip also reads the file with encoding/csv alone, as a spreadsheet would.
func FuzzRoundTrip(f *testing.F) {
	for _, text := range []string{"", " a ", "\r\r\n", "a\r", "=A1", " \n+1", "'", "''-x", "\t1", "-1e3", "-1-1", `"`, "\uFEFFa", "\u00A0", "＝1"} {
		f.Add(text, text, int64(math.MinInt64), 1e21)
	}
	type record struct {
		A string
		B *string
		N int64
		F float64
		G float32
	}
	f.Fuzz(func(t *testing.T, a, b string, n int64, x float64) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) || math.IsNaN(x) || math.Abs(x) > math.MaxFloat32 {
			return
		}
		values := []record{{a, &b, n, x, float32(x)}, {A: b}}
		roundTrip(t, values...)
		roundTrip(t, struct{ A, B string }{a, b})
		rows, err := stdcsv.NewReader(strings.NewReader(write(t, csv.Commas, values...))).ReadAll()
		check(t, err)
		for _, cell := range rows[1] {
			trimmed := strings.TrimSpace(cell)
			if _, err := strconv.ParseFloat(cell, 64); strings.IndexAny(trimmed, "=+-@") == 0 && errors.Is(err, strconv.ErrSyntax) {
				t.Errorf("%q is a formula", cell)
			}
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add("2001-02-03 16:05,\"a\nb\",1,x,2e1,1.5,\"\",,3,AA==\n\"open\n")
	f.Fuzz(func(t *testing.T, rows string) {
		values, _ := read[everything](t, csv.Options{}, write[everything](t, csv.Commas)+rows)
		values = slices.DeleteFunc(values, func(v everything) bool { return encodeError(v) != nil })
		if len(values) > 0 {
			roundTrip(t, values...)
		}
	})
}
