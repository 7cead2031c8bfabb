package times_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/weirstream/weir/internal/formats/times"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func wantTimes(t *testing.T, format, zone string, good map[string]time.Time, bad map[string]string) {
	t.Helper()
	parser, err := times.New("sources.in", format, zone)
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range good {
		if got, err := parser.Parse(text); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v and %v, want %v", text, got, err, want)
		}
	}
	for text, want := range bad {
		_, err := parser.Parse(text)
		wantError(t, err, want)
	}
}

func TestTimes(t *testing.T) {
	day := time.Date(2001, 2, 3, 0, 0, 0, 0, time.UTC)
	at := day.Add(16*time.Hour + 5*time.Minute)
	wantTimes(t, "", "", map[string]time.Time{
		"2001-02-03": day, "20010203": day, "3 Feb 2001": day, "February 3, 2001": day,
		"2001-02-03T16:05:00Z": at, "2001-02-03 16:05": at, "2001/2/3 4:05 PM": at, "20010203T160500Z": at,
		"2001-02-03 17:05:00+01": at, "2001-02-03T21:35:00+0530": at, "2001-02-03 16:05:00 UTC": at,
		"Sat, 03 Feb 2001 16:05:00 GMT": at, "2001-02-03 11:05:00 -0500 EST": at, "2001-02-03 16:05:00.25": at.Add(time.Second / 4),
		"2001-02-03t16:05:00z": at, "03/Feb/2001:17:05:00 +0100": at, "Sat Feb 03 16:05:00 +0000 2001": at, "Sat Feb  3 16:05:00 UTC 2001": at,
		" 2001-02-03 11:05:00 -0500 UTC ": at,
	}, map[string]string{
		"01/02/2001":              "set sources.in.time_format to 2/1/2006 for the day, or to 1/2/2006 for the month",
		"13.02.01 16:05":          "time_format to 2.1.06 for the day",
		"981216300":               "set sources.in.time_format to unix",
		"2001-02-03 16:05:00 CST": "can mean several offsets",
		"2001-02-30":              "want a valid time",
	})
	wantTimes(t, "2/1/2006", "", map[string]time.Time{"03/02/2001": day, "3/2/2001 16:05": at, "2001-02-03T16:05:00Z": at},
		map[string]string{"02/13/2001": `no valid time in the form "2/1/2006"`})
	wantTimes(t, "unix_ms", "", map[string]time.Time{"981216300000": at, "-1": time.UnixMilli(-1), "-0.5": time.UnixMicro(-500)}, nil)
	wantTimes(t, "unix", "", map[string]time.Time{"981216300.000000001": at.Add(1), "2001-02-03T16:05:00Z": at},
		map[string]string{"981216300000": "check the unit", "9223372036854775807": "check the unit", "1.5e9": "no valid time"})
	wantTimes(t, "", "+01:00", map[string]time.Time{"2001-02-03 17:05": at}, nil)
	wantTimes(t, "", "Europe/Paris", map[string]time.Time{"2001-02-03 17:05": at, "2001-02-03 16:05 UTC": at},
		map[string]string{"2001-10-28 02:30": "came twice", "2001-03-25 02:30": "never came"})
}

func TestBadSettingsAreNamed(t *testing.T) {
	_, err := times.New("sources.in", "DD/MM/YYYY", "Mars/Olympus")
	wantError(t, err, "sources.in.time_format: ")
	wantError(t, err, "sources.in.time_zone: ")
	_, err = times.New("sources.in", "2006-01-02 15:04 MST", "")
	wantError(t, err, "abbreviation")
}

// A parser tries first the layouts that fitted before, and cores share it, so that must not matter.
func FuzzEarlierTimesDoNotChangeALaterOne(f *testing.F) {
	f.Add("2001-02-03 16:05 UTC", "2001-02-03 16:05")
	f.Add("2001-02-03T16:05:00+01", "20010203T160500Z")
	f.Fuzz(func(t *testing.T, earlier, later string) {
		fresh, _ := times.New("in", "", "+05:30")
		used, _ := times.New("in", "", "+05:30")
		_, _ = used.Parse(earlier)
		if want, got := fmt.Sprint(fresh.Parse(later)), fmt.Sprint(used.Parse(later)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
