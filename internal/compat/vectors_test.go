package compat

import (
	"fmt"
	"math"
	"testing"

	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

const vectorsFile = "vectors.txt"

func TestKeysAndIDsAreAsTheyWere(t *testing.T) {
	inEachFixture(t, "vectors", func(t *testing.T) { wantLines(t, vectorsFile, vectors(t)) })
}

func writeVectors(t *testing.T) { write(t, vectorsFile, asText(vectors(t))) }

func vectors(t *testing.T) (lines []string) {
	type nested struct {
		Account account
		ID      [2]byte
	}
	lines = append(lines, keyVectors(t, "", "a", "zoë", "a\x00b", "\x00\x01\xff", "a key of more than sixteen bytes", fmt.Sprintf("%0300d", 1))...)
	lines = append(lines, keyVectors[int64](t, math.MinInt64, -1, 0, 1, math.MaxInt64)...)
	lines = append(lines, keyVectors[int8](t, math.MinInt8, -1, math.MaxInt8)...)
	lines = append(lines, keyVectors[uint16](t, 0, math.MaxUint16)...)
	lines = append(lines, keyVectors[uint64](t, 1, math.MaxUint64)...)
	lines = append(lines, keyVectors(t, false, true)...)
	lines = append(lines, keyVectors(t, [3]byte{0, 1, 0xFF})...)
	lines = append(lines, keyVectors(t, struct{}{})...)
	lines = append(lines, keyVectors(t, nested{account{"ann", true, -2}, [2]byte{7, 0}})...)

	for _, part := range state.Parts {
		lines = append(lines, fmt.Sprintf("table of the %s of keeper/total: %08x", part, state.Name{Step: "keeper", State: "total"}.Prefix(part)))
	}

	env := task.Env{Incarnation: 0x0123456789ABCDEF}
	source := task.Meta{Source: task.SourceHash("lines"), Partition: 3, Offset: 1 << 40}
	child := source.Child(7, 0)
	for name, meta := range map[string]task.Meta{
		"a source's record": source, "its first output": child, "its second output": source.Child(7, 1),
		"an output's 1000th": child.Child(8, 999), "a record with no parent": task.Unparented(7, []byte("key"), -1),
	} {
		lines = append(lines, fmt.Sprintf("ID of %s: %s, order %016x", name, env.ID(&meta), meta.Order))
	}
	return lines
}

func keyVectors[K comparable](t *testing.T, values ...K) (lines []string) {
	codec, err := keys.For[K]()
	check(t, err)
	for _, key := range values {
		routed, route := codec.AppendRouted(nil, &key)
		var back K
		if codec.Decode(routed[keys.RouteBytes:], &back); back != key {
			t.Errorf("key %v is read back as %v", key, back)
		}
		lines = append(lines, fmt.Sprintf("key %s %.40q: route %x, task %d of 6, encoding %x",
			codec.Shape(), fmt.Sprint(key), routed[:keys.RouteBytes], route.Task(6), routed[keys.RouteBytes:]))
	}
	return lines
}
