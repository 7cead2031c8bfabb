package yson_test

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/weirstream/weir/codec/yson"
)

func scanAll(r io.Reader) (records []string, err error) {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, 1<<24)
	scanner.Split(yson.Split)
	for scanner.Scan() {
		records = append(records, scanner.Text())
	}
	return records, scanner.Err()
}

// split also checks that the records do not depend on how the bytes arrive.
func split(t failer, fragment string) ([]string, error) {
	t.Helper()
	records, err := scanAll(strings.NewReader(fragment))
	trickled, trickledErr := scanAll(iotest.OneByteReader(strings.NewReader(fragment)))
	wantSame(t, records, trickled)
	wantSame(t, err, trickledErr)
	return records, err
}

func TestSplit(t *testing.T) {
	for fragment, want := range map[string][]string{
		"":                           nil,
		" \r\n":                      nil,
		"1;2":                        {"1", "2"},
		"\n{a=1; b=[2;3]} ;\n#;\n":   {"{a=1; b=[2;3]}", "#"},
		"<a=1;b=2> c;d \n":           {"<a=1;b=2> c", "d"},
		`";";"\";[";"\\";x`:          {`";"`, `"\";["`, `"\\"`, "x"},
		"\x01\x06;\" ;\x01\x00;":     {"\x01\x06;\" ", "\x01\x00"},
		"\x02;;\x06\x80[;\x02\n":     {"\x02;", "\x06\x80[", "\x02\n"},
		"\x03;;;;;;; ;\x05":          {"\x03;;;;;;; ", "\x05"},
		"1;;2":                       {"1", "", "2"},
		"a]};{b,c};{d=1}":            {"a]}", "{b,c}", "{d=1}"},
		"1;{a=1;2;3":                 {"1", "{a=1;2;3"},
		"1;\"a;":                     {"1", "\"a;"},
		"1;\x01\xfe\xff\xff\xff\x0f": {"1", "\x01\xfe\xff\xff\xff\x0f"},
	} {
		t.Run(fragment, func(t *testing.T) {
			got, err := split(t, fragment)
			wantSame(t, nil, err)
			wantSame(t, want, got)
		})
	}
}

func TestSplitStopsWhereFramingIsLost(t *testing.T) {
	for _, bad := range []string{"\x01\x01", "\x02" + strings.Repeat("\x80", 11)} {
		got, err := split(t, "1;"+bad+";2")
		wantSame(t, []string{"1"}, got)
		wantError(t, err, "yson: invalid binary length or varint, so the end of the record cannot be found")
	}
}
