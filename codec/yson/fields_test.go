package yson_test

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirstream/weir/codec/yson"
)

func TestTags(t *testing.T) {
	type tagged struct {
		Both    int `yson:"y" json:"b,omitempty"`
		JSON    int `json:"j"`
		Plain   int
		Dash    int      `yson:"-,"`
		Rescued int      `yson:"r" json:"-"`
		Dropped chan int `yson:"-"`
	}
	wantSame(t, nil, check[tagged]())
	wantText(t, tagged{JSON: 1, Plain: 2, Dash: 3, Rescued: 4}, `{"y"=0;"j"=1;"Plain"=2;"-"=3;"r"=4}`)
}

func TestAFieldHiddenFromJSONIsLeftOutAndReported(t *testing.T) {
	type account struct {
		Name   string
		Secret string `json:"-"`
	}
	wantSame(t, `{"Name"="a"}`, string(encode(t, yson.Text[account](), account{"a", "b"})))
	wantError(t, check[account](),
		"yson: yson_test.account.Secret: `json:\"-\"` would lose the field; tag it `yson:\"-\"` to agree, or give it a yson name")
}

func TestOmitOptions(t *testing.T) {
	type sparse struct {
		N     float64                `json:",omitempty"`
		P     *int                   `yson:",omitempty"`
		Empty []int                  `yson:",omitempty"`
		Zero  []int                  `yson:",omitzero"`
		At    time.Time              `json:",omitzero"`
		Deep  struct{ F [1]float32 } `yson:",omitzero"`
	}
	wantText(t, sparse{}, `{}`)
	wantSame(t, `{}`, string(encode(t, yson.Text[sparse](), sparse{Empty: []int{}})))

	nearlyZero := sparse{N: math.Copysign(0, -1), P: new(0), Zero: []int{}}
	nearlyZero.Deep.F[0] = float32(nearlyZero.N)
	wantText(t, nearlyZero, `{"N"=-0.0;"P"=0;"Zero"=[];"Deep"={"F"=[-0.0]}}`)
}

type Note struct {
	Text string `yson:"text,omitempty"`
}

// A stamp declares marshalers over those of the field that it embeds.
type stamp struct{ time.Time }

func (s stamp) MarshalText() ([]byte, error) { return []byte(s.Format(time.DateOnly)), nil }

func (s *stamp) UnmarshalText(text []byte) (err error) {
	s.Time, err = time.Parse(time.DateOnly, string(text))
	return err
}

func TestEmbedding(t *testing.T) {
	type outer struct {
		point
		*Note
		Visit `yson:"visit,omitzero"`
	}
	wantText(t, outer{point: point{1, 2}}, `{"X"=1;"Y"=2}`)
	wantText(t, outer{Note: &Note{}, Visit: Visit{Count: 1}}, `{"X"=0;"Y"=0;"text"="";"visit"={"page"="";"count"=1u}}`)
}

func TestAnEmbeddedMarshalerSpeaksForItsFieldAlone(t *testing.T) {
	type event struct {
		time.Time
		N int
	}
	wantText(t, event{noon, 1}, `{"Time"="2026-03-01T12:00:00.123456Z";"N"=1}`)
	wantText(t, stamp{noon.Truncate(24 * time.Hour)}, `"2026-03-01"`)
}

type (
	writeOnly int
	Chain     struct {
		*Chain
		N int
	}
	Hollow struct{ *Note }
)

func (writeOnly) MarshalText() ([]byte, error) { return nil, nil }

func TestCheckReportsEveryLoss(t *testing.T) {
	type lossy struct {
		hidden int
		Lock   sync.Mutex
		Funcs  []func()
		Twice  **int
		Err    error
		Keys   map[float64]int
		Half   writeOnly
		ID     int
		Other  int `yson:"id"`
		Attr   int `yson:"a,attr"`
		*point
		Chain
		*Hollow
	}
	want := []string{
		"hidden: an unexported field would be lost",
		"Lock: sync.Mutex has only unexported fields",
		"Funcs[]: YSON has no form for func()",
		"Twice: a pointer to a pointer",
		"Err: the type inside error would be lost",
		"Keys: float64 cannot be a key",
		"Half: yson_test.writeOnly has only one of MarshalText and UnmarshalText",
		`Other: the name "id" is taken by yson_test.lossy.ID`,
		`Attr: unknown yson tag option "attr"`,
		"point: an embedded pointer to an unexported type",
		"Chain.Chain: yson_test.Chain embeds itself",
		"Hollow: an embedded pointer with no fields of its own",
	}
	report := fmt.Sprint(check[lossy]())
	lines := strings.Split(report, "\n")
	if len(lines) != len(want) {
		t.Fatalf("got %d findings, want %d:\n%s", len(lines), len(want), report)
	}
	for i, line := range lines {
		if !strings.HasPrefix(line, "yson: yson_test.lossy."+want[i]) {
			t.Errorf("got %s, want %s", line, want[i])
		}
	}
	wantError(t, encodeError(lossy{hidden: 1}), report)
	wantError(t, decodeError[lossy]("{}"), report)
}

func TestCheckPassesWhatLosesNothing(t *testing.T) {
	type padded struct {
		_    int
		Lock sync.Mutex `yson:"-"`
		Set  map[string]struct{}
	}
	wantSame(t, nil, check[padded]())
	wantSame(t, nil, check[row]())
}
