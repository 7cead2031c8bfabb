package spec

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"
)

// goNode wraps a Go value, which stays whole in case the target has its very type.
func goNode(v reflect.Value, at place) *node {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return &node{kind: kindNull, at: at}
	}
	return &node{kind: kindGo, at: at, value: v}
}

// assign copies v, or what it points at, into a target of its type. A map is left to the decoder,
// which merges it with the default.
func assign(v, target reflect.Value) bool {
	if target.Kind() == reflect.Map {
		return false
	}
	if !v.Type().AssignableTo(target.Type()) {
		if v = reflect.Indirect(v); !v.Type().AssignableTo(target.Type()) {
			return false
		}
	}
	target.Set(deepCopy(v))
	return true
}

// open spells out the top level of a Go value as a file would, so that it passes the same checks.
// Any other node, and a value that no file could hold, is returned as it is.
func (n *node) open() *node {
	if n.kind != kindGo {
		return n
	}
	v := reflect.Indirect(n.value)
	if text, ok := goText(v); ok {
		return &node{kind: kindScalar, at: n.at, text: text, quoted: v.Kind() == reflect.String}
	}
	opened := &node{kind: kindMap, at: n.at}
	switch v.Kind() {
	case reflect.Slice, reflect.Array:
		opened.kind = kindList
		for i := range v.Len() {
			opened.items = append(opened.items, goNode(v.Index(i), n.at))
		}
	case reflect.Map:
		for key, value := range v.Seq2() {
			text, ok := goText(key)
			if !ok {
				text = fmt.Sprint(key)
			}
			opened.entries = append(opened.entries, entry{text, n.at, goNode(value, n.at)})
		}
		slices.SortFunc(opened.entries, func(a, b entry) int { return cmp.Compare(a.key, b.key) })
	case reflect.Struct:
		fields := fieldsOf(v.Type())
		if len(fields) == 0 {
			return n
		}
		for _, f := range fields {
			if value, err := v.FieldByIndexErr(f.Index); err == nil {
				opened.entries = append(opened.entries, entry{f.key, n.at, goNode(value, n.at)})
			}
		}
	default:
		return n
	}
	return opened
}

func goText(v reflect.Value) (text string, ok bool) {
	switch value := shallowCopy(v).Addr().Interface().(type) {
	case *time.Duration:
		return value.String(), true
	case encoding.TextMarshaler:
		text, err := value.MarshalText()
		return string(text), err == nil
	}
	switch {
	case v.Kind() == reflect.String:
		return v.String(), true
	case isByteSlice(v.Type()):
		return string(v.Bytes()), true
	case v.Kind() == reflect.Bool:
		return strconv.FormatBool(v.Bool()), true
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10), true
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10), true
	case v.CanFloat():
		return strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits()), true
	}
	return "", false
}

// recall gives a value out of [Values] back what it lost on the way in: its place, its exact text
// and whether it is secret. Whatever Go code has changed since then is taken as it is now.
func recall(n, written *node) *node {
	if written == nil {
		return n
	}
	if n.kind != kindGo {
		return &node{kind: kindNull, at: written.at}
	}
	switch k := n.value.Kind(); {
	case written.kind == kindScalar && written.untyped() == n.value.Interface():
		return written
	case written.kind == kindList && k == reflect.Slice, written.kind == kindMap && k == reflect.Map:
		n = n.open()
		n.at = written.at
	default:
		return n
	}
	for i := range min(len(n.items), len(written.items)) {
		n.items[i] = recall(n.items[i], written.items[i])
	}
	writtenByKey := make(map[string]entry, len(written.entries))
	for _, e := range written.entries {
		writtenByKey[fold(e.key)] = e
	}
	for i, e := range n.entries {
		was := writtenByKey[fold(e.key)]
		n.entries[i] = entry{e.key, was.at, recall(e.value, was.value)}
	}
	return n
}
