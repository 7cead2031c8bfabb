package times

import (
	"slices"
	"strings"
	"sync"
	"time"
)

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
	return slices.Concat([]layout{rfc3339}, all, []layout{
		{"20060102T150405Z0700", true}, {"20060102T150405", false}, {"2006-01-02t15:04:05z", true}, {"2006-01-02t15:04:05-07:00", true},
		{time.ANSIC, false}, {time.RubyDate, true}, {"Mon Jan _2 15:04:05 UTC 2006", true}, {"2/Jan/2006:15:04:05 -0700", true},
	})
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
