package yson

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Limits on the parts of a message that come from the record.
const (
	maxValueRunes = 40
	maxPathRunes  = 100
	maxCauseRunes = 200
)

// noOffset marks a fault in encoding, where an offset into output that nobody sees would not help.
const noOffset = -1

// A fault is what is wrong with one record. It gathers its path on the way out of the value,
// so a good record pays nothing for it.
type fault struct {
	what   string
	offset int
	path   []string // innermost first
	cause  error    // a marshaler's error, kept so that a mark on it is still found
}

func faultAt(offset int, format string, args ...any) *fault {
	return &fault{what: fmt.Sprintf(format, args...), offset: offset}
}

func marshalerFault(offset int, verb string, t reflect.Type, cause error) *fault {
	f := faultAt(offset, "cannot %s %s: %s", verb, typeName(t), clip(cause.Error(), maxCauseRunes))
	f.cause = cause
	return f
}

func (f *fault) inField(name string) *fault {
	f.path = append(f.path, name)
	return f
}

func (f *fault) inItem(index int) *fault { return f.inField(strconv.Itoa(index)) }

func (f *fault) Unwrap() error { return f.cause }

func (f *fault) Error() string {
	message := "yson: "
	if len(f.path) > 0 {
		names := slices.Clone(f.path)
		slices.Reverse(names)
		message += fmt.Sprintf("field %q: ", clip(strings.Join(names, "."), maxPathRunes))
	}
	message += f.what
	if f.offset != noOffset {
		message += fmt.Sprintf(" at byte %d", f.offset)
	}
	return message
}

func clip(s string, maxRunes int) string {
	runes := 0
	for i := range s {
		if runes == maxRunes {
			return s[:i] + "…"
		}
		runes++
	}
	return s
}

func excerpt(text []byte) string { return clip(string(text), maxValueRunes) }

func typeName(t reflect.Type) string {
	if t.Kind() == reflect.Struct && t.Name() == "" {
		return "struct"
	}
	return clip(t.String(), maxPathRunes)
}
