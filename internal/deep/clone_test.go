package deep

import "testing"

type knot struct {
	Next   *knot
	Lists  map[string][]int
	Any    any
	hidden [1]*int
}

func TestCloneSharesNothingAndKeepsCycles(t *testing.T) {
	k := &knot{Lists: map[string][]int{"a": {1}}, Any: []int{1}, hidden: [1]*int{new(1)}}
	k.Next = k
	copied := CloneAll([]*knot{k})[0]
	k.Lists["a"][0], k.Any.([]int)[0], *k.hidden[0] = 2, 2, 2
	if copied.Next != copied || copied.Lists["a"][0] != 1 || copied.Any.([]int)[0] != 1 || *copied.hidden[0] != 1 {
		t.Errorf("the copy is %+v", copied)
	}
}
