package spec

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A node is a value on its way into a struct. Files, overrides and Go values all become nodes, so
// that one decoder serves them. A scalar stays text until the type that it is meant for is known.
//
// A finished tree is never changed, so aliases and cloned specs share nodes.
type node struct {
	kind kind
	at   place

	text      string
	quoted    bool     // the text is a string even if it looks like a number
	override  bool     // the text came from Set, and may turn out to be a list or a map
	variables []string // the environment variables that are part of the text
	secret    bool     // the text belongs to a resource

	items []*node

	entries []entry
	partial bool // the entries add to a value rather than replace it

	value reflect.Value
}

type kind int

const (
	kindNull   kind = iota
	kindBroken      // already reported, so the decoder passes over it
	kindScalar
	kindList
	kindMap
	kindGo
)

type entry struct {
	key   string
	at    place
	value *node
}

// fold gives the form in which keys and names are compared.
func fold(key string) string { return strings.ToLower(key) }

func (n *node) is(k kind) bool { return n != nil && n.kind == k }

// index returns the position of a key, in any letter case, or -1.
func (n *node) index(key string) int {
	if n == nil {
		return -1
	}
	key = fold(key)
	return slices.IndexFunc(n.entries, func(e entry) bool { return fold(e.key) == key })
}

// find follows a path from n, which may be nil. It returns the zero entry if there is none.
func (n *node) find(keys ...string) entry {
	found := entry{value: n}
	for _, key := range keys {
		i := found.value.index(key)
		if i < 0 {
			return entry{}
		}
		found = found.value.entries[i]
	}
	return found
}

// markSecret keeps everything under n out of errors, even where an alias repeats it.
func (n *node) markSecret() {
	if n == nil || n.secret {
		return
	}
	n.secret = true
	for _, item := range n.items {
		item.markSecret()
	}
	for _, e := range n.entries {
		e.value.markSecret()
	}
}

// untyped returns n as a Go value, for a place that has no type to go by.
func (n *node) untyped() any {
	switch n.kind {
	case kindScalar:
		if n.quoted || n.override {
			return n.text
		}
		return guessType(n.text)
	case kindList:
		list := make([]any, len(n.items))
		for i, item := range n.items {
			list[i] = item.untyped()
		}
		return list
	case kindMap:
		values := make(map[string]any, len(n.entries))
		for _, e := range n.entries {
			values[e.key] = e.value.untyped()
		}
		return values
	case kindGo:
		return deepCopy(n.value).Interface()
	}
	return nil
}

// shape says what sort of thing n is, and nothing of its content.
func (n *node) shape() string {
	switch n.kind {
	case kindScalar:
		if len(n.variables) > 0 {
			return "a variable, which is always a single value"
		}
		return "a single value"
	case kindList:
		return "a list"
	case kindMap:
		return "keys"
	case kindGo:
		return "a Go " + n.value.Type().String()
	}
	return "nothing"
}

// A path is the keys and list positions that lead to a value. Children share their parent's
// array, so a path is only good until the walk moves on.
type path []string

func (p path) key(key string) path { return append(p, key) }

func (p path) item(i int) path { return append(p, "["+strconv.Itoa(i)+"]") }

func (p path) String() string {
	return strings.ReplaceAll(strings.Join(p, "."), ".[", "[")
}
