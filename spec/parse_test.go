package spec_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirstream/weir/spec"
)

var declared = spec.Names{
	Sources: []string{"flights"}, Sinks: []string{"alerts"}, Steps: []string{"rule"}, Resources: []string{"api"},
}

func parse(t testing.TB, text string, overrides ...string) *spec.Spec {
	t.Helper()
	s, err := spec.Parse("s.yaml", []byte(text))
	wantError(t, err, "")
	for _, override := range overrides {
		path, value, _ := strings.Cut(override, "=")
		wantError(t, s.Set(path, value), "")
	}
	return s
}

// wantError takes an empty message to mean no error.
func wantError(t testing.TB, err error, want string) {
	t.Helper()
	got := ""
	if err != nil {
		got = err.Error()
	}
	if got != want {
		t.Fatalf("wrong error\n got: %s\nwant: %s", got, want)
	}
}

func wantEqual(t testing.TB, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(spec.Spec{})); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func sample(t testing.TB) string {
	t.Helper()
	data, err := os.ReadFile("testdata/flights.yaml")
	wantError(t, err, "")
	return string(data)
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestLoad(t *testing.T) {
	s, err := spec.Load("testdata/flights.yaml")
	wantError(t, err, "")
	wantEqual(t, s, &spec.Spec{
		ID:      "delays",
		Sources: map[string]spec.Source{"flights": {From: "data/flights-*.jsonl", MaxDelay: new(90 * time.Second), Finite: true}},
		Sinks:   map[string]spec.Sink{"alerts": {To: "out/alerts.jsonl"}},
		Steps: map[string]spec.Step{"rule": {Params: spec.Values{
			"max": 5, "rate": 0.25, "code": "007", "since": "2026-01-31",
			"airports": []any{"AMS", "SFO"}, "retry": map[string]any{"wait": "2s"},
		}}},
		Resources: map[string]spec.Values{"api": {"url": "https://api.example.com/v1"}},
		Runtime:   spec.Runtime{Tasks: 4, StateBudget: 64 << 20},
	})
	if _, err := spec.Load("testdata/absent.yaml"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: got %v", err)
	}
}

func TestFormsOfOneFile(t *testing.T) {
	meaning := func(t *testing.T, text string) []any {
		s, err := parse(t, text).Resolve(declared)
		wantError(t, err, "")
		var rule params
		var api struct{ URL string }
		wantError(t, errors.Join(s.DecodeParams("rule", &rule), s.DecodeResource("api", &api)), "")
		return []any{s.ID, s.Sources, s.Sinks, s.Runtime, rule, api}
	}
	clean := sample(t)
	for name, text := range map[string]string{
		"byte-order mark":  "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"blank lines":      strings.ReplaceAll(clean, "\n", "\n\n  \n"),
		"no final newline": strings.TrimSpace(clean),
		"UTF-16LE":         inUTF16(clean, binary.LittleEndian),
		"UTF-16BE":         inUTF16(clean, binary.BigEndian),
		"document marks":   "---\n" + clean + "---\n",
		"upper-case keys":  regexp.MustCompile(`(?m)^ *\w+:`).ReplaceAllStringFunc(clean, strings.ToUpper),
		"quoted values":    regexp.MustCompile(`: ([\w.]+)\n`).ReplaceAllString(clean, ": '$1'\n"),
	} {
		t.Run(name, func(t *testing.T) { wantEqual(t, meaning(t, text), meaning(t, clean)) })
	}
}

func TestEmptyFiles(t *testing.T) {
	for _, text := range []string{"", "\n\n", "\ufeff", "# nothing\n", "---\n", "{}", "sources:\nruntime:\n  tasks:\n"} {
		wantEqual(t, parse(t, text), &spec.Spec{})
	}
}

func TestAnchorsAndMerges(t *testing.T) {
	s := parse(t, `
sources:
  a: &a {from: a.csv, max_delay: 0}
  b: &b {from: b.csv, finite: yes}
  c: *a
  d: {<<: [*a, *b]}
  e: {FROM: e.csv, <<: *a}
`)
	zero := new(time.Duration)
	wantEqual(t, s.Sources, map[string]spec.Source{
		"a": {From: "a.csv", MaxDelay: zero},
		"b": {From: "b.csv", Finite: true},
		"c": {From: "a.csv", MaxDelay: zero},
		"d": {From: "a.csv", MaxDelay: zero, Finite: true},
		"e": {From: "e.csv", MaxDelay: zero},
	})
}

func TestVariables(t *testing.T) {
	t.Setenv("N", "7")
	t.Setenv("EMPTY", "")
	t.Setenv("NULL", "null")
	t.Setenv("YAML", "x\nruntime: {tasks: 9} # ${N}")
	for text, want := range map[string]string{
		"${N}":                "7",
		"a${N}b${N}":          "a7b7",
		"'${N}'":              "7",
		"${EMPTY}":            "",
		"${NULL}":             "null",
		"${YAML}":             "x\nruntime: {tasks: 9} # ${N}",
		"${N:-1}":             "7",
		"${EMPTY:-1}":         "1",
		"${WEIR_UNSET:-}":     "",
		"${WEIR_UNSET:-${N}}": "7",
		"${WEIR_UNSET:-{a}}":  "{a}",
		"$${N} ${N}":          "${N} 7",
		"$N $$ $":             "$N $$ $",
		"a # ${WEIR_UNSET}":   "a",
	} {
		wantEqual(t, parse(t, "id: "+text), &spec.Spec{ID: want})
	}
	wantEqual(t, parse(t, "runtime:\n  tasks: ${N}\n  epoch: ${N}s").Runtime, spec.Runtime{Tasks: 7, Epoch: 7 * time.Second})
}

func TestParseErrors(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	t.Setenv("EMPTY", "")
	for _, c := range []struct{ name, text, want string }{
		{"misspelled key", "sources:\n  a:\n    max_dealy: 1s", `s.yaml:3: sources.a: unknown key "max_dealy"; did you mean "max_delay"?`},
		{"foreign key", "sinks:\n  a:\n    format: csv", `s.yaml:3: sinks.a: unknown key "format"; the nearest is "to", and the known keys are inputs, to, codec`},
		{"dotted key", "runtime.tasks: 4", `s.yaml:1: unknown key "runtime.tasks"; dots are for --set, so put each part on its own line, indented under the last`},
		{"no space after colon", "runtime: {tasks:4}", `s.yaml:1: runtime: unknown key "tasks:..."; write "key: value", with a colon and a space`},
		{"duplicate", "id: a\nid: b", `s.yaml:2: duplicate key "id": it is already given on line 1; keep one of them`},
		{"duplicate in another case", "sinks:\n  a:\n  A:", `s.yaml:3: sinks: duplicate key "A": it is already given on line 2 as "a", and letter case does not count; keep one of them`},
		{"second document", "id: a\n---\nid: b", `s.yaml:2: another YAML document starts here, but a spec is one document; remove the "---" or split the file`},
		{"tab", "id: a\nruntime:\n\ttasks: 4", `s.yaml:3: a tab is used to indent, which YAML forbids; indent with spaces`},
		{"tab after a value", "runtime:\n  tasks: 4\n\n\tepoch: 1s\nid: a", `s.yaml:4: a tab is used to indent, which YAML forbids; indent with spaces`},
		{"tab in UTF-16", inUTF16("id: a\nruntime:\n\ttasks: 4\n", binary.LittleEndian), `s.yaml:3: a tab is used to indent, which YAML forbids; indent with spaces`},
		{"indentation", "id: a\nsinks:\n  a:\n    to: x\n   b:\n    to: y", `s.yaml:5: bad YAML: did not find expected key; check the indentation, put a space after each key's colon, and quote a value that holds ": " or starts with a symbol`},
		{"open quote", "id: 'a\nsinks:\n  a:", `s.yaml:1: bad YAML: found unexpected end of stream; close the quote`},
		{"lone dash", "sinks:\n  a:\n    to: -\n", `s.yaml:3: bad YAML: block sequence entries are not allowed in this context; put a lone dash in quotes ("-"), or start a list on its own line`},
		{"glob", "sources:\n  a:\n    from: *.csv\n", `s.yaml:3: bad YAML: did not find expected alphabetic or numeric character; check the indentation, put a space after each key's colon, and quote a value that holds ": " or starts with a symbol`},
		{"backslash", `id: "C:\data"`, `s.yaml:1: bad YAML: found unknown escape character; put text that holds backslashes in single quotes`},
		{"no-break space", "id:\u00a0a\nsinks:\n  a:", `s.yaml:1: a no-break space (U+00A0) stands where YAML needs a plain one; type the spaces on this line again`},
		{"Markdown fence", "```yaml\nid: a\n```", "s.yaml:1: bad YAML: found character that cannot start any token; remove the Markdown fence (```) around the spec"},
		{"not UTF-8", "id: a\n# caf\xe9 \nsinks:", `s.yaml:2: bad YAML: invalid trailing UTF-8 octet; save the file as plain UTF-8 text`},
		{"not a spec", "TOKEN=hunter2", `s.yaml:1: want keys such as "id: ...", got a single value`},
		{"list for keys", "sources:\n  - a", `s.yaml:2: sources: want keys such as "name: ...", got a list`},
		{"no unit", "runtime:\n  epoch: 5", `s.yaml:2: runtime.epoch: want a duration such as 500ms, 30s or 1h30m, got "5"; it has no unit, so add ms, s, m or h`},
		{"days", "runtime:\n  epoch: 1d", `s.yaml:2: runtime.epoch: want a duration such as 500ms, 30s or 1h30m, got "1d"; the units are ns, us, ms, s, m and h, and a day is 24h`},
		{"negative duration", "sources:\n  a:\n    max_delay: -1s", `s.yaml:3: sources.a.max_delay: must not be negative; give 0 or more, or leave it out for the default`},
		{"negative number", "runtime:\n  tasks: -1", `s.yaml:2: runtime.tasks: must not be negative; give 0 or more, or leave it out for the default`},
		{"too many tasks", "runtime:\n  tasks: 257", `s.yaml:2: runtime.tasks: must be at most 256; lower it, or leave it out for the default`},
		{"bad size", "runtime:\n  state_budget: 64M", `s.yaml:2: runtime.state_budget: want a size such as 4096, 64KiB, 256MiB or 2GB, got "64M"; the units are B, KiB, MiB, GiB, TiB (steps of 1024) and KB, MB, GB, TB (steps of 1000)`},
		{"bad boolean", "sources:\n  a:\n    finite: maybe", `s.yaml:3: sources.a.finite: want true or false, got "maybe"`},
		{"unset variable", "\nid: ${WEIR_UNSET}", `s.yaml:2: id: the environment variable WEIR_UNSET is not set; set it, or give a default with ${WEIR_UNSET:-default}`},
		{"open variable", "id: hun${ter2", `s.yaml:1: id: a ${ is never closed; add the }, or write $${ for a literal ${`},
		{"bad variable", "id: ${hunter-2}", `s.yaml:1: id: a variable is written ${NAME} or ${NAME:-default}; correct it, or write $${ for a literal ${`},
		{"variable in flow", "runtime: {tasks: ${N}}", `s.yaml:1: bad YAML: did not find expected ',' or '}'; inside [ ] or { }, put a variable in quotes: "${NAME}"`},
		{"variable of the wrong type", "runtime:\n  tasks: ${SECRET}", `s.yaml:2: runtime.tasks: want a whole number, got the value of ${SECRET}`},
		{"empty variable", "runtime:\n  tasks: ${EMPTY}", `s.yaml:2: runtime.tasks: want a whole number, got nothing, as ${EMPTY} is empty`},
		{"variable for keys", "runtime: ${SECRET}", `s.yaml:1: runtime: want keys such as "tasks: ...", got a variable, which is always a single value`},
		{"resource as one value", "resources:\n  db: hunter2", `s.yaml:2: resources.db: want keys such as "name: ...", got a single value`},
		{"alias of a secret", "resources:\n  db: {key: &k hunter2}\nruntime: {tasks: *k}", `s.yaml:2: runtime.tasks: want a whole number, got something else (a resource's values are not shown)`},
		{"secret like an alias", "resources:\n  db:\n    key: *hunter2", `s.yaml:3: a value that starts with * refers to an anchor, and none above has that name; define it with &, or quote the value`},
		{"secret like a tag", "resources:\n  db:\n    key: !hunter2", `s.yaml:3: resources.db.key: a value that starts with ! is a YAML tag, which a spec does not use; quote the value`},
		{"alias of itself", "steps: &s\n  a: *s", `s.yaml:2: steps.a: an alias refers to the value that holds it; point it at another anchor`},
		{"merge of a value", "runtime:\n  <<: 4", `s.yaml:2: runtime: << merges keys, but got a single value; give it the alias of a map, as in <<: *name`},
		{"template", "id: {{ name }}", `s.yaml:1: id: a key must be a name, not a list or a map; quote a value that starts with { or [
s.yaml:1: id: want text, got keys`},
		{"all at once", "runtime:\n  tasks: -1\n  epoc: 1s\nid: ${WEIR_UNSET}\nID: b", `s.yaml:2: runtime.tasks: must not be negative; give 0 or more, or leave it out for the default
s.yaml:3: runtime: unknown key "epoc"; did you mean "epoch"?
s.yaml:4: id: the environment variable WEIR_UNSET is not set; set it, or give a default with ${WEIR_UNSET:-default}
s.yaml:5: duplicate key "ID": it is already given on line 4 as "id", and letter case does not count; keep one of them`},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, err := spec.Parse("s.yaml", []byte(c.text))
			wantError(t, err, c.want)
		})
	}
}

func TestAliasesCannotMultiplyWithoutBound(t *testing.T) {
	text := "resources:\n  r:\n    a0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("    a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	_, err := spec.Parse("s.yaml", []byte(text))
	wantError(t, err, `s.yaml:17: aliases repeat more than 100000 values; use fewer aliases of aliases`)
}
