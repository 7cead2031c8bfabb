package spec

import (
	"errors"
	"reflect"
	"slices"
	"strings"
)

// Set applies the override --set PATH=VALUE. The path is the keys of a file joined by dots, as in
// runtime.tasks or steps.rule.params.retry.wait, and the checks are those of [Parse]. After an
// error the spec is unchanged.
//
// A value meant for a string stays exactly that text, and no variables are expanded. One meant for
// a list or a map is read as YAML flow, such as [a, b] or {a: 1}, and replaces what the file gave.
// Only the pipeline knows the type of a parameter, so [Values] holds it as text, to be checked by
// [Spec.DecodeParams] or [Spec.DecodeResource].
func (s *Spec) Set(path, value string) error {
	if path == "" {
		return errors.New("--set: the path is empty; write PATH=VALUE, as in runtime.tasks=4")
	}
	d := decoder{intoSpec: true}
	at := place{override: path}
	keys := strings.Split(path, ".")
	if slices.Contains(keys, "") {
		d.add(at, nil, "the path has an empty part; join keys with single dots, as in runtime.tasks")
		return d.err()
	}
	change, written := d.overlay(s.written, keys, &node{kind: kindScalar, at: at, text: value, override: true})

	next := *s
	next.written = written
	d.decode(change, reflect.ValueOf(&next).Elem(), nil)
	next.checkRanges(&d.problems)
	// What is out of range elsewhere may yet be overridden, and Resolve reports it if not.
	d.problems = slices.DeleteFunc(d.problems, func(p problem) bool { return p.at.override == "" })
	if err := d.err(); err != nil {
		return err
	}
	*s = next
	return nil
}

// overlay returns the tree that puts leaf at a path, and what is written once that is done.
func (d *decoder) overlay(written *node, keys []string, leaf *node) (change, result *node) {
	if len(keys) == 0 {
		return leaf, leaf
	}
	// An earlier override that was kept as text now proves to be a map.
	if flow := readFlow(written, nil, &d.problems); flow.is(kindMap) {
		_, result = d.overlay(flow, keys, leaf)
		return result, result
	}
	result = &node{kind: kindMap, at: leaf.at}
	if written.is(kindMap) {
		result.at, result.entries = written.at, slices.Clone(written.entries)
	}
	i := result.index(keys[0])
	if i < 0 {
		i = len(result.entries)
		result.entries = append(result.entries, entry{key: keys[0], at: leaf.at})
	}
	e := &result.entries[i]
	change, e.value = d.overlay(e.value, keys[1:], leaf)
	return &node{kind: kindMap, at: leaf.at, partial: true, entries: []entry{{keys[0], leaf.at, change}}}, result
}
