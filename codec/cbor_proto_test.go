package codec_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir/codec"
)

func TestCBORKeepsProtobufMessages(t *testing.T) {
	oneofs, err := structpb.NewStruct(map[string]any{"a": 1.5, "b": nil, "c": []any{"x", false}, "d": map[string]any{}, "e": ""})
	if err != nil {
		t.Fatal(err)
	}
	withUnknown := &timestamppb.Timestamp{Seconds: 1, Nanos: 2}
	withUnknown.ProtoReflect().SetUnknown(protowire.AppendString(protowire.AppendTag(nil, 99, protowire.BytesType), "newer"))

	type state struct {
		Document *structpb.Struct
		Times    []*timestamppb.Timestamp
		Blobs    map[string]*wrapperspb.BytesValue
	}
	roundTrip(t, codec.CBOR[*structpb.Struct](), oneofs, withMessages)
	roundTrip(t, codec.CBOR[state](), state{
		Document: oneofs,
		Times:    []*timestamppb.Timestamp{withUnknown, {}, nil},
		Blobs:    map[string]*wrapperspb.BytesValue{"k": wrapperspb.Bytes([]byte{1, 2})},
	}, withMessages)
}

func TestCBORKeepsFieldsBesideAnEmbeddedMessage(t *testing.T) {
	type wrapper struct {
		*timestamppb.Timestamp
		N int
	}
	c := codec.CBOR[wrapper]()
	got := decode(t, c, encode(t, c, wrapper{&timestamppb.Timestamp{Seconds: 1}, 2}))
	wantSame(t, 1, got.GetSeconds())
	wantSame(t, 2, got.N)
}

func TestCBORRefusesMessagesThatWouldNotDecode(t *testing.T) {
	ring := &structpb.ListValue{}
	ring.Values = []*structpb.Value{structpb.NewListValue(ring)}
	wantError(t, encodeError(codec.CBOR[*structpb.ListValue](), ring),
		"cbor: cannot encode structpb.ListValue: protobuf encoding of structpb.ListValue: "+tooDeep)

	err := encodeError(codec.CBOR[*wrapperspb.StringValue](), wrapperspb.String("\xff"))
	if err == nil || !strings.Contains(err.Error(), "invalid UTF-8") {
		t.Errorf("got %v, want an error about invalid UTF-8", err)
	}
}
