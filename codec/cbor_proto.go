package codec

import "reflect"

// A generated protobuf message carries its own marshalers, as ProtoReflect().ProtoMethods().
// They are what proto.Marshal and proto.Unmarshal call. Calling them by reflection keeps
// protobuf out of the programs that do not use it.

const (
	protoDeterministic  = 1      // protoiface.MarshalDeterministic
	protoRecursionLimit = 10_000 // protowire.DefaultRecursionLimit
	protoreflectPackage = "google.golang.org/protobuf/reflect/protoreflect"
)

func isProtoMessage(t reflect.Type) bool {
	m, ok := reflect.PointerTo(t).MethodByName("ProtoReflect")
	return ok && m.Type.NumIn() == 1 && m.Type.NumOut() == 1 &&
		m.Type.Out(0).PkgPath() == protoreflectPackage && !promoted(t, m.Name)
}

func (p *planner) protoForm(t reflect.Type, path string) form {
	const advice = "give the state or stream a protobuf codec"
	message := call(reflect.New(t), "ProtoReflect")
	methods := call(message, "ProtoMethods")
	if methods.IsNil() {
		return p.refuse(path, "%s is not a generated protobuf message; %s", t, advice)
	}
	marshal, unmarshal := methods.Elem().FieldByName("Marshal"), methods.Elem().FieldByName("Unmarshal")
	if marshal.IsNil() || unmarshal.IsNil() {
		return p.refuse(path, "%s was built without protobuf's generated marshalers; %s", t, advice)
	}
	schema := protoSchema{open: map[string]bool{}}
	schema.visit(call(message, "Descriptor"))
	if schema.extendable != "" {
		// Reading an extension takes protobuf's registry, which only an import can reach.
		return p.refuse(path, "the protobuf message %s can have extensions, which cannot be read back; %s", schema.extendable, advice)
	}

	return methodPair{
		marshalName:   "protobuf encoding",
		unmarshalName: "protobuf decoding",
		marshal: func(v reflect.Value) ([]byte, error) {
			if schema.recursive && protoTooDeep(v, 0) {
				return nil, errTooDeep
			}
			input := protoInput(marshal, v)
			input.FieldByName("Flags").SetUint(protoDeterministic)
			results := marshal.Call([]reflect.Value{input})
			err, _ := reflect.TypeAssert[error](results[1])
			return results[0].FieldByName("Buf").Bytes(), err
		},
		unmarshal: func(v reflect.Value, data []byte) error {
			input := protoInput(unmarshal, v)
			input.FieldByName("Buf").SetBytes(data)
			input.FieldByName("Depth").SetInt(protoRecursionLimit)
			err, _ := reflect.TypeAssert[error](unmarshal.Call([]reflect.Value{input})[1])
			return err
		},
	}.form(t)
}

// protoInput returns the argument for one of the marshalers, set to work on the message v.
func protoInput(marshaler, v reflect.Value) reflect.Value {
	input := newVariable(marshaler.Type().In(0))
	input.FieldByName("Message").Set(call(v.Addr(), "ProtoReflect"))
	return input
}

func call(receiver reflect.Value, method string, args ...reflect.Value) reflect.Value {
	return receiver.MethodByName(method).Call(args)[0]
}

// A protoSchema sums up a message's descriptor. The Go type would not do, as it hides the cases of a oneof.
type protoSchema struct {
	open       map[string]bool // for each message met, whether its visit is still under way
	recursive  bool
	extendable string // the name of a message that can have extensions
}

func (s *protoSchema) visit(descriptor reflect.Value) {
	name := call(descriptor, "FullName").String()
	if open, met := s.open[name]; met {
		s.recursive = s.recursive || open
		return
	}
	s.open[name] = true
	if s.extendable == "" && call(call(descriptor, "ExtensionRanges"), "Len").Int() > 0 {
		s.extendable = name
	}
	fields := call(descriptor, "Fields")
	for i := range int(call(fields, "Len").Int()) {
		if inner := call(call(fields, "Get", reflect.ValueOf(i)), "Message"); !inner.IsNil() {
			s.visit(inner)
		}
	}
	s.open[name] = false
}

// protoTooDeep finds the cycle on which protobuf's marshaler would overflow the stack,
// and the nesting that it would write but not read.
func protoTooDeep(v reflect.Value, depth int) bool {
	switch v.Kind() {
	case reflect.Interface: // a oneof, whose wrapper is no level of nesting
		return protoTooDeep(v.Elem(), depth-1)
	case reflect.Pointer:
		return depth > maxRecursion || protoTooDeep(v.Elem(), depth+1)
	case reflect.Struct:
		for f, field := range v.Fields() {
			isData := f.Tag.Get("protobuf") != "" || f.Tag.Get("protobuf_oneof") != ""
			if isData && protoTooDeep(field, depth) {
				return true
			}
		}
	case reflect.Slice, reflect.Map:
		if v.Type().Elem().Kind() != reflect.Pointer {
			return false
		}
		for _, elem := range v.Seq2() {
			if protoTooDeep(elem, depth) {
				return true
			}
		}
	}
	return false
}
