package formats

import (
	"fmt"
	"reflect"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/formats/protomsg"
)

// A messageCodec writes the bytes that package codec/protobuf does, but by reflection, since the
// packages that read a spec must not import protobuf.
type messageCodec[T any] struct {
	message reflect.Type
	methods *protomsg.Methods
}

func protobufCodec[T any]() (codec.Codec[T], error) {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Pointer || !protomsg.IsMessage(t.Elem()) {
		return nil, fmt.Errorf("protobuf: %s is not a pointer to a protobuf message; choose another codec", t)
	}
	methods, err := protomsg.MethodsOf(t.Elem())
	if err != nil {
		return nil, fmt.Errorf("protobuf: %w; choose the codec in code, with protobuf.Codec", err)
	}
	return &messageCodec[T]{t.Elem(), methods}, nil
}

func (*messageCodec[T]) Name() string { return "protobuf" }
func (*messageCodec[T]) Binary()      {}

func (c *messageCodec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	message := reflect.ValueOf(*v)
	if message.IsNil() {
		message = reflect.New(c.message)
	}
	out, err := c.methods.Marshal(dst, message)
	if err == nil {
		err = c.methods.CheckRequired(message)
	}
	if err != nil {
		return dst, protomsg.Explain("encode", c.message, err)
	}
	return out, nil
}

func (c *messageCodec[T]) Decode(data []byte, v *T) error {
	message := reflect.New(c.message)
	err := c.methods.Unmarshal(data, message)
	if err == nil {
		err = c.methods.CheckRequired(message)
	}
	if err != nil {
		return protomsg.Explain("decode", c.message, err)
	}
	reflect.ValueOf(v).Elem().Set(message)
	return nil
}
