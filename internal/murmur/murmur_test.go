package murmur

import "testing"

func TestHashesAreThoseOfKafka(t *testing.T) {
	for key, want := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107, "a-little-bit-long-string": -985981536} {
		if got := int32(hash([]byte(key))); got != want {
			t.Errorf("hash(%q) = %d, want %d", key, got, want)
		}
	}
}
