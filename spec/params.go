package spec

import (
	"fmt"
	"reflect"
)

var (
	stepsKey     = keyOf[Spec]("Steps")
	paramsKey    = keyOf[Step]("Params")
	resourcesKey = keyOf[Spec]("Resources")
)

func keyOf[T any](fieldName string) string {
	f, _ := reflect.TypeFor[T]().FieldByName(fieldName)
	key, _ := taggedKey(f)
	return key
}

// DecodeParams fills the structs that into points at from a step's parameters. Each key goes to
// every struct that has a field for it, and a key that none has is an error. After an error the
// structs are unchanged.
//
// A field's key is its yaml tag, else its json tag, else its name in snake_case, in any letter
// case. The fields of an embedded struct count as the outer one's. A field can be a string, a
// boolean, a number, a [time.Duration], a [time.Time], a [Bytes], an [encoding.TextUnmarshaler],
// an any, or a struct, pointer, slice, array or map of these. A value that does not fit is an error.
//
// What the structs hold are the defaults: a missing key, or one with no value, keeps its field; a
// list replaces the default list; and a map adds to the default map. Nothing is written through a
// map, slice or pointer that they hold, so defaults can be shared.
func (s *Spec) DecodeParams(step string, into ...any) error {
	if s == nil {
		return nil
	}
	values := named(s.Steps, step).Params
	if len(values) == 0 {
		return nil
	}
	var d decoder
	return d.decodeValues(values, s.written, path{stepsKey, step, paramsKey}, into)
}

// DecodeResource fills the struct that into points at from a resource's parameters, by the rules
// of [Spec.DecodeParams]. Its errors show no values, since any of them may be a secret.
func (s *Spec) DecodeResource(name string, into any) error {
	if s == nil {
		return nil
	}
	values := named(s.Resources, name)
	if len(values) == 0 {
		return nil
	}
	d := decoder{secret: true}
	return d.decodeValues(values, s.written, path{resourcesKey, name}, []any{into})
}

// named looks a name up in any letter case, as the spec may not have been resolved.
func named[V any](byName map[string]V, name string) V {
	value, ok := byName[name]
	if !ok {
		for key, candidate := range byName {
			if fold(key) == fold(name) {
				return candidate
			}
		}
	}
	return value
}

func (d *decoder) decodeValues(values Values, written *node, p path, into []any) error {
	n := recall(goNode(reflect.ValueOf(values), place{}), written.find(p...).value).open()

	var drafts, structs []reflect.Value
	takesAnyKey := false
	for _, target := range into {
		pointer := reflect.ValueOf(target)
		if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
			return fmt.Errorf("spec: %s: cannot decode into %T; pass a non-nil pointer to a struct", p, target)
		}
		draft := shallowCopy(pointer.Elem())
		drafts = append(drafts, draft)
		for draft.Kind() == reflect.Pointer {
			draft = detach(draft)
		}
		if draft.Kind() == reflect.Struct {
			structs = append(structs, draft)
		} else {
			takesAnyKey = true
			d.decode(n, draft, p)
		}
	}
	if takesAnyKey {
		n = withFieldsIn(structs, n)
	}
	d.decodeKeys(n, p, structs...)
	if err := d.err(); err != nil {
		return err
	}
	for i, draft := range drafts {
		reflect.ValueOf(into[i]).Elem().Set(draft)
	}
	return nil
}

// withFieldsIn returns the entries of n for which one of the structs has a field.
func withFieldsIn(structs []reflect.Value, n *node) *node {
	kept := &node{kind: kindMap, at: n.at}
	for _, e := range n.entries {
		for _, s := range structs {
			if fieldFor(s.Type(), fold(e.key)) != nil {
				kept.entries = append(kept.entries, e)
				break
			}
		}
	}
	return kept
}
