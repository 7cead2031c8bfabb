package window

import (
	"math"
	"testing"
)

// Records would take billions to make a digit carry, and merging a sum with itself takes few.
func TestAnExactSumCarriesBeforeItsDigitsOverflow(t *testing.T) {
	for _, f := range []float64{math.Pi, -math.Pi, math.MaxUint32} {
		var sum Exact
		sum.addFloat(f)
		for doublings := 1; doublings <= 200; doublings++ {
			var same Exact
			same.merge(&sum)
			if sum.merge(&same); sum.dividedBy(1) != math.Ldexp(f, doublings) {
				t.Fatalf("%v doubled %d times is %v", f, doublings, sum.dividedBy(1))
			}
		}
	}
}
