package pgtable_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/postgrestest"
)

// A valueCase is a value and what a sink's column then holds, or "!" and a part of the error.
// State takes the same values and reads them back, but for those that are lossy.
type valueCase struct {
	column  string
	value   any
	want    string
	isLossy bool
}

type document struct {
	Tags []string
	Wait time.Duration
}

const anID = "0190a5c2-7b3e-7000-8000-00000000000f"

var (
	noon     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	eastward = time.FixedZone("", 5*60*60)
)

var valueCases = []valueCase{
	{"boolean", true, "t", false},
	{"smallint", math.MinInt16, "-32768", false},
	{"smallint", math.MaxInt16 + 1, "!32768 is out of its range", false},
	{"integer", int64(math.MinInt32 - 1), "!out of its range", false},
	{"bigint", uint64(math.MaxInt64), "9223372036854775807", false},
	{"bigint", uint64(math.MaxInt64 + 1), "!out of its range", false},
	{"bigint", new(7), "7", false},
	{"bigint", (*int)(nil), "", false},
	{"bigint NOT NULL", (*int)(nil), "!NOT NULL", false},

	{"double precision", 0.1, "0.1", false},
	{"double precision", math.Inf(-1), "-Infinity", false},
	{"real", float32(0.1), "0.1", false},
	{"real", 1e-60, "0", true},
	{"real", 1e39, "!out of its range", true},
	{"numeric", uint64(math.MaxUint64), "18446744073709551615", false},
	{"numeric", 1e-7, "0.0000001", false},
	{"numeric", "1.50", "1.50", false},
	{"numeric", math.NaN(), "!not a plain decimal", false},
	{"numeric", "1e999999", "!not a plain decimal", false},
	{"numeric(4,2)", 12, "12.00", false},
	{"numeric(4,2)", -99.99, "-99.99", false},
	{"numeric(4,2)", 1.005, "1.01", true},
	{"numeric(4,2)", -0.001, "0.00", true},
	{"numeric(4,2)", "1.5", "1.50", true},
	{"numeric(4,2)", 99.995, "!out of its range", false},
	{"numeric(2,2)", 0.99, "0.99", false},

	{"text", "", "", false},
	{"text", "a\x00", "!NUL", false},
	{"text", "a\xff", "!UTF-8", false},
	{"text", netip.MustParseAddr("192.0.2.1"), "192.0.2.1", false},
	{"varchar(2)", "éé", "éé", false},
	{"varchar(2)", "abc", "!3 characters", false},
	{"short", "abc", "!3 characters", false},
	{"char(3)", "ab", "ab ", false},
	{"char(3)", "ab ", "ab ", true},
	{"mood", "glad", "glad", false},
	{"mood", "sad", "!labels", false},
	{"uuid", anID, anID, false},
	{"uuid", strings.ToUpper(anID), anID, true},
	{"uuid", strings.ReplaceAll(anID, "-", "x"), "!not a UUID", false},
	{"uuid", [16]byte{15: 1}, "00000000-0000-0000-0000-000000000001", false},
	{"bytea", []byte{0, 255}, `\x00ff`, false},
	{"bytea", [2]byte{0, 255}, `\x00ff`, false},
	{"bytea", []byte(nil), "", false},
	{"bytea NOT NULL", []byte(nil), `\x`, false},

	{"timestamptz", noon.In(eastward), "2026-03-01 12:00:00+00", false},
	{"timestamptz", time.Time{}, "0001-01-01 00:00:00+00", false},
	{"timestamptz", time.Unix(-1, 1000), "1969-12-31 23:59:59.000001+00", false},
	{"timestamptz", noon.Add(1999), "2026-03-01 12:00:00.000001+00", true},
	{"timestamptz(0)", noon.Add(999 * time.Millisecond), "2026-03-01 12:00:00+00", true},
	{"timestamptz", noon.AddDate(292249, 0, 0), "294275-03-01 12:00:00+00", false},
	{"timestamptz", noon.AddDate(300000, 0, 0), "!out of its range", false},
	{"timestamptz", noon.AddDate(-7000, 0, 0), "!out of its range", false},
	{"timestamp", noon.In(eastward), "2026-03-01 12:00:00", false},
	{"date", time.Unix(0, 0).UTC(), "1970-01-01", false},
	{"date", time.Date(2026, 3, 1, 0, 0, 0, 0, eastward), "2026-03-01", true},

	{"jsonb", document{[]string{`\u0000`}, 5}, `{"Tags": ["\\u0000"], "Wait": 5}`, false},
	{"jsonb", map[string]int{"a": 1}, `{"a": 1}`, false},
	{"jsonb", map[string]any{"a": 1}, `{"a": 1}`, true},
	{"jsonb", []string{"\x00"}, "!NUL", false},
	{"jsonb", json.RawMessage(`{"a":1}`), `{"a": 1}`, true},
	{"jsonb", json.RawMessage(`1e99999999999999999999`), "!out of its range", true},
	{"json", `{"a":  "\u0000"}`, `{"a":  "\u0000"}`, false},
	{"json", "", "!not valid JSON", false},
	{"json", "1 2", "!not valid JSON", false},
	{"json", strings.Repeat("[", 501) + strings.Repeat("]", 501), "!nested", false},
}

func TestEachValueIsWrittenOrRefusedBeforeItsEpochCommits(t *testing.T) {
	db := postgrestest.New(t, "CREATE TYPE mood AS ENUM ('glad'); CREATE DOMAIN shortish AS varchar(2); CREATE DOMAIN short AS shortish")
	for i, c := range valueCases {
		name := fmt.Sprint("t", i)
		db.Exec(fmt.Sprintf("CREATE TABLE %s (k int PRIMARY KEY DEFAULT 0, v %s)", name, c.column))
		t.Run(fmt.Sprintf("%s/%T", c.column, c.value), func(t *testing.T) {
			row := reflect.New(reflect.StructOf([]reflect.StructField{{Name: "V", Type: reflect.TypeOf(c.value)}}))
			row.Elem().Field(0).Set(reflect.ValueOf(c.value))
			url := db.URL(name, "timezone=Asia/Tokyo")
			db.Exec("DROP TABLE IF EXISTS weir_positions")
			c.checkSink(t, db, name, sinkOf(t, url, row.Type().Elem()), row)
			c.checkState(t, tableOf(t, url, reflect.TypeFor[int](), row.Type().Elem()), row)
		})
	}
}

func (c valueCase) checkSink(t *testing.T, db *postgrestest.Schema, name string, s *pgtable.Sink, row reflect.Value) {
	w := open(t, s, nil)
	payload, err := frame(s, nil, row.Interface(), false)
	if problem, isRefused := strings.CutPrefix(c.want, "!"); isRefused {
		wantError(t, err, `column "v"`, problem)
		return
	}
	must(t, err)
	publish(t, w, payload)
	wantRows(t, db, "SELECT v FROM "+name, c.want)
}

func (c valueCase) checkState(t *testing.T, table *pgtable.Table, row reflect.Value) {
	var payload []byte
	w, err := table.OpenFor(t.Context(), owner, nil)
	if err == nil {
		payload, err = table.Change(nil, new(1), row.Interface())
	}
	switch {
	case c.isLossy:
		wantError(t, err, `column "v"`, "read back")
	case strings.HasPrefix(c.want, "!"):
		wantError(t, err, `column "v"`, c.want[1:])
	default:
		must(t, err)
		publish(t, w, payload)
		back := reflect.New(row.Type().Elem())
		must(t, table.Load(t.Context(), []int{1}, func(int) any { return back.Interface() }))
		if !deep.Equal(row.Interface(), back.Interface()) {
			t.Errorf("%+v reads back as %+v", row.Elem(), back.Elem())
		}
	}
}

func TestTypesThatCannotBeRowsAreRefusedWithoutAServer(t *testing.T) {
	type partial struct {
		Left   int `json:"-"`
		hidden int
	}
	const url = "postgres://db/shop?table=t"
	_, err := pgtable.NewSink(url, reflect.TypeFor[string]())
	wantError(t, err, "must be a struct")
	_, err = pgtable.NewTable(url, reflect.TypeFor[int](), reflect.TypeOf(partial{hidden: 1}))
	wantError(t, err, "partial.Left has no column", "partial.hidden has no column")
}
