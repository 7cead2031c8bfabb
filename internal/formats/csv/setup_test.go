package csv_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/formats/csv"
	"github.com/weirstream/weir/internal/formats/times"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func wantText(t testing.TB, got any, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		t.Errorf("got %q, want it to say %q", fmt.Sprint(got), part)
	}
}

func options(t testing.TB, timeFormat, timeZone string, decimalComma bool) csv.Options {
	parser, err := times.New("sources.in", timeFormat, timeZone)
	check(t, err)
	return csv.NewOptions("sources.in", parser, decimalComma)
}

// read reads a whole file. It returns its values, and the errors of its bad rows and then of the file.
func read[T any](t testing.TB, o csv.Options, text string) (values []T, errs []string) {
	t.Helper()
	c := csv.New[T](csv.Commas, o)
	check(t, c.Check())
	splitter := c.Framing().NewSplitter(connect.MaxRecordBytes)
	var decoder *csv.Decoder[T]
	for data := []byte(text); ; {
		frame, err := splitter.Split(data, true)
		switch data = data[frame.Size:]; {
		case err != nil:
			return values, append(errs, err.Error())
		case frame.Kind == connect.NoFrame:
			return values, errs
		case frame.Kind == connect.HeaderFrame:
			decoder, err = c.DecoderFor(frame.Value)
			check(t, err)
		case frame.Kind == connect.RecordFrame:
			var value T
			if err := decoder.Decode(frame.Value, &value); err != nil {
				errs = append(errs, err.Error())
			} else {
				values = append(values, value)
			}
		}
	}
}

func write[T any](t testing.TB, name string, values ...T) string {
	t.Helper()
	c := csv.New[T](name, csv.Options{})
	check(t, c.Check())
	framing := c.Framing()
	text := framing.Header
	for i := range values {
		row, err := c.Encode(nil, &values[i])
		check(t, err)
		text = framing.Append(text, row)
	}
	return string(text)
}

func roundTrip[T any](t testing.TB, values ...T) {
	t.Helper()
	for _, name := range []string{csv.Commas, csv.Tabs} {
		back, errs := read[T](t, csv.Options{}, write(t, name, values...))
		equal(t, errs, nil)
		equal(t, back, values)
	}
}
