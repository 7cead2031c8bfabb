package codec_test

import (
	"bytes"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/weirstream/weir/codec"
)

// State outlives the program that wrote it, so these bytes must not change.
func TestCBORFormatIsStable(t *testing.T) {
	type record struct {
		N    int       `json:"n"`
		At   time.Time `cbor:"t" json:"time"`
		List *[]int
		Text textOnly
		Next *record
	}
	v := record{N: -2, At: time.Date(1, 1, 1, 1, 0, 5, 7, time.FixedZone("", 3600)), List: new([]int), Text: textOnly{"x"}}
	wantSame(t, "a5"+"616e21"+"6174830507190e10"+"644c69737481f6"+"644e657874f6"+"64546578744178",
		hex.EncodeToString(encode(t, codec.CBOR[record](), v)))
}

func TestCBORReadsDataFromBeforeAFieldWasAdded(t *testing.T) {
	type before struct {
		Name    string `json:"name"`
		Count   int    `json:"count,omitempty"`
		ByPoint map[point]int
		Removed bool
	}
	type after struct {
		Title   string `cbor:"name"`
		Count   int    `json:"count"`
		ByPoint map[point]int
		NAME    string
		At      time.Time
		Failing failing
		Hidden  []int `json:"-"`
		Next    []after
	}
	data := encode(t, codec.CBOR[before](), before{"a", 2, map[point]int{{X: 1}: 3}, true})
	wantSame(t, after{Title: "a", Count: 2, ByPoint: map[point]int{{X: 1}: 3}}, decode(t, codec.CBOR[after](), data))
}

// sometimesZero claims to be zero when it is not.
type sometimesZero int

func (sometimesZero) IsZero() bool { return true }

func TestCBORDisregardsTagsThatLoseData(t *testing.T) {
	keeps(t, struct {
		V int `json:"-"`
	}{1})
	keeps(t, struct {
		V []int `json:",omitempty"`
	}{[]int{}})
	keeps(t, struct {
		V float64 `json:",omitempty"`
	}{math.Copysign(0, -1)})
	keeps(t, struct {
		V sometimesZero `json:",omitzero"`
	}{1})
	keeps(t, struct {
		V *sometimesZero `json:",omitzero"`
	}{new(sometimesZero(1))})
}

func TestCBORLeavesOutWhatIsOptedOut(t *testing.T) {
	type cache struct {
		N    int
		Done chan struct{} `cbor:"-"`
	}
	c := codec.CBOR[cache]()
	wantSame(t, cache{N: 1}, decode(t, c, encode(t, c, cache{1, make(chan struct{})})))
}

func TestCBORKeepsLargeCollections(t *testing.T) {
	const size = 131_072 + 1
	list, set := make([]int32, size), make(map[int32]bool, size)
	for i := range int32(size) {
		list[i], set[i] = i, true
	}
	lists, sets := codec.CBOR[[]int32](), codec.CBOR[map[int32]bool]()
	if !slices.Equal(list, decode(t, lists, encode(t, lists, list))) {
		t.Error("the slice changed")
	}
	if !maps.Equal(set, decode(t, sets, encode(t, sets, set))) {
		t.Error("the map changed")
	}
}

type link struct{ Next *link }

func chain(length int) (head *link) {
	for range length {
		head = &link{head}
	}
	return head
}

const tooDeep = "the value is cyclic, or nested more than 1000 deep; refer to its parts by ID or index"

func TestCBORDecodesAsDeepAsItEncodes(t *testing.T) {
	c := codec.CBOR[*link]()
	length := 0
	for l := decode(t, c, encode(t, c, chain(1000))); l != nil; l = l.Next {
		length++
	}
	wantSame(t, 1000, length)
	wantError(t, encodeError(c, chain(1001)), "cbor: cannot encode codec_test.link: "+tooDeep)

	// What a marshaler writes adds to the depth around it.
	deepest := append(bytes.Repeat([]byte{0x81}, math.MaxUint16), 0)
	wantError(t, encodeError(codec.CBOR[[]cbor.RawMessage](), []cbor.RawMessage{deepest}),
		"cbor: cannot encode []cbor.RawMessage: exceeded max nested level 65535")
}

func TestCBORRefusesCycles(t *testing.T) {
	ring := &link{}
	ring.Next = ring
	wantError(t, encodeError(codec.CBOR[*link](), ring), "cbor: cannot encode codec_test.link: "+tooDeep)

	children := make([]tree, 2)
	children[0].Children, children[1].Children = children, children
	wantError(t, encodeError(codec.CBOR[tree](), children[0]), "cbor: cannot encode codec_test.tree: "+tooDeep)

	m := nest{}
	m["self"] = m
	wantError(t, encodeError(codec.CBOR[nest](), m), "cbor: cannot encode codec_test.nest: "+tooDeep)
}

func TestCBORRefusesKeysThatWouldChange(t *testing.T) {
	const changes = ": a map key would not be == to itself once decoded; put times in UTC, and avoid NaN and fields that are left out"
	type partial struct {
		ID   int
		Note string `cbor:"-"`
	}
	keeps(t, map[time.Time]int{time.Unix(5, 6).UTC(): 1, {}: 2})
	keeps(t, map[float64]int{1.5: 1, math.Inf(1): 2})
	keeps(t, map[partial]int{{ID: 1}: 1})

	wantError(t, encodeError(codec.CBOR[map[time.Time]int](), map[time.Time]int{time.Unix(5, 6): 1}),
		"cbor: cannot encode map[time.Time]int"+changes)
	wantError(t, encodeError(codec.CBOR[map[float64]int](), map[float64]int{math.NaN(): 1}),
		"cbor: cannot encode map[float64]int"+changes)
	wantError(t, encodeError(codec.CBOR[map[partial]int](), map[partial]int{{1, "a"}: 1, {1, "b"}: 2}),
		"cbor: cannot encode map[codec_test.partial]int"+changes)
}

func TestCBORDecodeErrorsNameTheField(t *testing.T) {
	data := encode(t, codec.CBOR[map[string]string](), map[string]string{"Int8": "x"})
	wantError(t, decodeError(codec.CBOR[scalars](), string(data)),
		"cbor: cannot decode codec_test.scalars: cannot unmarshal UTF-8 text string into Go struct field Int8 of type int8")
	wantError(t, decodeError(codec.CBOR[scalars](), "\x01"),
		"cbor: cannot decode codec_test.scalars: cannot unmarshal positive integer into Go value of type struct")
}

func TestCodecsAreSafeToShare(t *testing.T) {
	var group sync.WaitGroup
	for worker := range int64(4) {
		group.Go(func() {
			for i := range int64(200) {
				want := compact{N: int(worker), At: time.Unix(i, worker).UTC()}
				for _, c := range []codec.Codec[compact]{codec.CBOR[compact](), codec.JSON[compact]()} {
					var got compact
					data, err := c.Encode(nil, &want)
					if err != nil || c.Decode(data, &got) != nil || got != want {
						t.Errorf("%T: got %v, want %v (Encode: %v)", c, got, want, err)
						return
					}
				}
			}
		})
	}
	group.Wait()
}
