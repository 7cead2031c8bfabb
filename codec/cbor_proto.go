package codec

import (
	"reflect"

	"github.com/weirstream/weir/internal/formats/protomsg"
)

func isProtoMessage(t reflect.Type) bool {
	return protomsg.IsMessage(t) && !promoted(t, "ProtoReflect")
}

func (p *planner) protoForm(t reflect.Type, path string) form {
	methods, err := protomsg.MethodsOf(t)
	if err != nil {
		return p.refuse(path, "%v; give the state or stream a protobuf codec", err)
	}
	return methodPair{
		marshalName:   "protobuf encoding",
		unmarshalName: "protobuf decoding",
		marshal:       func(v reflect.Value) ([]byte, error) { return methods.Marshal(nil, v.Addr()) },
		unmarshal:     func(v reflect.Value, data []byte) error { return methods.Unmarshal(data, v.Addr()) },
	}.form(t)
}
