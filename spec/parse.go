package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Load reads the spec in a YAML file, as [Parse] does. Relative paths in it are left as they are.
func Load(path string) (*Spec, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the spec: %w", err)
	}
	return Parse(path, data)
}

// Parse reads a spec from one YAML document; name is what errors call it. Keys match in any letter
// case, and a key with no value keeps its default.
//
// Inside a value, ${NAME} is an environment variable, which must be set; ${NAME:-text} is text if
// the variable is unset or empty; and $${ is a literal ${. A variable never adds YAML structure.
//
// The error lists every problem, one to a line and in line order, except that bad YAML syntax
// hides the rest. It shows no value that came from a variable or belongs to a resource.
func Parse(name string, data []byte) (*Spec, error) {
	d := decoder{intoSpec: true}
	documents, err := readDocuments(data)
	if err != nil {
		line, message := explainSyntax(data, err)
		d.add(place{file: name, line: line}, nil, "%s", message)
		return nil, d.err()
	}
	s := &Spec{}
	if len(documents) == 0 {
		return s, nil
	}
	for _, extra := range documents[1:] {
		d.add(place{file: name, line: extra.Line}, nil,
			`another YAML document starts here, but a spec is one document; remove the "---" or split the file`)
	}
	r := reader{problems: &d.problems, source: place{file: name}}
	s.written = r.read(documents[0].Content[0], nil)
	s.written.find(resourcesKey).value.markSecret()
	d.decode(s.written, reflect.ValueOf(s).Elem(), nil)
	s.checkRanges(&d.problems)
	if err := d.err(); err != nil {
		return nil, err
	}
	return s, nil
}

// readDocuments returns the YAML documents that hold something.
func readDocuments(data []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	stream := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Content) > 0 && !isNull(document.Content[0]) {
			documents = append(documents, &document)
		}
	}
}

var (
	syntaxPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
	noBreakSpace = regexp.MustCompile(`^ *([\w-]+:|-)?\x{A0}`)
)

// explainSyntax turns an error of the YAML library into a line, a cause and a fix. It never quotes
// the line, which could hold a secret.
func explainSyntax(data []byte, err error) (line int, message string) {
	lines := linesToFailure(data)
	line, text := len(lines), lines[len(lines)-1]
	cause := syntaxPrefix.ReplaceAllString(err.Error(), "")
	mentions := func(part string) bool { return strings.Contains(cause, part) }
	indent := text[:len(text)-len(strings.TrimLeft(text, " \t-"))]

	// To YAML such a space is a letter, and it is often a later line that fails.
	for i, earlier := range lines {
		if noBreakSpace.MatchString(earlier) {
			return i + 1, "a no-break space (U+00A0) stands where YAML needs a plain one; type the spaces on this line again"
		}
	}

	fix := `check the indentation, put a space after each key's colon, and quote a value that holds ": " or starts with a symbol`
	switch {
	case mentions("UTF-") || mentions("Unicode") || mentions("surrogate") || mentions("control characters"):
		fix = "save the file as plain UTF-8 text"
	case strings.Contains(indent, "\t") || mentions("tab character"):
		return line, "a tab is used to indent, which YAML forbids; indent with spaces"
	case strings.HasPrefix(strings.TrimSpace(text), "```"):
		fix = "remove the Markdown fence (```) around the spec"
	case mentions("unknown anchor"):
		return line, "a value that starts with * refers to an anchor, and none above has that name; define it with &, or quote the value"
	case mentions("escape") || mentions("hexdecimal"):
		fix = "put text that holds backslashes in single quotes"
	case mentions("end of stream"):
		fix = "close the quote"
	case mentions("expected ','") && strings.Contains(text, "${"):
		fix = `inside [ ] or { }, put a variable in quotes: "${NAME}"`
	case mentions("expected ','"):
		fix = "separate the items with commas and close the bracket"
	case mentions("block sequence entries"):
		fix = `put a lone dash in quotes ("-"), or start a list on its own line`
	}
	return line, "bad YAML: " + cause + "; " + fix
}

// linesToFailure returns the fewest lines, at least one, that fail as the whole file does. The
// library's own line number is often that of the enclosing block, or missing.
func linesToFailure(data []byte) []string {
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	lines := strings.SplitAfter(string(data), "\n")
	failure := func(count int) string {
		// The library leaves out a position on the very first line, so move everything down.
		_, err := readDocuments([]byte("\n" + strings.Join(lines[:count], "")))
		return fmt.Sprint(err)
	}
	whole := failure(len(lines))
	last := sort.Search(len(lines)-1, func(i int) bool { return failure(i+1) == whole })
	return lines[:last+1]
}
