package codec_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/weirstream/weir/codec"
)

type request struct {
	ID    int8
	Path  string
	At    time.Time
	Took  time.Duration
	Items []point
	Extra any
}

func TestJSONMatchesNamesWithoutRegardToCase(t *testing.T) {
	got := decode(t, codec.JSON[request](), []byte(` {"id":1,"_id":"other","PATH":"/","took":1500,"items":null} `+"\r"))
	wantSame(t, request{ID: 1, Path: "/", Took: 1500}, got)
}

func TestJSONReadsTheUsualSpellingsOfATimeAnywhere(t *testing.T) {
	type record struct {
		Before     []int
		At         time.Time
		Maybe, Not *time.Time
		Many       map[string][]time.Time
		ID         any
	}
	at := time.Date(2001, 2, 3, 16, 5, 0, 0, time.UTC)
	got := decode(t, codec.JSON[record](), []byte(`{"before":[1],"at":"2001-02-03 16:05","maybe":"2001\/2\/3 4:05 PM","not":null,`+
		`"many":{"a":["2001-02-03T16:05:00Z","3 Feb 2001 16:05 UTC"]},"id":9007199254740993}`))
	wantSame(t, record{[]int{1}, at, &at, nil, map[string][]time.Time{"a": {at, at}}, int64(1<<53 + 1)}, got)
}

func TestJSONDecodeErrors(t *testing.T) {
	long := strings.Repeat("9", 500)
	for _, c := range []struct{ record, want string }{
		{``, `json: unexpected end of record at byte 0`},
		{` null `, `json: got null, want codec_test.request`},
		{`[1]`, `json: got an array, want codec_test.request`},
		{`GET /`, `json: invalid character 'G' at start of value at byte 0`},
		{`{} {}`, `json: invalid character '{' after top-level value at byte 3`},
		{`{"path":"/a`, `json: field "path": unexpected end of record at byte 11`},
		{`{"id":"1"}`, `json: field "id": got a string, want int8`},
		{`{"id":1.5}`, `json: field "id": got 1.5, want int8`},
		{`{"id":300}`, `json: field "id": 300 is out of range for int8`},
		{`{"id":` + long + `}`, `json: field "id": ` + long[:40] + `… is out of range for int8`},
		{`{"extra":` + long + `}`, `json: field "extra": the value is out of range for interface {}`},
		{`{"id":1,"ID":2}`, `json: field "ID": the name appears twice`},
		{`{"other":1,"other":2}`, `json: field "other": the name appears twice`},
		{"{\"path\":\"\xff\"}", `json: field "path": invalid UTF-8 at byte 9`},
		{`{"at":"yesterday"}`, `json: field "at": got "yesterday", want a valid time such as 2006-01-02 15:04:05; set sources.NAME.time_format for another form`},
		{`{"at":20010203}`, `json: field "at": the number 20010203 does not say what it counts; ` +
			`set sources.NAME.time_format to unix, unix_ms, unix_us or unix_ns, or save times as 2006-01-02 15:04:05`},
		{`{"at":true}`, `json: field "at": got a boolean, want time.Time`},
		{`{"at":"2001-02-03","id":"1"}`, `json: field "id": got a string, want int8`},
		{`{"took":"1s"}`, `json: field "took": got a string, want time.Duration in nanoseconds`},
		{`{"items":[{},{"x":true}]}`, `json: field "items.1.x": got a boolean, want int8`},
	} {
		t.Run(c.want, func(t *testing.T) { wantError(t, decodeError(codec.JSON[request](), c.record), c.want) })
	}
}

func TestJSONEncodeErrors(t *testing.T) {
	const oddOffset = "cannot encode time.Time: the zone offset is not whole minutes; convert the time to UTC"
	amsterdam1900 := time.Date(1900, 1, 1, 0, 0, 0, 0, time.FixedZone("AMT", 1172))
	c := codec.JSON[request]()
	for want, v := range map[string]request{
		`json: field "Path": invalid UTF-8`:                                         {Path: "\xff"},
		`json: field "Extra": cannot encode float64: unsupported value: NaN`:        {Extra: math.NaN()},
		`json: field "Extra": cannot encode chan int`:                               {Extra: make(chan int)},
		`json: field "At": cannot encode time.Time: year outside of range [0,9999]`: {At: time.Unix(1<<40, 0).UTC()},
		`json: field "At": ` + oddOffset:                                            {At: amsterdam1900},
		`json: field "Extra.0": ` + oddOffset:                                       {Extra: []any{amsterdam1900}},
	} {
		t.Run(want, func(t *testing.T) {
			dst, err := c.Encode([]byte("kept"), &v)
			wantError(t, err, want)
			wantSame(t, "kept", string(dst))
			roundTrip(t, c, request{ID: 1}) // the failure leaves nothing behind
		})
	}
}

func TestJSONRefusesCycles(t *testing.T) {
	ring := &link{}
	ring.Next = ring
	err := encodeError(codec.JSON[*link](), ring)
	if err == nil || !strings.Contains(err.Error(), "cycle") || len(err.Error()) > 200 {
		t.Errorf("got %v, want a short error about a cycle", err)
	}
}

// optional is written as null when it is not set.
type optional struct{ N *int }

func (o optional) MarshalJSON() ([]byte, error)  { return json.Marshal(o.N) }
func (o *optional) UnmarshalJSON(b []byte) error { return json.Unmarshal(b, &o.N) }

func TestJSONTakesNullOnlyWhereItMeansSomething(t *testing.T) {
	roundTrip(t, codec.JSON[*request](), nil)
	roundTrip(t, codec.JSON[[]int](), nil)
	roundTrip(t, codec.JSON[any](), nil)
	roundTrip(t, codec.JSON[optional](), optional{})
	wantError(t, decodeError(codec.JSON[int](), "null"), "json: got null, want int")
	wantError(t, decodeError(codec.JSON[time.Time](), "null"), "json: got null, want time.Time")
	wantError(t, decodeError(codec.JSON[jsonOnly](), "null"), "json: got null, want codec_test.jsonOnly")
}

func TestJSONDoesNotRoundIntegersInAny(t *testing.T) {
	roundTrip(t, codec.JSON[map[string]any](), map[string]any{
		"small":   float64(1 << 53),
		"id":      int64(1<<53 + 1),
		"nested":  []any{int64(math.MinInt64), uint64(math.MaxUint64), map[string]any{"n": int64(-1<<53 - 1)}, "text", nil},
		"decimal": 0.12345678901234568,
		"huge":    1e20,
	})
}

// reworded fails as a marshaler does that wraps the library's other wording.
type reworded struct{}

func (*reworded) UnmarshalJSON([]byte) error {
	return fmt.Errorf("inner: %s", "json: unable to unmarshal JSON string")
}

func TestJSONErrorsDoNotVaryInsideAMarshaler(t *testing.T) {
	wantError(t, decodeError(codec.JSON[reworded](), `""`),
		"json: cannot decode codec_test.reworded: inner: json: cannot unmarshal JSON string")
}

func TestJSONWritesOneSortedLine(t *testing.T) {
	type record struct {
		Counts map[string]int
		Empty  int `json:",omitempty"`
		Text   string
	}
	v := record{Counts: map[string]int{"c": 3, "a": 1, "b": 2}, Text: "<a>\n"}
	wantSame(t, `{"Counts":{"a":1,"b":2,"c":3},"Text":"<a>\n"}`, string(encode(t, codec.JSON[record](), v)))
	roundTrip(t, codec.JSON[[]string](), []string{strings.Repeat("longer than the encoder's buffer", 1000), "x"})
}
