package csv_test

import (
	"strings"
	"testing"
	"time"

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

func TestTimesFollowTheSettings(t *testing.T) {
	wantCells(t, options(t, "2/1/2006", "+01:00", false),
		map[string]time.Time{"": {}, "3/2/2001 17:05": time.Date(2001, 2, 3, 16, 5, 0, 0, time.UTC)},
		map[string]string{"02/13/2001": `column "Value": "02/13/2001" is no valid time in the form "2/1/2006"`})
}
