// Package times reads times as people spell them, for every text format, and refuses those that could
// mean more than one instant.
package times

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A Parser reads the times of one source. Any goroutine may use it.
type Parser struct {
	// section is where in the spec the settings are, for the errors that name one.
	section string
	format  string
	zone    *time.Location // nil for UTC
	layouts func() []layout
	// recent holds the layouts that have fitted, of which a source has few.
	recent atomic.Pointer[[]layout]
}

const maxRecentLayouts = 8

// Usual reads the usual spellings, as UTC if they name no zone.
var Usual = &Parser{section: "sources.NAME", layouts: usualLayouts}

// New checks the time_format and time_zone in a section of the spec. Either may be empty.
func New(section, format, zone string) (*Parser, error) {
	p := &Parser{section: section, format: format, layouts: usualLayouts}
	if format != "" {
		layouts := []layout{rfc3339}
		if epochUnits[format] == 0 {
			layouts = append(layoutsFor(format), rfc3339)
		}
		p.layouts = func() []layout { return layouts }
	}
	var formatErr, zoneErr error
	if formatErr = checkTimeFormat(format); formatErr != nil {
		formatErr = fmt.Errorf("%s.time_format: %w", section, formatErr)
	}
	if p.zone, zoneErr = loadZone(zone); zoneErr != nil {
		zoneErr = fmt.Errorf("%s.time_zone: %w", section, zoneErr)
	}
	return p, errors.Join(formatErr, zoneErr)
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

// HasFormat reports whether the spec says how the times are spelled.
func (p *Parser) HasFormat() bool { return p.format != "" }

// ParseNumber reads a time that its format marks as a number. So it is no date such as 20010203,
// unless the spec says so.
func (p *Parser) ParseNumber(text string) (time.Time, error) {
	if !p.HasFormat() {
		return time.Time{}, p.noUnit(text)
	}
	return p.Parse(text)
}

// Parse reads a time. Its error names the setting that would resolve it.
func (p *Parser) Parse(text string) (time.Time, error) {
	text = withoutUTCAfterOffset(strings.TrimSpace(text))
	if unit := epochUnits[p.format]; unit != 0 {
		if t, ok := sinceEpoch(text, unit); ok {
			return p.withinYears(t, text)
		}
	}
	var recent []layout
	if known := p.recent.Load(); known != nil {
		recent = *known
	}
	t, fitting, ok := firstFit(recent, text)
	if !ok {
		if t, fitting, ok = firstFit(p.layouts(), text); !ok {
			return t, p.notTime(text)
		}
		p.recent.Store(new(slices.Concat([]layout{fitting}, recent[:min(len(recent), maxRecentLayouts-1)])))
	}
	if fitting.namesZone || p.zone == nil {
		return t, nil
	}
	return p.inZone(t, text)
}

// sinceEpoch reads a count, whose fraction it takes digit by digit, since a float would round it.
func sinceEpoch(text string, unit time.Duration) (time.Time, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	n, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || strings.Trim(fraction, "0123456789") != "" {
		return time.Time{}, false
	}
	perSecond := int64(time.Second / unit)
	nanos, worth := n%perSecond*int64(unit), int64(unit)
	if whole[0] == '-' {
		worth = -worth
	}
	for _, digit := range fraction {
		worth /= 10
		nanos += int64(digit-'0') * worth
	}
	return time.Unix(n/perSecond, nanos).UTC(), true
}

// withinYears catches a count in a finer unit than the spec says.
func (p *Parser) withinYears(t time.Time, text string) (time.Time, error) {
	const year0, year10000 = -62167219200, 253402300800
	if seconds := t.Unix(); seconds < year0 || seconds >= year10000 {
		return time.Time{}, fmt.Errorf("%.60s as %s is outside the years 0 to 9999; check the unit in %s.time_format", text, p.format, p.section)
	}
	return t, nil
}

// inZone returns the one instant at which the zone's clocks showed a time, which is given as if in UTC.
func (p *Parser) inZone(wall time.Time, text string) (time.Time, error) {
	var found time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(p.zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second).In(p.zone)
		if _, actual := t.Zone(); actual != offset {
			continue
		}
		if !found.IsZero() && !found.Equal(t) {
			return time.Time{}, fmt.Errorf("%q came twice in %s, as the clocks went back; add its offset, as in +01:00", text, p.zone)
		}
		found = t
	}
	if found.IsZero() {
		return found, fmt.Errorf("%q never came in %s, as the clocks went forward; check %s.time_zone", text, p.zone, p.section)
	}
	return found, nil
}

var (
	yearLastDate = regexp.MustCompile(`^\d\d?([-/.])\d\d?[-/.]\d\d(\d\d)?\b`)
	number       = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	abbreviation = regexp.MustCompile(`\d( [AP]M)? [A-Z]{3,5}$`)
)

func (p *Parser) notTime(text string) error {
	setting := p.section + ".time_format"
	switch date := yearLastDate.FindStringSubmatch(text); {
	case p.format != "":
		return fmt.Errorf("%.60q is no valid time in the form %q; check the value and %s", text, p.format, setting)
	case date != nil:
		mark, year := date[1], "2006"[2-len(date[2]):]
		return fmt.Errorf("the form of %.60q does not say whether the day or the month is first; set %s to 2%[3]s1%[3]s%[4]s "+
			"for the day, or to 1%[3]s2%[3]s%[4]s for the month", text, setting, mark, year)
	case number.MatchString(text):
		return p.noUnit(text)
	case abbreviation.MatchString(text) && !strings.HasSuffix(text, "UTC") && !strings.HasSuffix(text, "GMT"):
		return fmt.Errorf("the zone of %.60q can mean several offsets; write it out in %s, and set %s.time_zone", text, setting, p.section)
	}
	return fmt.Errorf("got %.60q, want a valid time such as 2006-01-02 15:04:05; set %s for another form", text, setting)
}

func (p *Parser) noUnit(text string) error {
	return fmt.Errorf("the number %.60s does not say what it counts; set %s.time_format to unix, unix_ms, unix_us or unix_ns, "+
		"or save times as 2006-01-02 15:04:05", text, p.section)
}
