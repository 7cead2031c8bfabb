package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A place is where something was written: on a line of a file, in an override, or, if it is zero,
// in Go code.
type place struct {
	file     string
	line     int
	override string // the path given to Set
}

func (p place) String() string {
	switch {
	case p.override != "":
		return "--set " + p.override
	case p.line > 0:
		return cmp.Or(p.file, "spec") + ":" + strconv.Itoa(p.line)
	}
	return "spec"
}

// compare puts lines first and in order.
func (p place) compare(q place) int {
	if p.line > 0 && q.line > 0 {
		return cmp.Compare(p.line, q.line)
	}
	return cmp.Compare(q.line, p.line)
}

type problem struct {
	at      place
	message string
}

// problems collects everything that is wrong, so that one run shows it all.
type problems []problem

func (ps *problems) add(at place, p path, format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	if where := p.String(); where != "" && !strings.HasPrefix(fold(at.override), fold(where)) {
		message = where + ": " + message
	}
	*ps = append(*ps, problem{at, at.String() + ": " + message})
}

// err returns the problems one to a line, or nil.
func (ps problems) err() error {
	if len(ps) == 0 {
		return nil
	}
	slices.SortFunc(ps, func(a, b problem) int {
		return cmp.Or(a.at.compare(b.at), cmp.Compare(a.message, b.message))
	})
	var errs []error
	for _, p := range slices.Compact(ps) {
		errs = append(errs, errors.New(p.message))
	}
	return errors.Join(errs...)
}

func (ps *problems) duplicate(first, second entry, p path) {
	earlier := ""
	if first.at.line > 0 {
		earlier = fmt.Sprintf(" on line %d", first.at.line)
	}
	if first.key != second.key {
		earlier += fmt.Sprintf(" as %s, and letter case does not count", quoteKey(first.key))
	}
	ps.add(second.at, p, "duplicate key %s: it is already given%s; keep one of them", quoteKey(second.key), earlier)
}

func (ps *problems) unknownKey(e entry, p path, known []string) {
	var advice string
	head, _, dotted := strings.Cut(fold(e.key), ".")
	switch {
	case len(known) == 0:
		advice = "no keys are taken here, so remove it"
	case strings.ContainsAny(e.key, ":="):
		advice = `write "key: value", with a colon and a space`
	case dotted && slices.Contains(known, head):
		advice = "dots are for --set, so put each part on its own line, indented under the last"
	default:
		best, likely := nearest(e.key, known)
		switch {
		case likely:
			advice = fmt.Sprintf("did you mean %q?", best)
		case len(known) == 1:
			advice = fmt.Sprintf("the only known key is %q", best)
		default:
			advice = fmt.Sprintf("the nearest is %q, and the known keys are %s", best, strings.Join(known, ", "))
		}
	}
	ps.add(e.at, p, "unknown key %s; %s", quoteKey(e.key), advice)
}

// quoteKey cuts a key such as "token:abc", where a missing space made the value a part of it.
func quoteKey(key string) string {
	if i := strings.IndexAny(key, ":= "); i >= 0 && i < len(key)-1 {
		key = key[:i+1] + "..."
	}
	return quote(key)
}

func quote(text string) string {
	const maxRunes = 60
	if runes := []rune(text); len(runes) > maxRunes {
		text = string(runes[:maxRunes]) + "..."
	}
	return strconv.Quote(text)
}

// nearest returns the candidate most like word, and whether word is likely a slip for it.
func nearest(word string, candidates []string) (best string, likely bool) {
	least := -1
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(fold(word), fold(candidate))
		if least < 0 || distance < least {
			best, least = candidate, distance
		}
	}
	return best, least >= 0 && least <= max(2, len(best)/3) && least < len(best)
}
