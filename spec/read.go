package spec

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxAliased bounds the values that aliases may repeat, since aliases of aliases multiply.
const maxAliased = 100_000

// A reader turns YAML into nodes: it follows aliases, applies merges, expands variables and finds
// duplicate keys.
type reader struct {
	*problems
	source place

	anchors map[*yaml.Node]anchor
	count   int // values read, counting each time that an alias repeats one
	aliased int
}

type anchor struct {
	value *node // nil while it is being read
	count int
}

func (r *reader) place(y *yaml.Node) place {
	if r.source.override != "" {
		return r.source
	}
	return place{file: r.source.file, line: y.Line}
}

func (r *reader) broken(y *yaml.Node, p path, format string, args ...any) *node {
	r.add(r.place(y), p, format, args...)
	return &node{kind: kindBroken}
}

func (r *reader) read(y *yaml.Node, p path) *node {
	if y.Anchor == "" {
		return r.readValue(y, p)
	}
	if r.anchors == nil {
		r.anchors = map[*yaml.Node]anchor{}
	}
	r.anchors[y] = anchor{}
	before := r.count
	n := r.readValue(y, p)
	r.anchors[y] = anchor{n, r.count - before}
	return n
}

func (r *reader) readValue(y *yaml.Node, p path) *node {
	r.count++
	switch {
	case y.Kind == yaml.AliasNode:
		return r.readAlias(y, p)
	case len(p) > maxDepth:
		return r.broken(y, nil, "values are nested more than %d deep; flatten them", maxDepth)
	case y.Style&yaml.TaggedStyle != 0 && !slices.Contains(plainTags, y.Tag):
		return r.broken(y, p, "a value that starts with ! is a YAML tag, which a spec does not use; quote the value")
	case y.Kind == yaml.MappingNode:
		return r.readMap(y, p)
	case y.Kind == yaml.SequenceNode:
		n := &node{kind: kindList, at: r.place(y)}
		for i, item := range y.Content {
			n.items = append(n.items, r.read(item, p.item(i)))
		}
		return n
	case isNull(y):
		return &node{kind: kindNull, at: r.place(y)}
	}
	return r.readScalar(y, p)
}

// plainTags do not change how a value is spelled.
var plainTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!timestamp", "!!map", "!!seq"}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.Tag == "!!null" }

func (r *reader) readAlias(y *yaml.Node, p path) *node {
	target, known := r.anchors[y.Alias]
	switch {
	case !known: // the anchor is on a key, or inside something that was refused
		return r.read(y.Alias, p)
	case target.value == nil:
		return r.broken(y, p, "an alias refers to the value that holds it; point it at another anchor")
	case r.aliased > maxAliased:
		return &node{kind: kindBroken}
	}
	r.count += target.count
	if r.aliased += target.count; r.aliased > maxAliased {
		return r.broken(y, nil, "aliases repeat more than %d values; use fewer aliases of aliases", maxAliased)
	}
	return target.value
}

func (r *reader) readScalar(y *yaml.Node, p path) *node {
	n := &node{kind: kindScalar, at: r.place(y), text: y.Value, quoted: y.Tag == "!!str"}
	// An override has been through a shell, which did any expanding that was wanted.
	if r.source.override != "" || !strings.Contains(y.Value, "${") {
		return n
	}
	var e expansion
	n.text, n.quoted = e.expand(y.Value), true
	n.variables = e.variables
	for _, failure := range e.failures {
		n = r.broken(y, p, "%s", failure)
	}
	return n
}

func (r *reader) readMap(y *yaml.Node, p path) *node {
	n := &node{kind: kindMap, at: r.place(y)}
	seen := map[string]entry{}
	var merged []entry
	for pair := range slices.Chunk(y.Content, 2) {
		key, at := pair[0], r.place(pair[0])
		if key.Kind == yaml.AliasNode {
			key = key.Alias
		}
		switch {
		case key.Kind != yaml.ScalarNode:
			r.add(at, p, "a key must be a name, not a list or a map; quote a value that starts with { or [")
		case key.Tag == "!!merge":
			merged = append(merged, r.readMerge(pair[1], p)...)
		default:
			e := entry{key.Value, at, r.read(pair[1], p.key(key.Value))}
			if first, ok := seen[fold(e.key)]; ok {
				r.duplicate(first, e, p)
				continue
			}
			seen[fold(e.key)] = e
			n.entries = append(n.entries, e)
		}
	}
	// A map's own keys win over merged ones, and an earlier merge over a later one.
	for _, e := range merged {
		if _, ok := seen[fold(e.key)]; !ok {
			seen[fold(e.key)] = e
			n.entries = append(n.entries, e)
		}
	}
	return n
}

func (r *reader) readMerge(y *yaml.Node, p path) []entry {
	sources := []*node{r.read(y, p)}
	if sources[0].kind == kindList {
		sources = sources[0].items
	}
	var entries []entry
	for _, source := range sources {
		if source.kind != kindMap && source.kind != kindBroken {
			r.add(r.place(y), p, "<< merges keys, but got %s; give it the alias of a map, as in <<: *name", source.shape())
		}
		entries = append(entries, source.entries...)
	}
	return entries
}

// readFlow reads the text of an override as a YAML list or map. It returns nil if it is neither.
func readFlow(override *node, p path, ps *problems) *node {
	if !override.is(kindScalar) || !override.override || !opensFlow(override.text) {
		return nil
	}
	documents, err := readDocuments([]byte(override.text))
	if err != nil || len(documents) != 1 {
		return nil
	}
	r := reader{problems: ps, source: override.at}
	return r.read(documents[0].Content[0], p)
}

func opensFlow(text string) bool {
	return strings.IndexAny(strings.TrimSpace(text), "[{") == 0
}
