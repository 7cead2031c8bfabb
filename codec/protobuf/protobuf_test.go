package protobuf_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/protobuf"
	"github.com/weirstream/weir/internal/formats"
)

func ExampleCodec() {
	c, message := protobuf.Codec[*wrapperspb.StringValue](), wrapperspb.String("hi")
	data, err := c.Encode(nil, &message)
	fmt.Printf("%q %v\n", data, err)
	// Output: "\n\x02hi" <nil>
}

// both returns the codec that code chooses and the one that a spec does, which must be alike.
func both[M proto.Message](t *testing.T) []codec.Codec[M] {
	named, err := formats.Named[M]("protobuf")
	if err != nil {
		t.Fatal(err)
	}
	return []codec.Codec[M]{protobuf.Codec[M](), named}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func TestEqualMessagesGiveEqualBytesAndComeBack(t *testing.T) {
	message, _ := structpb.NewStruct(map[string]any{"a": 1, "b": "x", "c": nil, "d": []any{true}, "e": 2, "f": 3})
	message.ProtoReflect().SetUnknown([]byte{0x10, 7})
	want, _ := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte("kept"), message)
	for _, c := range both[*structpb.Struct](t) {
		for range 20 {
			data, err := c.Encode([]byte("kept"), &message)
			if err != nil || !bytes.Equal(data, want) {
				t.Fatalf("got %x and %v, want %x", data, err, want)
			}
			var back *structpb.Struct
			err = c.Decode(data[len("kept"):], &back)
			if clear(data); err != nil || !proto.Equal(back, message) {
				t.Fatalf("got %v and %v", back, err)
			}
		}
	}
}

func TestEmptyRecordIsAMessageOfDefaults(t *testing.T) {
	for _, c := range both[*structpb.Struct](t) {
		var message *structpb.Struct
		if data, err := c.Encode(nil, &message); len(data) > 0 || err != nil {
			t.Errorf("a nil message gave %x and %v", data, err)
		}
		if err := c.Decode(nil, &message); err != nil || !proto.Equal(message, new(structpb.Struct)) {
			t.Errorf("got %v and %v", message, err)
		}
	}
}

func TestBadMessagesAreErrors(t *testing.T) {
	for _, c := range both[*descriptorpb.UninterpretedOption_NamePart](t) {
		var message *descriptorpb.UninterpretedOption_NamePart
		_, err := c.Encode(nil, &message)
		wantError(t, err, "protobuf: cannot encode descriptorpb.UninterpretedOption_NamePart: required field")
		wantError(t, c.Decode(nil, &message), "required field")
		wantError(t, c.Decode([]byte{0xFF, 0xFF, 0xFF, 0xFF}, &message), "invalid wire-format data")
	}
	for _, c := range both[*structpb.ListValue](t) {
		ring := new(structpb.ListValue)
		ring.Values = []*structpb.Value{structpb.NewListValue(ring)}
		_, err := c.Encode(nil, &ring)
		wantError(t, err, "cyclic")
	}
	wantError(t, protobuf.Codec[proto.Message]().(codec.Checker).Check(), "use a pointer to a generated message")
	wantError(t, protobuf.Codec[*dynamicpb.Message]().(codec.Checker).Check(), "use a pointer to a generated message")
}

func TestLightPackagesImportNoProtobuf(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", "../..", "../../window", "..", "../../weirtest").Output()
	if err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(imports, []byte("google.golang.org/protobuf")) {
		t.Error("weir, window, codec or weirtest imports protobuf")
	}
}
