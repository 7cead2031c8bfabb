package codec

import (
	"math/big"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

// A form says how values of one Go type are given to the CBOR library.
//
// Most types are direct: the library carries them whole. But no mode makes it disregard json tags,
// keep every time, stop at a cycle or call protobuf. A value that needs any of this is packed into a
// stand-in, of a type built here, which the library does carry whole; decoding unpacks it again.
//
// A type must be stored alike whether or not what surrounds it needs a stand-in, or adding a field
// would make old data unreadable.
type form struct {
	wire         reflect.Type // what the library sees
	pack, unpack conversion   // to and from wire; nil if the type is direct
}

// A conversion fills the zero variable to from the variable from.
// The depth counts the times that a recursive type has been entered again.
type conversion func(to, from reflect.Value, depth int) error

func (f *form) direct() bool { return f.pack == nil }

// conversions returns pack and unpack, which for a direct type are assignments.
func (f *form) conversions() (pack, unpack conversion) {
	if f.direct() {
		return assign, assign
	}
	return f.pack, f.unpack
}

func assign(to, from reflect.Value, _ int) error {
	to.Set(from)
	return nil
}

// A cborPlan is what the CBOR codec learns from its type before the first record.
type cborPlan struct {
	root           *form
	unfit          error // what the type would lose, or nil
	unboundedDepth bool  // the type does not limit how deep its encoding nests
}

// A planner finds a type's forms and its problems in one walk, so that the two cannot disagree.
type planner struct {
	problems
	open           map[reflect.Type]*form // being planned; meeting one again is a recursion
	structs        map[reflect.Type]*form // done
	unboundedDepth bool
}

func planCBOR(t reflect.Type) cborPlan {
	p := planner{problems: problems{format: "cbor"}, open: map[reflect.Type]*form{}, structs: map[reflect.Type]*form{}}
	root := p.formOf(t, typeName(t))
	return cborPlan{root, p.err(), p.unboundedDepth}
}

func (p *planner) formOf(t reflect.Type, path string) *form {
	if f, ok := p.structs[t]; ok {
		return f
	}
	if f, ok := p.open[t]; ok {
		p.unboundedDepth = true
		return recursionForm(f)
	}
	f := new(form)
	p.open[t] = f
	*f = p.build(t, path)
	delete(p.open, t)
	if t.Kind() == reflect.Struct {
		p.structs[t] = f
	}
	return f
}

var bigIntType = reflect.TypeFor[big.Int]()

func (p *planner) build(t reflect.Type, path string) form {
	switch {
	case t == timeType:
		return timeForm
	case t == bigIntType:
		return form{wire: t}
	case cborMethods.complete(t):
		p.unboundedDepth = true
		return form{wire: t}
	case isProtoMessage(t):
		return p.protoForm(t, path)
	}
	if pair, ok := marshalersOf(t); ok {
		return pair.form(t)
	}
	// Half a text or JSON pair is common, and only meant for input or display. It is not called.
	for _, pair := range []methodPair{cborMethods, binaryMethods} {
		if present, missing, ok := pair.half(t); ok {
			return p.refuse(path, "%s has %s but no %s; add it", t, present, missing)
		}
	}
	return p.buildKind(t, path)
}

func (p *planner) buildKind(t reflect.Type, path string) form {
	switch t.Kind() {
	case reflect.Struct:
		return p.structForm(t, path)
	case reflect.Slice, reflect.Array:
		return listForm(t, p.formOf(t.Elem(), path+"[]"))
	case reflect.Map:
		if holdsPointer(t.Key()) {
			return p.refuse(path, "the keys hold pointers, which would match nothing once decoded; use plain values as keys")
		}
		return mapForm(t, p.formOf(t.Key(), path+"[key]"), p.formOf(t.Elem(), path+"[]"))
	case reflect.Pointer:
		if t.Elem().Kind() == reflect.Pointer {
			return p.refuse(path, "%s cannot tell nil from a pointer to nil; use a single pointer", t)
		}
		return pointerForm(t, p.formOf(t.Elem(), path))
	case reflect.Interface:
		return p.refuse(path, "an interface does not keep the type of its value; use a concrete type, or tag the field `cbor:\"-\"`")
	case reflect.Complex64, reflect.Complex128:
		return p.refuse(path, "CBOR has no complex numbers; store the two parts as floats")
	case reflect.Chan, reflect.Func, reflect.Uintptr, reflect.UnsafePointer:
		return p.refuse(path, "%s has no meaning outside this process; remove the field, or tag it `cbor:\"-\"`", t)
	}
	return form{wire: t}
}

// refuse reports a problem, and returns a form that only serves to let the walk go on.
func (p *planner) refuse(path, message string, args ...any) form {
	p.report(path, message, args...)
	return form{wire: reflect.TypeFor[cbor.RawMessage]()}
}

// encodesItself reports whether t is stored as a whole, and not field by field or element by element.
func encodesItself(t reflect.Type) bool {
	_, hasPair := marshalersOf(t)
	return hasPair || cborMethods.complete(t) || isProtoMessage(t)
}

// holdsPointer reports whether a map key of type t is compared by an address.
func holdsPointer(t reflect.Type) bool {
	switch {
	case encodesItself(t):
		return false
	case t.Kind() == reflect.Array:
		return holdsPointer(t.Elem())
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			if f.Name != "_" && !optedOut(f) && holdsPointer(f.Type) {
				return true
			}
		}
	}
	return t.Kind() == reflect.Pointer
}
