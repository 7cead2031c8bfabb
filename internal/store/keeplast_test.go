package store

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

// Each two bytes of a script are a change: its kind with the length of its key's run of zeros, and that key's last byte.
func FuzzKeepLastLeavesWhatAMapWould(f *testing.F) {
	f.Add([]byte{})
	f.Add([]byte{0, 1, 1, 1, 2, 1, 0, 2, 2, 2, 1, 2})
	for _, size := range []int{130, 3000} { // large lists are sorted in another way
		script, random := make([]byte, size), rand.New(rand.NewPCG(1, 2))
		for i := 0; i < size; i += 2 {
			script[i], script[i+1] = byte(random.IntN(256)), byte(random.IntN(3))
		}
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script []byte) {
		var changes Changes
		want := map[string][]byte{}
		for i := 0; i+1 < len(script); i += 2 {
			key, value := append(make([]byte, script[i]/3), script[i+1]), []byte(strconv.Itoa(i))
			switch script[i] % 3 {
			case 0:
				changes.Put(FirstState, key, value)
			case 1:
				changes.PutShared(FirstState, key, value)
			default:
				changes.Delete(FirstState, key)
				value = nil
			}
			want[string(FirstState.Key(nil, key))] = value
		}
		if changes.KeepLast(); changes.Len() != len(want) {
			t.Fatalf("%d changes are left of %d keys", changes.Len(), len(want))
		}
		for i, wanted := range slices.Sorted(maps.Keys(want)) {
			if key, value, isDelete := changes.At(i); string(key) != wanted || !bytes.Equal(value, want[wanted]) || isDelete != (want[wanted] == nil) {
				t.Fatalf("change %d is %x=%q, want %x=%q", i, key, value, wanted, want[wanted])
			}
		}
	})
}
