package inspect

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/store"
)

func spelled[K any](t *testing.T, key K, text string, wrong ...string) {
	t.Helper()
	codec, _ := keys.For[K]()
	want, _ := codec.AppendRouted(nil, &key)
	if got, err := parseKey(codec.Layout, text); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is read as %x (%v), want %x", text, got, err, want)
	}
	if shown := string(keyJSON(codec.Layout, want[keys.RouteBytes:])); shown != text && shown != `"`+text+`"` {
		t.Errorf("%s is shown as %s", text, shown)
	}
	for _, text := range wrong {
		if _, err := parseKey(codec.Layout, text); err == nil {
			t.Errorf("%s is taken for a %T", text, key)
		}
	}
}

func TestKeysAreReadAsTheyAreShown(t *testing.T) {
	type inner struct {
		on bool
		_  int16
		N  uint8 `json:"-"`
	}
	type outer struct {
		inner
		ID int64 `json:"id,omitempty"`
	}
	spelled(t, "12", "12")
	spelled(t, int8(-3), "-3", "300", "1.5", "null", "", "x")
	spelled(t, uint64(math.MaxUint64), "18446744073709551615", "-1")
	spelled(t, uuid.UUID{1}, "01000000-0000-0000-0000-000000000000", "01")
	spelled(t, outer{inner{on: true, N: 7}, 0}, `{"inner":{"on":true,"N":7},"id":0}`, `{"other":1}`, "7")
}

func TestALongListIsCutAndTheNextKeyIsWhole(t *testing.T) {
	codec, _ := keys.For[string]()
	s := State{Layout: codec.Layout, StateInfo: plan.StateInfo{Name: state.Name{Step: "a", State: "b"}, Kind: plan.ListKind}}
	s.Decode = func(data []byte) (any, error) { return new([]float64{1, 22, math.NaN()}[data[0]]), nil }
	var changes store.Changes
	for key, elements := range map[string][]byte{"long": {0, 1, 1, 1}, "odd": {2}, "short": {0, 0}} {
		routed, _ := codec.AppendRouted(nil, &key)
		for i, element := range elements {
			changes.Put(s.Name.Prefix(state.Entries), append(routed, byte(i)), []byte{element})
		}
	}
	var stored store.Memory
	var got strings.Builder
	_ = stored.Commit([]*store.Changes{&changes})
	err := s.Scan(stored.View(), nil, 4, func(e Entry) error {
		_, err := got.Write(e.Line())
		return err
	})
	for _, want := range []string{`{"key":"long","value":[1,22],"cut":true}`, `{"key":"odd","value":["NaN"]}`, `{"key":"short","value":[1,1]}`} {
		if err != nil || !strings.Contains(got.String(), want+"\n") {
			t.Errorf("no %s in\n%s(error %v)", want, &got, err)
		}
	}
}

func TestStateThatRunsKeepInATableIsSaidToBeThere(t *testing.T) {
	name := state.Name{Step: "a", State: "b"}
	err := State{StateInfo: plan.StateInfo{Name: name}}.Check([]plan.StateInfo{{Name: name, Kind: plan.RowKind}}, new(plan.Plan))
	if err == nil || !strings.HasSuffix(err.Error(), "is in an external table: query that") {
		t.Errorf("the error is %v", err)
	}
}
