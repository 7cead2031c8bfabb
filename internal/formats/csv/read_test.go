package csv_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirstream/weir/internal/formats/csv"
)

type part struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
	Note  string `json:"note"`
}

func TestFormsOfOneFileGiveTheSameValues(t *testing.T) {
	const plain = "name,count,note\nbolt,4,\"two\nlines\"\nnut,-2,\n"
	for form, text := range map[string]string{
		"plain":            plain,
		"CRLF":             strings.ReplaceAll(plain, "\n", "\r\n"),
		"no final newline": strings.TrimSuffix(plain, "\n"),
		"semicolons":       strings.ReplaceAll(plain, ",", ";"),
		"tabs":             strings.ReplaceAll(plain, ",", "\t"),
		"spaces":           strings.ReplaceAll(plain, ",", " , "),
		"tabs and spaces":  strings.ReplaceAll(plain, ",", " \t "),
		"titles":           "Parts, by \"name\n\"Stock\n\nname,Ann\nsep=,\n" + plain,
		"blank rows":       "\n \nname,count,note\n\n,,\nbolt,4,\"two\nlines\"\n \t\nnut,-2,\n\n ",
		"other columns":    "NOTE,\"Unit\nprice\", Count,Name,\n\"two\nlines\",1,4,bolt,\n,\xFF,-2,nut,\n",
		"all quoted":       "\"name\",\"count\",\"note\"\n\"bolt\",\"4\",\"two\nlines\"\n\"nut\",\"-2\",\"\"\n",
	} {
		t.Run(form, func(t *testing.T) {
			values, errs := read[part](t, csv.Options{}, text)
			equal(t, errs, nil)
			equal(t, values, []part{{"bolt", 4, "two\nlines"}, {"nut", -2, ""}})
		})
	}
}

func TestQuoteInsideAnUnquotedCellMeansItself(t *testing.T) {
	values, _ := read[part](t, csv.Options{}, "name\tcount\tnote\n5\" nail\t1\t\n6\" nail\t2\tsay \"hi\"\n")
	equal(t, values, []part{{`5" nail`, 1, ""}, {`6" nail`, 2, `say "hi"`}})
}

func TestBadRowTakesNoOtherWithIt(t *testing.T) {
	for row, want := range map[string]string{
		`a,1,"open`:             "a quote is not closed",
		`"a"b,1,`:               "a quote is not closed",
		`"a" "b",1,`:            "a quote is not closed",
		`5" nail,1,"x"`:         "a cell has a quote inside",
		`a,1`:                   "the row has 2 cells, and the header has 3",
		`a,1,5,`:                "such as a number with a decimal comma",
		"a,\"1\nb,2\"":          "it takes in 2 lines",
		"caf\xE9,1,":            `column "name": "caf\xe9" is not UTF-8`,
		"\uFEFFnote,Count,name": "a second header",
	} {
		for _, after := range []string{"b,2,\nc,3,", "b,2,\n\"c\",3,\"\"\n"} {
			values, errs := read[part](t, csv.Options{}, "name,count,note\n"+row+"\n"+after)
			equal(t, values, []part{{"b", 2, ""}, {"c", 3, ""}})
			equal(t, len(errs), 1)
			wantText(t, errs, want)
		}
	}
}

func TestFileWithNoUsableHeaderIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"Title\nname,note\na,b\n":                          `the header at line 2, "name,note", has no column "count"`,
		"Title\nname,x,y\na,b,c\n":                         `line 2, "name,x,y", has no column "count" or "note"`,
		"a,1,\nb,2,\n":                                     `add the header "name,count,note"`,
		strings.Repeat("x\n", 101) + "name,count,note\n":   "no row at the start",
		"name,count,note,Count\n":                          `names the column "count" twice`,
		"name,count,note,x\ra,1,,\r":                       "CR alone",
		"n\x00a\x00m\x00e\x00\r\x00\n\x00":                 "another encoding",
		"name,count,note," + strings.Repeat("x", 1<<20):    "does not end within",
		strings.Repeat("\n", 1<<20) + "name,count,note\n ": "are blank",
	} {
		values, errs := read[part](t, csv.Options{}, text)
		equal(t, values, nil)
		wantText(t, errs, want)
	}
}

func TestOptionalColumnsMayBeMissing(t *testing.T) {
	type sparse struct {
		ID   int     `json:"id"`
		Note string  `json:"note,omitempty"`
		Size *string `json:"size"`
	}
	values, _ := read[sparse](t, csv.Options{}, "id\n7\n")
	equal(t, values, []sparse{{ID: 7}})
}

type cell[V any] struct {
	Key   int
	Value V
}

func wantCells[V any](t *testing.T, o csv.Options, good map[string]V, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		values, errs := read[cell[V]](t, o, "key;value\n1;"+text)
		equal(t, errs, nil)
		equal(t, values, []cell[V]{{1, want}})
	}
	for text, want := range bad {
		_, errs := read[cell[V]](t, o, "key;value\n1;"+text)
		wantText(t, errs, want)
	}
}

func TestNumbersAndBooleans(t *testing.T) {
	plain := options(t, "", "", false)
	wantCells(t, plain, map[string]int32{"": 0, "+7": 7, "007": 7, "−7": -7, "7.0": 7, "2.3E+02": 230}, map[string]string{
		"7.5": "want a whole number", "75e-1": "want a whole number", "1.000": "a thousands separator", "1 000": "thousands separators",
		"1.23457E+11": "may have lost digits", "3000000000": "does not fit in int32", "0x10": "want a number", "n/a": "want a number",
	})
	wantCells(t, plain, map[string]float64{"1.5": 1.5, ".5": 0.5, "-1e3": -1000, "1.234": 1.234}, map[string]string{
		"1,5": "set sources.in.decimal_comma=true", "1,234": "or a thousands separator", "1.234,5": "thousands separators",
		"NaN": "want a number", "inf": "want a number", "0x1p3": "want a number", "1e999": "does not fit",
	})
	wantCells(t, options(t, "", "", true), map[string]float64{"1,5": 1.5, "2": 2}, map[string]string{"1.234": "has a point"})
	wantCells(t, plain, map[string]bool{"TRUE": true, "yes": true, "0": false, "": false}, map[string]string{"2": "want true, false"})
}

func TestTimes(t *testing.T) {
	day := time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC)
	at := day.Add(16*time.Hour + 5*time.Minute)
	wantCells(t, options(t, "", "", false), map[string]time.Time{
		"": {}, "2001-02-03": day, "20010203": day, "3 Feb 2001": day, "February 3, 2001": day,
		"2001-02-03T16:05:00Z": at, "2001-02-03 16:05": at, "2001/2/3 4:05 PM": at, "20010203T160500Z": at,
		"2001-02-03 17:05:00+01": at, "2001-02-03T21:35:00+0530": at, "2001-02-03 16:05:00 UTC": at,
		"Sat, 03 Feb 2001 16:05:00 GMT": at, "2001-02-03 11:05:00 -0500 EST": at, "2001-02-03 16:05:00.25": at.Add(time.Second / 4),
	}, map[string]string{
		"01/02/2001":              "set sources.in.time_format to 2/1/2006 for the day, or to 1/2/2006 for the month",
		"13.02.01 16:05":          "time_format to 2.1.06 for the day",
		"981216300":               "set sources.in.time_format to unix",
		"2001-02-03 16:05:00 CST": "can mean several offsets",
		"2001-02-30":              "want a valid time",
	})
	wantCells(t, options(t, "2/1/2006", "", false), map[string]time.Time{"03/02/2001": day, "3/2/2001 16:05": at, "2001-02-03T16:05:00Z": at},
		map[string]string{"02/13/2001": `no valid time in the form "2/1/2006"`})
	wantCells(t, options(t, "unix_ms", "", false), map[string]time.Time{"981216300000": at, "-1": time.UnixMilli(-1)}, nil)
	wantCells(t, options(t, "", "+01:00", false), map[string]time.Time{"2001-02-03 17:05": at}, nil)
	wantCells(t, options(t, "", "Europe/Paris", false), map[string]time.Time{"2001-02-03 17:05": at, "2001-02-03 16:05 UTC": at},
		map[string]string{"2001-10-28 02:30": "came twice", "2001-03-25 02:30": "never came"})
}

func TestBadSettingsAreNamed(t *testing.T) {
	_, err := csv.NewOptions("sources.in", "DD/MM/YYYY", "Mars/Olympus", false)
	wantText(t, err, "sources.in.time_format: ")
	wantText(t, err, "sources.in.time_zone: ")
	_, err = csv.NewOptions("sources.in", "2006-01-02 15:04 MST", "", false)
	wantText(t, err, "abbreviation")
}
