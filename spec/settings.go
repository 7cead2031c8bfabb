package spec

import (
	"fmt"
	"reflect"
	"sync"
)

// A setting is a field of Spec or of a struct under it. Its tags are all that there is to know of
// it: yaml is its key, default is what Resolve puts in place of zero, and max is its upper bound.
// No setting may be negative.
type setting struct {
	field
	fallback, max reflect.Value // invalid without the tag
}

var settingCache sync.Map // reflect.Type to []setting

func settingsOf(t reflect.Type) []setting {
	if cached, ok := settingCache.Load(t); ok {
		return cached.([]setting)
	}
	var settings []setting
	for _, f := range fieldsOf(t) {
		settings = append(settings, setting{f, tagValue(f, "default"), tagValue(f, "max")})
	}
	settingCache.Store(t, settings)
	return settings
}

// tagValue reads a tag as if it were an override of its field.
func tagValue(f field, tag string) reflect.Value {
	text, ok := f.Tag.Lookup(tag)
	if !ok {
		return reflect.Value{}
	}
	var d decoder
	value := reflect.New(f.Type).Elem()
	d.decode(&node{kind: kindScalar, text: text, override: true}, value, path{f.key})
	if err := d.err(); err != nil {
		panic(fmt.Sprintf("bad %s tag: %v", tag, err))
	}
	return value
}

// fillDefaults writes through v's maps and pointers, so v must be a deep copy.
func fillDefaults(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, s := range settingsOf(v.Type()) {
			value := s.in(v)
			if s.fallback.IsValid() && value.IsZero() {
				value.Set(s.fallback)
				new(copier).unshare(value)
			}
			fillDefaults(value)
		}
	case reflect.Pointer:
		fillDefaults(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			fillDefaults(v.Index(i))
		}
	case reflect.Map:
		if v.Len() == 0 || isValues(v.Type()) {
			return
		}
		value := reflect.New(v.Type().Elem()).Elem()
		for entries := v.MapRange(); entries.Next(); {
			value.SetIterValue(entries)
			fillDefaults(value)
			v.SetMapIndex(entries.Key(), value)
		}
	}
}

// isValues reports whether a map holds parameters, whose defaults and ranges are the user's.
func isValues(t reflect.Type) bool {
	return t == reflect.TypeFor[Values]() || t.Elem() == reflect.TypeFor[Values]()
}

// checkRanges looks at the finished spec, so it serves files, overrides and Go code alike. Its
// messages leave out the value, which may have come from a variable.
func (s *Spec) checkRanges(ps *problems) {
	c := rangeCheck{ps, s.written}
	c.check(reflect.ValueOf(s).Elem(), reflect.Value{}, make(path, 0, 8))
}

type rangeCheck struct {
	*problems
	written *node
}

func (c rangeCheck) check(v, limit reflect.Value, p path) {
	switch v.Kind() {
	case reflect.Struct:
		for _, s := range settingsOf(v.Type()) {
			if value, err := v.FieldByIndexErr(s.Index); err == nil {
				c.check(value, s.max, p.key(s.key))
			}
		}
	case reflect.Pointer:
		c.check(v.Elem(), reflect.Indirect(limit), p)
	case reflect.Slice:
		for i := range v.Len() {
			c.check(v.Index(i), reflect.Value{}, p.item(i))
		}
	case reflect.Map:
		if v.Len() == 0 || isValues(v.Type()) {
			return
		}
		for entries := v.MapRange(); entries.Next(); {
			c.check(entries.Value(), reflect.Value{}, p.key(entries.Key().String()))
		}
	default:
		if magnitude(v) < 0 {
			c.add(c.placeOf(p), p, "must not be negative; give 0 or more, or leave it out for the default")
		} else if limit.IsValid() && magnitude(v) > magnitude(limit) {
			c.add(c.placeOf(p), p, "must be at most %v; lower it, or leave it out for the default", limit.Interface())
		}
	}
}

// placeOf places an item of a list at the list.
func (c rangeCheck) placeOf(p path) place {
	for end := len(p); end > 0; end-- {
		if n := c.written.find(p[:end]...).value; n != nil && (end == len(p) || n.kind != kindMap) {
			return n.at
		}
	}
	return place{}
}

// magnitude is 0 for what is not a number.
func magnitude(v reflect.Value) float64 {
	switch {
	case v.CanInt():
		return float64(v.Int())
	case v.CanUint():
		return float64(v.Uint())
	case v.CanFloat():
		return v.Float()
	}
	return 0
}
