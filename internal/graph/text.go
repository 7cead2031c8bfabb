package graph

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Label says what happens to the records on an edge.
func (e Edge) Label() string {
	parts := slices.Concat([]string{strings.Trim(e.Output, `"`)}, e.Operations, []string{""})
	if e.IsTable {
		parts[len(parts)-1] = "table"
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// Mermaid returns a flowchart. Sources and sinks have round ends, and shuffles are thick arrows.
func (g *Graph) Mermaid() string {
	var b strings.Builder
	b.WriteString("flowchart LR\n")
	for i, n := range g.Nodes {
		if n.Kind == "step" {
			fmt.Fprintf(&b, "  n%d[%s]\n", i, mermaidText(n.Name))
		} else {
			fmt.Fprintf(&b, "  n%d([%s])\n", i, mermaidText(n.Name))
		}
	}
	for _, e := range g.Edges {
		arrow := "-->"
		if e.IsShuffle {
			arrow = "==>"
		}
		if label := e.Label(); label != "" {
			arrow += "|" + mermaidText(label) + "|"
		}
		fmt.Fprintf(&b, "  n%d %s n%d\n", e.From, arrow, e.To)
	}
	return b.String()
}

// mermaidText spells as entities all that Mermaid could take for its own syntax, Markdown or HTML.
func mermaidText(text string) string {
	var b strings.Builder
	for i, r := range text {
		if unicode.IsLetter(r) || r >= '0' && r <= '9' || i > 0 && strings.ContainsRune(" ,-", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return `"` + b.String() + `"`
}

// DOT returns the same drawing as [Graph.Mermaid] does, for Graphviz.
func (g *Graph) DOT(name string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "digraph %s {\n  rankdir=LR;\n", dotText(name))
	for i, n := range g.Nodes {
		shape := "ellipse"
		if n.Kind == "step" {
			shape = "box"
		}
		fmt.Fprintf(&b, "  n%d [label=%s, shape=%s];\n", i, dotText(n.Name), shape)
	}
	for _, e := range g.Edges {
		style := "solid"
		if e.IsShuffle {
			style = "bold"
		}
		fmt.Fprintf(&b, "  n%d -> n%d [label=%s, style=%s];\n", e.From, e.To, dotText(e.Label()), style)
	}
	b.WriteString("}\n")
	return b.String()
}

func dotText(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;", "\n", `\n`, "\r", "").Replace(text) + `"`
}
