package keys

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type mixed struct {
	Name  string
	Small int8
	inner struct {
		Flag bool
		ID   [2]byte
	}
	Count uint16
	Last  string
}

func compare(a, b mixed) int {
	flag := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Small, b.Small), flag[a.inner.Flag]-flag[b.inner.Flag],
		bytes.Compare(a.inner.ID[:], b.inner.ID[:]), cmp.Compare(a.Count, b.Count), cmp.Compare(a.Last, b.Last))
}

func drawMixed(t *rapid.T) (m mixed) {
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xFF}), 0, 3), func(b []byte) string { return string(b) })
	m.Name, m.Last = text.Draw(t, "name"), text.Draw(t, "last")
	m.Small, m.Count = rapid.Int8().Draw(t, "small"), rapid.Uint16().Draw(t, "count")
	m.inner.Flag, m.inner.ID[1] = rapid.Bool().Draw(t, "flag"), rapid.Byte().Draw(t, "id")
	return m
}

func TestKeysDecodeWholeAndSortAsTheirValuesDo(t *testing.T) {
	c, err := For[mixed]()
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := drawMixed(t), drawMixed(t)
		encoded := c.Append(nil, &a)
		followed := c.Append(bytes.Clone(encoded), &b)
		var back mixed
		if rest := c.Decode(followed, &back); back != a || len(rest) != len(followed)-len(encoded) || c.Len(followed) != len(encoded) {
			t.Fatalf("%+v came back as %+v, with %d bytes left", a, back, len(rest))
		}
		if got, want := bytes.Compare(encoded, c.Append(nil, &b)), compare(a, b); got != want {
			t.Fatalf("%+v and %+v compare as %d, want %d", a, b, got, want)
		}
	})
}

func routed[K any](key K) string {
	c, _ := For[K]()
	encoded, _ := c.AppendRouted(nil, &key)
	return hex.EncodeToString(encoded)
}

// Stored state is found by these bytes, so they can never change.
func TestTheEncodingIsFixed(t *testing.T) {
	for got, want := range map[string]string{
		routed("a\x00b"):   "d7144e7d6100ff620001",
		routed(int32(-2)):  "b2b4e6a47ffffffffffffffe",
		routed(uint8(7)):   "f8c0126b0000000000000007",
		routed(true):       "e12ef9d201",
		routed(struct{}{}): "2d068005",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEveryGroupHasOneTask(t *testing.T) {
	for tasks := 1; tasks <= Groups; tasks++ {
		for group := range Groups {
			task := Route(group << 24).Task(tasks)
			if group < FirstGroup(task, tasks) || group >= FirstGroup(task+1, tasks) || task >= tasks {
				t.Fatalf("of %d tasks, group %d goes to task %d, whose range does not hold it", tasks, group, task)
			}
		}
	}
}

func TestTypesWithNoCanonicalEncodingAreRefused(t *testing.T) {
	_, float := For[float64]()
	_, pointer := For[struct{ At time.Time }]()
	for _, err := range []error{float, pointer} {
		if err == nil || !strings.Contains(err.Error(), "cannot be a key") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}
