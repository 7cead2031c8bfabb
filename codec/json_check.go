package codec

import (
	"encoding"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// A jsonSurvey is what the JSON codec learns from its type before the first record.
type jsonSurvey struct {
	unfit             error   // why the type can never work, or nil
	timeFields        [][]int // the index of each time that is reached through struct fields alone
	holdsIndirectTime bool    // a time is inside a pointer, slice, array or map
	holdsInterface    bool
}

type jsonSurveyor struct {
	jsonSurvey
	problems
	entered map[reflect.Type]bool // the pointer and container types seen, which every recursion passes
}

// A place is where in the surveyed type a value lies.
type place struct {
	path     string
	index    []int
	indirect bool
}

func (p place) field(f reflect.StructField) place {
	return place{p.path + "." + f.Name, slices.Concat(p.index, f.Index), p.indirect}
}

func (p place) inside(suffix string) place { return place{path: p.path + suffix, indirect: true} }

// surveyJSON passes a type that works in one direction only, since a source never encodes
// and a sink never decodes.
func surveyJSON(t reflect.Type) jsonSurvey {
	s := jsonSurveyor{problems: problems{format: "json"}, entered: map[reflect.Type]bool{}}
	s.visit(t, place{path: typeName(t)})
	s.unfit = s.err()
	return s.jsonSurvey
}

func (s *jsonSurveyor) visit(t reflect.Type, at place) {
	switch {
	case t == timeType && at.indirect:
		s.holdsIndirectTime = true
	case t == timeType:
		s.timeFields = append(s.timeFields, at.index)
	case hasJSONMethods(t):
		s.checkMethodsCover(t, at)
		if !writesOwnJSON(t) || !readsOwnJSON(t) {
			s.visitWithoutBlame(t, at)
		}
	default:
		s.visitKind(t, at)
	}
}

// visitWithoutBlame surveys a type whose methods go one way only. The other way goes by its
// contents, but may never be used, so their faults do not count.
func (s *jsonSurveyor) visitWithoutBlame(t reflect.Type, at place) {
	before := len(s.found)
	if t.Kind() == reflect.Struct {
		s.visitFields(t, at) // visitStruct would call the user's unmarshaler
	} else {
		s.visitKind(t, at)
	}
	s.found = s.found[:before]
}

func (s *jsonSurveyor) visitKind(t reflect.Type, at place) {
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		s.report(at.path, "JSON has no form for %s; change the type, or tag the field `json:\"-\"`", t)
	case reflect.Interface:
		s.holdsInterface = true
	case reflect.Struct:
		s.visitStruct(t, at)
	case reflect.Pointer:
		s.enter(t, at.inside(""))
	case reflect.Slice, reflect.Array:
		s.enter(t, at.inside("[]"))
	case reflect.Map:
		if canBeJSONName(t.Key()) {
			s.visit(t.Key(), at.inside("[key]"))
		} else {
			s.report(at.path, "%s cannot be the name in a JSON object; use string or number keys, or give them MarshalText and UnmarshalText", t.Key())
		}
		s.enter(t, at.inside("[]"))
	}
}

func (s *jsonSurveyor) enter(t reflect.Type, at place) {
	if !s.entered[t] {
		s.entered[t] = true
		s.visit(t.Elem(), at)
	}
}

func (s *jsonSurveyor) visitStruct(t reflect.Type, at place) {
	// The library checks a struct's tags when it meets the first object, even an empty one.
	if err := json.Unmarshal([]byte("{}"), reflect.New(t).Interface(), jsonOptions); err != nil {
		s.report(at.path, "%s; fix the struct's fields and json tags, or give it MarshalJSON and UnmarshalJSON", semanticCause(err))
		return
	}
	s.visitFields(t, at)
}

func (s *jsonSurveyor) visitFields(t reflect.Type, at place) {
	for f := range t.Fields() {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		switch {
		case !inJSON(f):
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			s.visitFields(f.Type, at.field(f)) // its tags were checked with those of t
		default:
			s.checkStringOption(f, at.field(f))
			s.visit(f.Type, at.field(f))
		}
	}
}

// checkStringOption finds a tag that encoding/json takes, and that here would fail every record.
func (s *jsonSurveyor) checkStringOption(f reflect.StructField, at place) {
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	options := strings.Split(f.Tag.Get("json"), ",")[1:]
	if slices.Contains(options, "string") && !isNumber(t) && (t == timeType || !hasJSONMethods(t)) {
		s.report(at.path, "the json tag option \"string\" is for numbers only; remove it")
	}
}

// checkMethodsCover finds a struct that takes its marshalers from an embedded field, such as
// a time.Time, and so is written and read as that field alone.
func (s *jsonSurveyor) checkMethodsCover(t reflect.Type, at place) {
	if t.Kind() != reflect.Struct {
		return
	}
	fields := 0
	for f := range t.Fields() {
		if inJSON(f) {
			fields++
		}
	}
	if fields < 2 {
		return
	}
	borrowed := ""
	for _, method := range []string{"MarshalJSONTo", "MarshalJSON", "UnmarshalJSONFrom", "UnmarshalJSON", "MarshalText", "UnmarshalText"} {
		if declares(t, method) || declares(reflect.PointerTo(t), method) {
			return
		}
		if borrowed == "" && promoted(t, method) {
			borrowed = method
		}
	}
	if borrowed != "" {
		s.report(at.path, "%s comes from an embedded field and ignores the other fields; give that field a name", borrowed)
	}
}

func inJSON(f reflect.StructField) bool {
	return (f.IsExported() || f.Anonymous) && f.Tag.Get("json") != "-"
}

func writesOwnJSON(t reflect.Type) bool {
	return has[json.Marshaler](t) || has[json.MarshalerTo](t) || has[encoding.TextMarshaler](t) || has[encoding.TextAppender](t)
}

func readsOwnJSON(t reflect.Type) bool {
	return has[json.Unmarshaler](t) || has[json.UnmarshalerFrom](t) || has[encoding.TextUnmarshaler](t)
}

func hasJSONMethods(t reflect.Type) bool { return writesOwnJSON(t) || readsOwnJSON(t) }

func canBeJSONName(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() == reflect.String || t.Kind() == reflect.Interface || isNumber(t) || hasJSONMethods(t)
}

func isNumber(t reflect.Type) bool {
	zero := reflect.Zero(t)
	return zero.CanInt() || zero.CanUint() || zero.CanFloat()
}

func semanticCause(err error) string {
	if e, ok := errors.AsType[*json.SemanticError](err); ok && e.Err != nil {
		err = e.Err
	}
	return stableText(err)
}
