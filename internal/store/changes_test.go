package store

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSortingKeepsEachChangeWithItsKey(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Few letters and long common starts make the ties that each level of the sort must break.
		common, want := bytes.Repeat([]byte{7}, random.IntN(90)), map[string][]byte{}
		var changes Changes
		for range random.IntN(3000) {
			key := slices.Clone(common[:random.IntN(2)*len(common)])
			for range random.IntN(12) {
				key = append(key, byte(random.IntN(3)*127))
			}
			table := Prefix(random.IntN(2) << 20)
			if _, taken := want[string(table.Key(nil, key))]; taken {
				continue
			}
			value := append([]byte{1}, key...)
			switch random.IntN(3) {
			case 0:
				changes.Put(table, key, value)
			case 1:
				changes.PutShared(table, key, value)
			default:
				value = nil
				changes.Delete(table, key)
			}
			want[string(table.Key(nil, key))] = value
		}
		changes.Sort()
		for i, wantKey := range slices.Sorted(maps.Keys(want)) {
			key, value, isDelete := changes.At(i)
			if string(key) != wantKey || !bytes.Equal(value, want[wantKey]) || isDelete != (want[wantKey] == nil) {
				t.Fatalf("seed %d: change %d is %x = %x, want %x = %x", seed, i, key, value, wantKey, want[wantKey])
			}
		}
	}
}
