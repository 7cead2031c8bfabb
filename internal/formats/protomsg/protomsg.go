// Package protomsg reaches generated protobuf messages without importing protobuf.
//
// A generated message carries its own marshalers, as ProtoReflect().ProtoMethods(). They are what
// proto.Marshal and proto.Unmarshal call. Calling them by reflection keeps protobuf out of the
// programs that do not use it.
package protomsg

import (
	"fmt"
	"reflect"
)

const (
	deterministic       = 1      // protoiface.MarshalDeterministic
	recursionLimit      = 10_000 // protowire.DefaultRecursionLimit
	protoreflectPackage = "google.golang.org/protobuf/reflect/protoreflect"
)

// MaxDepth is how deeply a value of a recursive type may nest.
const MaxDepth = 1000

// ErrTooDeep refuses a value that is past [MaxDepth].
var ErrTooDeep = fmt.Errorf("the value is cyclic, or nested more than %d deep; refer to its parts by ID or index", MaxDepth)

// IsMessage reports whether a pointer to t is a protobuf message.
func IsMessage(t reflect.Type) bool {
	m, ok := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return ok && m.Type.NumIn() == 1 && m.Type.NumOut() == 1 && m.Type.Out(0).PkgPath() == protoreflectPackage
}

// Methods are the marshalers of one type of message. Each takes a pointer to a message.
type Methods struct {
	marshal, unmarshal, checkInitialized reflect.Value
	schema
}

// MethodsOf returns the marshalers of a type for which [IsMessage] is true.
func MethodsOf(t reflect.Type) (*Methods, error) {
	message := call(reflect.New(t), "ProtoReflect")
	methods := call(message, "ProtoMethods")
	if methods.IsNil() {
		return nil, fmt.Errorf("%s is not a generated protobuf message", t)
	}
	method := methods.Elem().FieldByName
	m := &Methods{method("Marshal"), method("Unmarshal"), method("CheckInitialized"), schemaOf(message)}
	if m.marshal.IsNil() || m.unmarshal.IsNil() || m.checkInitialized.IsNil() {
		return nil, fmt.Errorf("%s was built without protobuf's generated marshalers", t)
	}
	if m.extendable != "" {
		// Reading an extension takes protobuf's registry, which only an import can reach.
		return nil, fmt.Errorf("the protobuf message %s can have extensions, which cannot be read back", m.extendable)
	}
	return m, nil
}

// Marshal appends a message's deterministic encoding to dst, whether or not it has its required fields.
func (m *Methods) Marshal(dst []byte, message reflect.Value) ([]byte, error) {
	if err := m.checkDepth(message); err != nil {
		return dst, err
	}
	input := inputFor(m.marshal, message)
	input.FieldByName("Buf").SetBytes(dst)
	input.FieldByName("Flags").SetUint(deterministic)
	output, err := invoke(m.marshal, input)
	return output.FieldByName("Buf").Bytes(), err
}

// Unmarshal fills an empty message, whether or not data has its required fields.
func (m *Methods) Unmarshal(data []byte, message reflect.Value) error {
	input := inputFor(m.unmarshal, message)
	input.FieldByName("Buf").SetBytes(data)
	input.FieldByName("Depth").SetInt(recursionLimit)
	_, err := invoke(m.unmarshal, input)
	return err
}

// CheckRequired fails if a message lacks a required field.
func (m *Methods) CheckRequired(message reflect.Value) error {
	if !m.hasRequired {
		return nil
	}
	_, err := invoke(m.checkInitialized, inputFor(m.checkInitialized, message))
	return err
}

// inputFor returns the argument for one of the marshalers, set to work on a message.
func inputFor(marshaler, message reflect.Value) reflect.Value {
	input := reflect.New(marshaler.Type().In(0)).Elem()
	input.FieldByName("Message").Set(call(message, "ProtoReflect"))
	return input
}

func invoke(marshaler, input reflect.Value) (reflect.Value, error) {
	results := marshaler.Call([]reflect.Value{input})
	err, _ := reflect.TypeAssert[error](results[1])
	return results[0], err
}

func call(receiver reflect.Value, method string, args ...reflect.Value) reflect.Value {
	return receiver.MethodByName(method).Call(args)[0]
}

// A schema sums up a message's descriptor. The Go type would not do, as it hides the cases of a oneof.
type schema struct {
	open        map[string]bool // for each message met, whether its visit is still under way
	recursive   bool
	hasRequired bool
	extendable  string // the name of a message that can have extensions
}

func schemaOf(reflected reflect.Value) schema {
	s := schema{open: map[string]bool{}}
	s.visit(call(reflected, "Descriptor"))
	return s
}

// DepthCheck returns a function that gives [ErrTooDeep] for messages of one's type, or nil if the
// type is not recursive.
func DepthCheck(message any) func(message reflect.Value) error {
	if s := schemaOf(call(reflect.ValueOf(message), "ProtoReflect")); s.recursive {
		return s.checkDepth
	}
	return nil
}

func (s *schema) checkDepth(message reflect.Value) error {
	if s.recursive && tooDeep(message.Elem(), 0) {
		return ErrTooDeep
	}
	return nil
}

func (s *schema) visit(descriptor reflect.Value) {
	name := call(descriptor, "FullName").String()
	if open, met := s.open[name]; met {
		s.recursive = s.recursive || open
		return
	}
	s.open[name] = true
	if s.extendable == "" && call(call(descriptor, "ExtensionRanges"), "Len").Int() > 0 {
		s.extendable = name
	}
	s.hasRequired = s.hasRequired || call(call(descriptor, "RequiredNumbers"), "Len").Int() > 0
	fields := call(descriptor, "Fields")
	for i := range int(call(fields, "Len").Int()) {
		if inner := call(call(fields, "Get", reflect.ValueOf(i)), "Message"); !inner.IsNil() {
			s.visit(inner)
		}
	}
	s.open[name] = false
}

// tooDeep finds the cycle on which protobuf's marshaler would overflow the stack,
// and the nesting that it would write but not read.
func tooDeep(v reflect.Value, depth int) bool {
	switch v.Kind() {
	case reflect.Interface: // a oneof, whose wrapper is no level of nesting
		return tooDeep(v.Elem(), depth-1)
	case reflect.Pointer:
		return depth > MaxDepth || tooDeep(v.Elem(), depth+1)
	case reflect.Struct:
		for f, field := range v.Fields() {
			isData := f.Tag.Get("protobuf") != "" || f.Tag.Get("protobuf_oneof") != ""
			if isData && tooDeep(field, depth) {
				return true
			}
		}
	case reflect.Slice, reflect.Map:
		if v.Type().Elem().Kind() != reflect.Pointer {
			return false
		}
		for _, elem := range v.Seq2() {
			if tooDeep(elem, depth) {
				return true
			}
		}
	}
	return false
}
