package spec

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// maxDepth bounds nesting, which a Go value that holds itself would otherwise not.
const maxDepth = 64

// A decoder fills Go values from nodes. It never writes through a map, slice or pointer that the
// target holds, but puts a changed copy in its place. So a shallow copy of a target is enough to
// keep the original safe.
type decoder struct {
	problems
	intoSpec bool // the target is a Spec, not a user's parameters
	secret   bool // no value may be shown
	tooDeep  bool
}

func (d *decoder) decode(n *node, target reflect.Value, p path) {
	if len(p) > maxDepth && !d.tooDeep {
		d.tooDeep = true
		d.add(n.at, nil, "values are nested more than %d deep; flatten them, and let none hold itself", maxDepth)
	}
	if d.tooDeep || n.kind == kindNull || n.kind == kindBroken {
		return
	}
	if n.kind == kindGo && assign(n.value, target) {
		return
	}
	t := target.Type()
	if t.Kind() == reflect.Pointer {
		d.decode(n, detach(target), p)
		return
	}
	n = n.open()
	if n.override && isCollection(t) {
		if n = d.openOverride(n, t, p); n.kind == kindBroken {
			return
		}
	}
	switch {
	case t.Kind() == reflect.Interface && t.NumMethod() == 0:
		d.decodeAny(n, target, p)
	case n.kind == kindScalar && scalarFor(t) != nil:
		d.decodeScalar(n, target, p)
	case n.kind == kindMap && t.Kind() == reflect.Struct && (isCollection(t) || len(fieldsOf(t)) > 0):
		d.decodeKeys(n, p, target)
	case n.kind == kindMap && t.Kind() == reflect.Map:
		d.decodeMap(n, target, p)
	case n.kind == kindList && (t.Kind() == reflect.Slice || t.Kind() == reflect.Array):
		d.decodeList(n, target, p)
	case n.partial:
		d.add(n.at, p, "%s has no keys; set it as a whole", p)
	default:
		d.mismatch(n, t, p)
	}
}

// detach points a pointer at a copy of what it held, and returns the copy.
func detach(pointer reflect.Value) reflect.Value {
	fresh := reflect.New(pointer.Type().Elem())
	if !pointer.IsNil() {
		fresh.Elem().Set(pointer.Elem())
	}
	pointer.Set(fresh)
	return fresh.Elem()
}

func shallowCopy(v reflect.Value) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// isCollection reports whether t is written as a list or as keys, and never as one value.
func isCollection(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Struct, reflect.Map, reflect.Slice, reflect.Array:
		return scalarFor(t) == nil
	}
	return false
}

func (d *decoder) mismatch(n *node, t reflect.Type, p path) {
	if want := expectation(t); want != "" {
		d.add(n.at, p, "want %s, got %s", want, n.shape())
		return
	}
	d.add(n.at, p, "a spec cannot give a Go %s; remove the key and set the field in code", t)
}

// expectation says how a t is written, or nothing if it cannot be.
func expectation(t reflect.Type) string {
	if s := scalarFor(t); s != nil {
		return s.want
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		return "a list such as [a, b]"
	case reflect.Struct:
		if fields := fieldsOf(t); len(fields) > 0 {
			return fmt.Sprintf(`keys such as "%s: ..."`, fields[0].key)
		}
		fallthrough
	case reflect.Map:
		return `keys such as "name: ..."`
	}
	return ""
}

// openOverride reads the text of an override as the list or map that its target turned out to be.
func (d *decoder) openOverride(n *node, t reflect.Type, p path) *node {
	if example := keyUnder(t); d.intoSpec && example != "" {
		d.add(n.at, p, "this is a group of settings; set one of them, as in %s.%s", p, example)
		return &node{kind: kindBroken}
	}
	if flow := readFlow(n, p, &d.problems); flow != nil {
		return flow
	}
	want := "a map such as {a: 1, b: 2}"
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
		want = "a list such as [a, b]"
	}
	d.add(n.at, p, "want %s, in YAML with the brackets, got %s", want, d.show(n))
	return &node{kind: kindBroken}
}

// keyUnder returns the path of a first setting under t, or nothing if t is not a group of settings.
func keyUnder(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Values]():
		return "KEY"
	case t.Kind() == reflect.Struct && len(fieldsOf(t)) > 0:
		first := fieldsOf(t)[0]
		return strings.TrimSuffix(first.key+"."+keyUnder(first.Type), ".")
	case t.Kind() == reflect.Map && keyUnder(t.Elem()) != "":
		return "NAME." + keyUnder(t.Elem())
	}
	return ""
}

func (d *decoder) decodeAny(n *node, target reflect.Value, p path) {
	var value reflect.Value
	switch {
	case n.partial && !target.IsNil():
		value = shallowCopy(target.Elem())
	case n.kind == kindMap:
		value = reflect.New(reflect.TypeFor[map[string]any]()).Elem()
	case n.override && !d.intoSpec:
		// No type is coming after all, so read the text as it would be read in a file.
		if flow := readFlow(n, p, &d.problems); flow != nil {
			d.decode(flow, target, p)
		} else {
			target.Set(reflect.ValueOf(guessType(n.text)))
		}
		return
	default:
		target.Set(reflect.ValueOf(n.untyped()))
		return
	}
	d.decode(n, value, p)
	target.Set(value)
}

func (d *decoder) decodeScalar(n *node, target reflect.Value, p path) {
	s := scalarFor(target.Type())
	err := s.parse(n.text, target)
	if err == nil {
		return
	}
	message := fmt.Sprintf("want %s, got %s", s.want, d.show(n))
	switch reason := err.(type) {
	case advice:
		if reason != "" {
			message += "; " + string(reason)
		}
	default:
		// The error of a user's type may quote the text.
		if !d.hides(n) {
			message += ": " + err.Error()
		}
	}
	d.add(n.at, p, "%s", message)
}

func (d *decoder) hides(n *node) bool { return d.secret || n.secret || len(n.variables) > 0 }

// show is the only way by which a value gets into an error.
func (d *decoder) show(n *node) string {
	switch {
	case len(n.variables) > 0 && n.text == "":
		return "nothing, as ${" + n.variables[0] + "} is empty"
	case len(n.variables) > 0:
		return "the value of ${" + strings.Join(n.variables, "} and ${") + "}"
	case d.hides(n):
		return "something else (a resource's values are not shown)"
	}
	return quote(n.text)
}

// decodeKeys gives each entry to every one of the structs that has a field for it.
func (d *decoder) decodeKeys(n *node, p path, structs ...reflect.Value) {
	seen := make(map[string]entry, len(n.entries))
	for _, e := range n.entries {
		folded := fold(e.key)
		if first, ok := seen[folded]; ok {
			d.duplicate(first, e, p)
			continue
		}
		seen[folded] = e
		taken := false
		for _, target := range structs {
			if f := fieldFor(target.Type(), folded); f != nil {
				taken = true
				d.decode(e.value, f.in(target), p.key(f.key))
			}
		}
		if !taken {
			d.unknownKey(e, p, keysOf(structs))
		}
	}
}

func keysOf(structs []reflect.Value) []string {
	var keys []string
	for _, s := range structs {
		for _, f := range fieldsOf(s.Type()) {
			if !slices.Contains(keys, f.key) {
				keys = append(keys, f.key)
			}
		}
	}
	return keys
}

// decodeMap adds the entries to a copy of the map.
func (d *decoder) decodeMap(n *node, target reflect.Value, p path) {
	t := target.Type()
	result := reflect.MakeMapWithSize(t, target.Len()+len(n.entries))
	spelling := map[string]string{}
	for key, value := range target.Seq2() {
		result.SetMapIndex(key, value)
		if key.Kind() == reflect.String {
			spelling[fold(key.String())] = key.String()
		}
	}
	given := map[any]entry{}
	for _, e := range n.entries {
		key := reflect.New(t.Key()).Elem()
		before := len(d.problems)
		d.decode(&node{kind: kindScalar, at: e.at, text: e.key, quoted: true}, key, p)
		if len(d.problems) > before {
			continue
		}
		if key.Kind() == reflect.String && !target.MapIndex(key).IsValid() {
			if held, ok := spelling[fold(key.String())]; ok {
				key.SetString(held)
			}
		}
		if first, ok := given[key.Interface()]; ok {
			d.duplicate(first, e, p)
			continue
		}
		given[key.Interface()] = e

		value := reflect.New(t.Elem()).Elem()
		if held := target.MapIndex(key); held.IsValid() {
			value.Set(held)
			d.decode(e.value, value, p.key(e.key))
		} else {
			d.decodeElement(e.value, value, p.key(e.key))
		}
		result.SetMapIndex(key, value)
	}
	target.Set(result)
}

func (d *decoder) decodeList(n *node, target reflect.Value, p path) {
	t := target.Type()
	result := reflect.New(t).Elem()
	if t.Kind() == reflect.Slice {
		result = reflect.MakeSlice(t, len(n.items), len(n.items))
	} else if t.Len() != len(n.items) {
		d.add(n.at, p, "want a list of %d items, got %d", t.Len(), len(n.items))
		return
	}
	for i, item := range n.items {
		d.decodeElement(item, result.Index(i), p.item(i))
	}
	target.Set(result)
}

// decodeElement fills a new element of a list or map. It has no default to keep, so an empty
// value would pass for a zero that nobody wrote.
func (d *decoder) decodeElement(n *node, target reflect.Value, p path) {
	if n.kind == kindNull && scalarFor(target.Type()) != nil {
		d.mismatch(n, target.Type(), p)
		return
	}
	d.decode(n, target, p)
}
