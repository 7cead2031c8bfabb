// Package protobuf is the codec for Protocol Buffers messages. It is a package of its own so that
// only the programs that use protobuf have to build it.
package protobuf

import (
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/formats/protomsg"
)

// Codec returns the codec of the wire format, for streams and state. M is a pointer to a generated
// message. In one build of a program, equal messages give equal bytes. Unknown fields are kept.
//
// An empty record is a message of defaults, and so is a nil message once it has been encoded.
// A missing required field and a string that is not UTF-8 are errors in both directions. Encoding
// also fails for a message that is cyclic, or nested more than 1,000 deep.
//
// The codec is [codec.Binary]: in a file, each record follows its length as a varint.
func Codec[M proto.Message]() codec.Codec[M] {
	t := reflect.TypeFor[M]()
	c := new(wireCodec[M])
	if t.Kind() != reflect.Pointer || t.Elem().PkgPath() == dynamicPackage {
		c.unfit = fmt.Errorf("protobuf: %s does not say which message to decode; use a pointer to a generated message", t)
		return c
	}
	empty := reflect.New(t.Elem()).Interface().(M)
	c.messageType, c.checkDepth = empty.ProtoReflect().Type(), protomsg.DepthCheck(empty)
	return c
}

const dynamicPackage = "google.golang.org/protobuf/types/dynamicpb"

type wireCodec[M proto.Message] struct {
	messageType protoreflect.MessageType
	checkDepth  func(reflect.Value) error // nil unless the message is recursive
	unfit       error
}

func (*wireCodec[M]) Name() string   { return "protobuf" }
func (*wireCodec[M]) Binary()        {}
func (c *wireCodec[M]) Check() error { return c.unfit }

func (c *wireCodec[M]) Encode(dst []byte, v *M) ([]byte, error) {
	if c.unfit != nil {
		return dst, c.unfit
	}
	out, err := c.encode(dst, *v)
	if err != nil {
		return dst, protomsg.Explain("encode", reflect.TypeFor[M](), err)
	}
	return out, nil
}

func (c *wireCodec[M]) encode(dst []byte, message M) ([]byte, error) {
	if c.checkDepth != nil {
		if err := c.checkDepth(reflect.ValueOf(message)); err != nil {
			return nil, err
		}
	}
	if !message.ProtoReflect().IsValid() { // the library would not ask a nil message for its required fields
		message = c.messageType.New().Interface().(M)
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, message)
}

func (c *wireCodec[M]) Decode(data []byte, v *M) error {
	if c.unfit != nil {
		return c.unfit
	}
	message := c.messageType.New().Interface().(M)
	// Merging saves resetting a message that is new.
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(data, message); err != nil {
		return protomsg.Explain("decode", reflect.TypeFor[M](), err)
	}
	*v = message
	return nil
}
