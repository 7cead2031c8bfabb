package codec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// A storedField is a struct field that is encoded. It may come from an embedded struct.
type storedField struct {
	path  string // from the struct, in Go names
	index []int
	key   fieldKey
	omit  string // the tag's omitempty and omitzero, where they lose nothing
	form  *form
}

// A fieldKey is what a field is stored under.
type fieldKey struct {
	name  string
	asInt bool
}

// A layout gathers the stored fields of one struct.
type layout struct {
	*planner
	path         string
	fields       []storedField
	needsStandIn bool
}

func (p *planner) structForm(t reflect.Type, path string) form {
	l := layout{planner: p, path: path}
	l.addFields(t, "", nil)
	l.checkKeys()
	if !l.needsStandIn {
		return form{wire: t}
	}
	return standInStruct(t, l.fields)
}

func optedOut(f reflect.StructField) bool { return f.Tag.Get("cbor") == "-" }

func (l *layout) addFields(t reflect.Type, prefix string, outer []int) {
	if isOpaque(t) {
		l.report(strings.TrimSuffix(l.path+"."+prefix, "."),
			"%s has only unexported fields, which would be lost; export them, give it MarshalBinary and UnmarshalBinary, or leave it out with `cbor:\"-\"`", typeName(t))
		return
	}
	for f := range t.Fields() {
		// The library has its own ways with embedded fields and their methods, and some lose data.
		l.needsStandIn = l.needsStandIn || f.Anonymous
		path, index := prefix+f.Name, slices.Concat(outer, f.Index)
		switch {
		case losesNothing(f):
		case isInlined(f):
			l.addFields(f.Type, path+".", index)
		case !f.IsExported():
			l.report(l.path+"."+path, "an unexported field would be lost; export it, or tag it `cbor:\"-\"`")
		default:
			l.addField(f, path, index)
		}
	}
}

// losesNothing reports whether f can be left out.
func losesNothing(f reflect.StructField) bool {
	return f.Name == "_" || optedOut(f) || !f.IsExported() && f.Type.Size() == 0
}

// isOpaque reports whether t hides all that it holds. One message then serves for all its fields.
func isOpaque(t reflect.Type) bool {
	hidden := false
	for f := range t.Fields() {
		if f.IsExported() || f.Anonymous {
			return false
		}
		hidden = hidden || !losesNothing(f)
	}
	return hidden
}

// isInlined reports whether the fields of f are stored as fields of the struct that embeds it.
// Those of an embedded pointer are not, since nothing would then tell nil from empty.
func isInlined(f reflect.StructField) bool {
	if !f.Anonymous || f.Type.Kind() != reflect.Struct || encodesItself(f.Type) {
		return false
	}
	name, _ := parseTag(f)
	return name == "" || !f.IsExported()
}

// parseTag reads the tag that the library would.
func parseTag(f reflect.StructField) (name string, options []string) {
	tag := f.Tag.Get("cbor")
	if tag == "" && !hiddenFromJSON(f) {
		tag = f.Tag.Get("json")
	}
	parts := strings.Split(tag, ",")
	return parts[0], parts[1:]
}

func hiddenFromJSON(f reflect.StructField) bool { return f.Tag.Get("json") == "-" }

func (l *layout) addField(f reflect.StructField, path string, index []int) {
	name, options := parseTag(f)
	if name == "" {
		name = f.Name
	}
	field := storedField{path: path, index: index, key: fieldKey{name: name}, form: l.formOf(f.Type, l.path+"."+path)}
	if !field.form.direct() || hiddenFromJSON(f) && f.Tag.Get("cbor") == "" {
		l.needsStandIn = true
	}
	for _, option := range options {
		switch option {
		case "keyasint":
			n, err := strconv.Atoi(name)
			if err != nil {
				l.report(l.path+"."+path, "keyasint needs a number, not %q; write the tag like `cbor:\"1,keyasint\"`", name)
				continue
			}
			field.key = fieldKey{strconv.Itoa(n), true}
		case "omitempty", "omitzero":
			if field.form.direct() && emptyMeansZero(f.Type) {
				field.omit += "," + option
			} else {
				l.needsStandIn = true
			}
		}
	}
	l.fields = append(l.fields, field)
}

// emptyMeansZero reports whether the only value of t that the library omits is the zero value.
// Elsewhere it would also omit an empty slice, -0, or whatever an IsZero method chooses.
func emptyMeansZero(t reflect.Type) bool {
	type zeroer interface{ IsZero() bool }
	if t.Kind() == reflect.Pointer {
		return !has[zeroer](t.Elem())
	}
	return isDiscrete(t) && !has[zeroer](t) && !encodesItself(t)
}

func (l *layout) checkKeys() {
	owners := map[fieldKey]string{}
	for _, f := range l.fields {
		if owner, taken := owners[f.key]; taken {
			l.report(l.path+"."+f.path, "the name %q is also that of field %s, so one would be lost; give one another name in a cbor tag", f.key.name, owner)
			continue
		}
		owners[f.key] = f.path
	}
}

// standInStruct builds a flat struct with one field for each stored field of t, and tags of our own.
func standInStruct(t reflect.Type, fields []storedField) form {
	var wire []reflect.StructField
	packs, unpacks := make([]conversion, len(fields)), make([]conversion, len(fields))
	for i, f := range fields {
		wire = append(wire, reflect.StructField{Name: "F" + strconv.Itoa(i), Type: f.form.wire, Tag: f.tag()})
		packs[i], unpacks[i] = f.form.conversions()
	}
	// The tag of a blank field holds options for the whole struct, such as toarray.
	if blank, ok := t.FieldByName("_"); ok && len(blank.Index) == 1 {
		wire = append(wire, reflect.StructField{Name: "_", PkgPath: blank.PkgPath, Type: reflect.TypeFor[struct{}](), Tag: blank.Tag})
	}
	return form{
		wire: reflect.StructOf(wire),
		pack: func(to, from reflect.Value, depth int) error {
			for i := range fields {
				if err := packs[i](to.Field(i), from.FieldByIndex(fields[i].index), depth); err != nil {
					return fields[i].locate(err)
				}
			}
			return nil
		},
		unpack: func(to, from reflect.Value, depth int) error {
			for i := range fields {
				if err := unpacks[i](to.FieldByIndex(fields[i].index), from.Field(i), depth); err != nil {
					return fields[i].locate(err)
				}
			}
			return nil
		},
	}
}

func (f *storedField) tag() reflect.StructTag {
	tag := f.key.name + "," + f.omit // the comma keeps the name "-" from meaning "leave out"
	if f.key.asInt {
		tag += ",keyasint"
	}
	return reflect.StructTag("cbor:" + strconv.Quote(tag))
}

func (f *storedField) locate(err error) error {
	if errors.Is(err, errTooDeep) {
		return err // the path would have a thousand steps
	}
	return fmt.Errorf("field %s: %w", f.path, err)
}
