package spec

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

// An expansion replaces the ${NAME} references in one value.
type expansion struct {
	variables []string // those whose text was used
	failures  []string
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

const escapeHint = "write $${ for a literal ${"

// expand makes one pass, so a reference in a variable's own text is left alone.
func (e *expansion) expand(text string) string {
	var out strings.Builder
	for {
		before, after, found := strings.Cut(text, "${")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		if strings.HasSuffix(before, "$") {
			out.WriteByte('{')
			text = after
			continue
		}
		end := closingBrace(after)
		if end < 0 {
			e.failures = append(e.failures, "a ${ is never closed; add the }, or "+escapeHint)
			return ""
		}
		out.WriteString(e.lookUp(after[:end]))
		text = after[end+1:]
	}
}

func (e *expansion) lookUp(reference string) string {
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	if !variableName.MatchString(name) {
		// Not quoted, as it may be the middle of a password.
		e.failures = append(e.failures, "a variable is written ${NAME} or ${NAME:-default}; correct it, or "+escapeHint)
		return ""
	}
	value, set := os.LookupEnv(name)
	switch {
	case value == "" && hasFallback:
		return e.expand(fallback)
	case !set:
		e.failures = append(e.failures,
			fmt.Sprintf("the environment variable %s is not set; set it, or give a default with ${%[1]s:-default}", name))
	}
	e.variables = append(e.variables, name)
	return value
}

// closingBrace counts pairs, so that a default can hold braces or another reference.
func closingBrace(text string) int {
	depth := 0
	for i, c := range text {
		switch c {
		case '{':
			depth++
		case '}':
			if depth == 0 {
				return i
			}
			depth--
		}
	}
	return -1
}
