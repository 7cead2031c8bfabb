package weirtest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/internal/deep"
)

// likeCodecs makes go-cmp agree with [deep.Equal]. It ignores empty collections instead of equating
// them, as that cannot clash with an option of the test's.
var likeCodecs = cmp.Options{
	cmp.Exporter(func(reflect.Type) bool { return true }),
	cmp.FilterValues(func(a, b any) bool { return isEmpty(a) && isEmpty(b) && reflect.TypeOf(a) == reflect.TypeOf(b) }, cmp.Ignore()),
}

func isEmpty(value any) bool {
	v := reflect.ValueOf(value)
	return (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// equal keeps go-cmp, which is slow, for values that differ.
func (r Records[T]) equal(a, b *T) bool {
	return deep.Identical(a, b) || deep.Equal(a, b) || len(r.options) > 0 && cmp.Equal(*a, *b, likeCodecs, cmp.Options(r.options))
}

// inOrder describes how two lists differ, or returns "".
func (r Records[T]) inOrder(got, want []T) string {
	same := 0
	for same < min(len(got), len(want)) && r.equal(&got[same], &want[same]) {
		same++
	}
	if same == len(got) && same == len(want) {
		return ""
	}
	if difference := r.anyOrder(got[same:], want[same:]); difference != "" {
		return heading(len(got), len(want)) + strings.TrimPrefix(difference, heading(len(got)-same, len(want)-same))
	}
	return fmt.Sprintf("the records are right, but not their order, from record %d on\n  got  %s\n  want %s",
		same+1, show(got[same]), show(want[same]))
}

func heading(got, want int) string {
	return fmt.Sprintf("got %s, want %d\n", counted(got, "record"), want)
}

// anyOrder describes how two multisets differ, or returns "".
func (r Records[T]) anyOrder(got, want []T) string {
	unmatched, isMatched := make(map[uint64][]int, len(want)), make([]bool, len(want))
	for i := range want {
		fingerprint := deep.Fingerprint(&want[i])
		unmatched[fingerprint] = append(unmatched[fingerprint], i)
	}
	var extra, missing []T
	for i := range got {
		fingerprint := deep.Fingerprint(&got[i])
		if alike := unmatched[fingerprint]; len(alike) > 0 && r.equal(&got[i], &want[alike[0]]) {
			unmatched[fingerprint], isMatched[alike[0]] = alike[1:], true
		} else {
			extra = append(extra, got[i])
		}
	}
	for i := range want {
		if !isMatched[i] {
			missing = append(missing, want[i])
		}
	}
	// Values can be equal without being alike, above all with options. That takes trying each pair.
	if len(r.options) > 0 || len(extra)*len(missing) < 1e6 {
		extra = slices.DeleteFunc(extra, func(value T) bool {
			i := slices.IndexFunc(missing, func(wanted T) bool { return r.equal(&value, &wanted) })
			if i >= 0 {
				missing = slices.Delete(missing, i, i+1)
			}
			return i >= 0
		})
	}
	if len(extra)+len(missing) == 0 {
		return ""
	}
	text := heading(len(got), len(want)) +
		listed(missing, func(v T) string { return "missing    " + show(v) }) +
		listed(extra, func(v T) string { return "unexpected " + show(v) })
	if len(extra) > 0 && len(missing) > 0 && isHardToTell(show(missing[0]), show(extra[0])) {
		diff := cmp.Diff(missing[0], extra[0], likeCodecs, cmp.Options(r.options))
		text += "the first of each (-missing +unexpected):\n" + strings.ReplaceAll(diff, "\u00a0", " ")
	}
	return text
}

// isHardToTell reports whether two printed values are too long, or too alike, to compare by eye.
func isHardToTell(a, b string) bool {
	return max(len(a), len(b)) > 80 || strings.ReplaceAll(a, " ", "") == strings.ReplaceAll(b, " ", "")
}

// listed shows the first few of some things, one to a line.
func listed[T any](things []T, show func(T) string) string {
	const most = 5
	var b strings.Builder
	for _, thing := range things[:min(len(things), most)] {
		b.WriteString("  " + show(thing) + "\n")
	}
	if len(things) > most {
		fmt.Fprintf(&b, "  and %d more\n", len(things)-most)
	}
	return b.String()
}

// show prints a value. One with pointers is printed as JSON, as their addresses would say nothing.
func show[T any](value T) string {
	if text, ok := any(value).(string); ok {
		return cut(fmt.Sprintf("%q", text))
	}
	text := fmt.Sprintf("%+v", value)
	if strings.Contains(text, "0x") {
		if encoded, err := json.Marshal(value, json.Deterministic(true)); err == nil {
			text = string(encoded)
		}
	}
	return cut(text)
}

func cut(text string) string {
	const longest = 200
	if short := fmt.Sprintf("%.*s", longest, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
