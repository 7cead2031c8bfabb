package csv

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A timeSpelling is what the spec says of a source's times.
type timeSpelling struct {
	format string
	zone   *time.Location // nil for UTC
}

// epochUnits are the formats that count from 1970.
var epochUnits = map[string]time.Duration{"unix": time.Second, "unix_ms": time.Millisecond, "unix_us": time.Microsecond, "unix_ns": time.Nanosecond}

func checkTimeFormat(format string) error {
	if format == "" || epochUnits[format] != 0 {
		return nil
	}
	sample := time.Date(2017, 11, 23, 0, 0, 0, 0, time.UTC)
	if back, err := time.Parse(format, sample.Format(format)); err != nil || !back.Equal(sample) {
		return fmt.Errorf("%q does not give a year, a month and a day; write 2 January 2006, 15:04:05 as the file would, "+
			"such as 2/1/2006 or 1/2/2006, or use unix, unix_ms, unix_us or unix_ns", format)
	}
	if strings.Contains(format, "MST") && !hasOffset(format) {
		return errors.New("a zone's abbreviation can mean several offsets; write it out in place of MST, as in 15:04 CET, and set time_zone")
	}
	return nil
}

func loadZone(name string) (*time.Location, error) {
	if name == "" {
		return nil, nil
	}
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%w; use a name such as Europe/Paris or an offset such as +02:00, "+
			"and import time/tzdata if the machine has no zone files", err)
	}
	return zone, nil
}

// A layout is one spelling of a time. No text fits two of them with different meanings.
type layout struct {
	text      string
	namesZone bool
}

func hasOffset(format string) bool {
	return strings.Contains(format, "Z07") || strings.Contains(format, "-07")
}

// usualLayouts have the year first or the month as a word, so none leaves the order in doubt.
var usualLayouts = sync.OnceValue(func() []layout {
	all := layoutsFor("2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2 Jan 2006", "2 January 2006", "2-Jan-2006",
		"Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006", "Monday, January 2, 2006", "Monday, 2 January 2006")
	return slices.Concat([]layout{rfc3339}, all, []layout{{"20060102T150405Z0700", true}, {"20060102T150405", false}, {time.ANSIC, false}})
})

var rfc3339 = layout{time.RFC3339, true}

// layoutsFor lets any of the usual clocks and zones follow each date.
func layoutsFor(dates ...string) (all []layout) {
	for _, date := range dates {
		all = append(all, layout{date, hasOffset(date) || strings.HasSuffix(date, "Z") || strings.Contains(date, "UTC") || strings.Contains(date, "GMT")})
		for _, clock := range []string{"T15:04:05", "T15:04", " 15:04:05", " 15:04", " 3:04:05 PM", " 3:04 PM", " 3:04:05 pm", " 3:04 pm"} {
			all = append(all, layout{date + clock, false})
			for _, zone := range []string{"Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT", " -0700 MST"} {
				all = append(all, layout{date + clock + zone, true})
			}
		}
	}
	return all
}

// A timeReader reads the times of one decoder.
type timeReader struct {
	timeSpelling
	section string
	layouts []layout
	// recent holds the layouts that have fitted, of which a file has few.
	recent []layout
}

const maxRecentLayouts = 8

func newTimeReader(o Options) *timeReader {
	r := &timeReader{timeSpelling: o.times, section: o.section, layouts: []layout{rfc3339}}
	if r.format == "" {
		r.layouts = usualLayouts()
	} else if epochUnits[r.format] == 0 {
		r.layouts = append(layoutsFor(r.format), rfc3339)
	}
	return r
}

func (r *timeReader) read(cell []byte, t *time.Time) (err error) {
	if len(cell) > 0 {
		*t, err = r.parse(withoutUTCAfterOffset(string(cell)))
	}
	return err
}

func (r *timeReader) parse(text string) (time.Time, error) {
	if unit := epochUnits[r.format]; unit != 0 {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			perSecond := int64(time.Second / unit)
			return time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC(), nil
		}
	}
	t, fitting, ok := firstFit(r.recent, text)
	if !ok {
		if t, fitting, ok = firstFit(r.layouts, text); !ok {
			return t, r.notTime(text)
		}
		r.recent = append(r.recent[max(0, len(r.recent)+1-maxRecentLayouts):], fitting)
	}
	if fitting.namesZone || r.zone == nil {
		return t, nil
	}
	return r.inZone(t, text)
}

func firstFit(layouts []layout, text string) (time.Time, layout, bool) {
	const longest = 80 // each layout that fails copies the text
	for _, l := range layouts {
		if len(text) > longest {
			break
		}
		if t, err := time.ParseInLocation(l.text, text, time.UTC); err == nil {
			return t, l, true
		}
	}
	return time.Time{}, layout{}, false
}

// inZone returns the one instant at which the zone's clocks showed a time, which is given as if in UTC.
func (r *timeReader) inZone(wall time.Time, text string) (time.Time, error) {
	var found time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(r.zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(r.zone)
		if _, actual := t.Zone(); actual != offset {
			continue
		}
		if !found.IsZero() && !found.Equal(t) {
			return time.Time{}, fmt.Errorf("%s came twice in %s, as the clocks went back; add its offset, as in +01:00", shown(text), r.zone)
		}
		found = t
	}
	if found.IsZero() {
		return found, fmt.Errorf("%s never came in %s, as the clocks went forward; check %s.time_zone", shown(text), r.zone, r.section)
	}
	return found, nil
}

var (
	yearLastDate = regexp.MustCompile(`^\d\d?([-/.])\d\d?[-/.]\d\d(\d\d)?\b`)
	abbreviation = regexp.MustCompile(`\d( [AP]M)? [A-Z]{3,5}$`)
)

func (r *timeReader) notTime(text string) error {
	setting := r.section + ".time_format"
	switch date := yearLastDate.FindStringSubmatch(text); {
	case r.format != "":
		return fmt.Errorf("%s is no valid time in the form %q; check the cell and %s", shown(text), r.format, setting)
	case date != nil:
		mark, year := date[1], "2006"[2-len(date[2]):]
		return fmt.Errorf("the form of %s does not say whether the day or the month is first; set %s to 2%[3]s1%[3]s%[4]s "+
			"for the day, or to 1%[3]s2%[3]s%[4]s for the month", shown(text), setting, mark, year)
	case decimalNumber.MatchString(text):
		return fmt.Errorf("the number %s does not say what it counts; set %s to unix, unix_ms, unix_us or unix_ns, "+
			"or save times as 2006-01-02 15:04:05", shown(text), setting)
	case abbreviation.MatchString(text) && !strings.HasSuffix(text, "UTC") && !strings.HasSuffix(text, "GMT"):
		return fmt.Errorf("the zone of %s can mean several offsets; write it out in %s, and set %s.time_zone", shown(text), setting, r.section)
	}
	return fmt.Errorf("got %s, want a valid time such as 2006-01-02 15:04:05; set %s for another form", shown(text), setting)
}

// withoutUTCAfterOffset keeps package time from taking "-0500 UTC" for UTC.
func withoutUTCAfterOffset(text string) string {
	const offsetBytes = len(" -0700")
	if rest, ok := strings.CutSuffix(text, " UTC"); ok && len(rest) > offsetBytes {
		if offset := rest[len(rest)-offsetBytes:]; offset[:2] == " -" || offset[:2] == " +" {
			return rest
		}
	}
	return text
}
