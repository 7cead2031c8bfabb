package yson

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"sync"
	"time"
)

// A form is one of the ways in which a Go value is written.
type form uint8

const (
	noForm form = iota // the type was reported
	boolForm
	intForm
	uintForm
	floatForm
	stringForm
	bytesForm // a slice or array of bytes
	timeForm
	marshalerForm
	pointerForm
	anyForm
	listForm // a slice or array
	mapForm
	structForm
)

// A plan says how one type is written and read. It is data, not closures, so that encoders and
// decoders call only their own methods and can stay on the stack.
type plan struct {
	typ       reflect.Type
	form      form
	nillable  bool
	appends   bool // the marshaler has AppendText
	key, elem *plan
	fields    []field
	byName    map[string]int // indexes into fields
}

// A typePlan is a plan, and what was found while making it.
type typePlan struct {
	root     *plan
	findings error // all that would be lost
	unfit    error // the findings, unless a tag asked for each loss
}

var typePlans sync.Map // from reflect.Type to *typePlan

func planFor(t reflect.Type) *typePlan {
	if known, ok := typePlans.Load(t); ok {
		return known.(*typePlan)
	}
	p := planner{plans: map[reflect.Type]*plan{}}
	made := &typePlan{root: p.plan(t, typeName(t))}
	made.findings = errors.Join(p.findings...)
	if p.unfit {
		made.unfit = made.findings
	}
	typePlans.Store(t, made)
	return made
}

type planner struct {
	plans    map[reflect.Type]*plan // unfinished ones too, which ends the recursion
	findings []error
	unfit    bool
}

// note records a loss that Check reports but that does not stop the codec.
func (p *planner) note(path, format string, args ...any) {
	p.findings = append(p.findings, fmt.Errorf("yson: %s: %s", path, fmt.Sprintf(format, args...)))
}

func (p *planner) refuse(path, format string, args ...any) {
	p.note(path, format, args...)
	p.unfit = true
}

func (p *planner) plan(t reflect.Type, path string) *plan {
	if known := p.plans[t]; known != nil && known.form != noForm {
		return known
	}
	made := &plan{typ: t, form: p.formOf(t, path), nillable: isNillable(t)}
	p.plans[t] = made
	switch made.form {
	case marshalerForm:
		made.appends = hasOwn[encoding.TextAppender](t)
	case pointerForm:
		made.elem = p.plan(t.Elem(), path)
	case listForm:
		made.elem = p.plan(t.Elem(), path+"[]")
	case mapForm:
		made.key, made.elem = p.plan(t.Key(), path+"[key]"), p.plan(t.Elem(), path+"[]")
	case structForm:
		p.planStruct(made, path)
	default:
	}
	return made
}

func (p *planner) formOf(t reflect.Type, path string) form {
	switch marshals, unmarshals := textMethods(t); {
	case t == reflect.TypeFor[time.Time]():
		return timeForm
	case marshals && unmarshals:
		return marshalerForm
	case marshals || unmarshals:
		p.refuse(path, "%s has only one of MarshalText and UnmarshalText; add the other", typeName(t))
		return noForm
	}
	if scalar := scalarForm(t); scalar != noForm {
		return scalar
	}
	switch t.Kind() {
	case reflect.Struct:
		return structForm
	case reflect.Slice, reflect.Array:
		if t.Elem().Kind() == reflect.Uint8 && !hasTextMethod(t.Elem()) {
			return bytesForm
		}
		return listForm
	case reflect.Map:
		if key := scalarForm(t.Key()); key == stringForm || key == intForm || key == uintForm {
			return mapForm
		}
		p.refuse(path, "%s cannot be a key; use strings or integers", typeName(t.Key()))
	case reflect.Pointer:
		if t.Elem().Kind() != reflect.Pointer {
			return pointerForm
		}
		p.refuse(path, "a pointer to a pointer has two nils and YSON has one; use a single pointer")
	case reflect.Interface:
		if t.NumMethod() == 0 {
			return anyForm
		}
		p.refuse(path, "the type inside %s would be lost; use a concrete type", typeName(t))
	default:
		p.refuse(path, "YSON has no form for %s; change the type, or tag the field `yson:\"-\"`", typeName(t))
	}
	return noForm
}

func scalarForm(t reflect.Type) form {
	switch t.Kind() {
	case reflect.Bool:
		return boolForm
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return intForm
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		return uintForm
	case reflect.Float32, reflect.Float64:
		return floatForm
	case reflect.String:
		return stringForm
	default:
		return noForm
	}
}

func isNillable(t reflect.Type) bool {
	k := t.Kind()
	return k == reflect.Pointer || k == reflect.Slice || k == reflect.Map || k == reflect.Interface
}

func textMethods(t reflect.Type) (marshals, unmarshals bool) {
	return hasOwn[encoding.TextMarshaler](t), hasOwn[encoding.TextUnmarshaler](t)
}

func hasTextMethod(t reflect.Type) bool {
	marshals, unmarshals := textMethods(t)
	return marshals || unmarshals
}

// hasOwn reports whether a variable of type t has the one method of I, other than from an embedded
// field, whose method would drop the rest of t.
func hasOwn[I any](t reflect.Type) bool {
	wanted := reflect.TypeFor[I]()
	if !reflect.PointerTo(t).Implements(wanted) {
		return false
	}
	if !embedsAnything(t) {
		return true
	}
	// Only its source file tells a promoted method from a declared one.
	for _, receiver := range []reflect.Type{t, reflect.PointerTo(t)} {
		if method, ok := receiver.MethodByName(wanted.Method(0).Name); ok {
			pc := method.Func.Pointer()
			if file, _ := runtime.FuncForPC(pc).FileLine(pc); file != "<autogenerated>" {
				return true
			}
		}
	}
	return false
}

func embedsAnything(t reflect.Type) bool {
	if t.Kind() == reflect.Struct {
		for f := range t.Fields() {
			if f.Anonymous {
				return true
			}
		}
	}
	return false
}

// addressAs returns the address of the variable v as an I.
func addressAs[I any](v reflect.Value) I {
	address, _ := reflect.TypeAssert[I](v.Addr())
	return address
}
