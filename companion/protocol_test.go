package companion_test

import (
	"math"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"pgregory.net/rapid"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/yson"
	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/companion/internal/flowpb"
)

func TestOurMessagesHaveThePackagesNumbersAndTypes(t *testing.T) {
	companiontest.SkipIfMissing(t)
	encoded, err := exec.Command("python3", "testdata/descriptors.py").Output()
	check(t, err)
	var set descriptorpb.FileDescriptorSet
	check(t, proto.Unmarshal(encoded, &set))
	files, err := protodesc.NewFiles(&set)
	check(t, err)
	for path, ours := range map[string][2]proto.Message{
		flowpb.InfoMethod:  {new(flowpb.InfoRequest), new(flowpb.InfoResponse)},
		flowpb.BatchMethod: {new(flowpb.BatchRequest), new(flowpb.BatchResponse)},
	} {
		found, err := files.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(path[1:], "/", ".")))
		check(t, err)
		method := found.(protoreflect.MethodDescriptor)
		compareFields(t, ours[0].ProtoReflect().Descriptor(), method.Input())
		compareFields(t, ours[1].ProtoReflect().Descriptor(), method.Output())
	}
}

func compareFields(t *testing.T, ours, theirs protoreflect.MessageDescriptor) {
	for i := range ours.Fields().Len() {
		our := ours.Fields().Get(i)
		switch their := theirs.Fields().ByNumber(our.Number()); {
		case their == nil || their.Kind() != our.Kind() || their.Cardinality() != our.Cardinality():
			t.Errorf("%s differs from field %d of %s", our.FullName(), our.Number(), theirs.FullName())
		case our.Message() != nil:
			compareFields(t, our.Message(), their.Message())
		}
	}
}

type (
	nested struct {
		Words  []string
		ByName map[string]uint64
		Ratio  float64
		Next   *nested
	}
	Inlined struct {
		Small int8 `json:"small"`
	}
	wide struct {
		Int   int64
		Uint  uint64
		Float float64
		Bool  bool
		Text  string
		Bytes []byte
		At    time.Time
		Maybe *int32
		Inlined
		Nested nested
	}
)

func anyNested(depth int) *rapid.Generator[nested] {
	return rapid.Custom(func(t *rapid.T) nested {
		anyBytes := rapid.Map(rapid.SliceOf(rapid.Byte()), func(b []byte) string { return string(b) })
		n := nested{
			Words:  rapid.SliceOf(rapid.OneOf(rapid.String(), anyBytes)).Draw(t, "words"),
			ByName: rapid.MapOf(rapid.String(), rapid.Uint64()).Draw(t, "by name"),
			Ratio:  rapid.Float64().Draw(t, "ratio"),
		}
		if depth > 0 {
			n.Next = rapid.Ptr(anyNested(depth-1), true).Draw(t, "next")
		}
		return n
	})
}

var anyWide = rapid.Custom(func(t *rapid.T) wide {
	return wide{
		Int: rapid.Int64().Draw(t, "int"), Uint: rapid.Uint64().Draw(t, "uint"), Float: rapid.Float64().Draw(t, "float"),
		Bool: rapid.Bool().Draw(t, "bool"), Text: rapid.String().Draw(t, "text"), Bytes: rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"),
		At: time.Unix(0, rapid.Int64().Draw(t, "at")).UTC(), Maybe: rapid.Ptr(rapid.Int32(), true).Draw(t, "maybe"),
		Inlined: Inlined{rapid.Int8().Draw(t, "small")}, Nested: anyNested(2).Draw(t, "nested"),
	}
})

func TestRowsAndYSONAgreeWithThePackage(t *testing.T) {
	given := realPython(t)

	t.Run("on values that each side spells out", func(t *testing.T) {
		known := wide{
			Int: math.MinInt64, Uint: math.MaxUint64, Float: -0.1, Bool: true, Text: "naïve\x00", Bytes: []byte{0xff, 0},
			At: time.Date(2026, 3, 1, 12, 0, 0, 1, time.UTC), Inlined: Inlined{-128},
			Nested: nested{Words: []string{"a\n\"é", ""}, ByName: map[string]uint64{"x": 5}, Ratio: math.Inf(1)},
		}
		stepOf[wide, wide](t, given, "known_row").Process("k", known).InOrder(known)
	})
	t.Run("on any row", func(t *testing.T) {
		h := stepOf[wide, wide](t, given, "rebuild_row")
		rapid.Check(t, func(t *rapid.T) {
			want := anyWide.Draw(t, "row")
			if diff := cmp.Diff([]wide{want}, h.Process("k", want).Values()); diff != "" {
				t.Fatalf("the row came back changed (-want +got):\n%s", diff)
			}
		})
	})
	t.Run("on any YSON, as text and as binary", func(t *testing.T) {
		h := stepOf[[]byte, []byte](t, given, "rewrite_yson")
		rapid.Check(t, func(t *rapid.T) {
			want := anyWide.Draw(t, "value")
			for _, c := range []codec.Codec[wide]{yson.Text[wide](), yson.Binary[wide]()} {
				sent, _ := c.Encode(nil, &want)
				rewritten := h.Process("k", sent).Values()
				got := make([]wide, len(rewritten))
				for i := range got {
					if err := c.Decode(rewritten[i], &got[i]); err != nil {
						t.Fatalf("%q: %v", rewritten[i], err)
					}
				}
				if diff := cmp.Diff([]wide{want, want}, got); diff != "" {
					t.Fatalf("%q came back as %q (-want +got):\n%s", sent, rewritten, diff)
				}
			}
		})
	})
}
