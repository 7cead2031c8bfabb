package window_test

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

func TestASumThatDoesNotFitItsTypeIsADeadLetter(t *testing.T) {
	r := weirtest.Run(t, summing(tenSeconds), weirtest.Input(readings,
		reading{"over", 0, math.MaxInt64}, reading{"over", 1, 1},
		reading{"under", 10, math.MinInt64}, reading{"under", 11, -1},
		reading{"back", 0, math.MaxInt64}, reading{"back", 1, 5}, reading{"back", 2, -math.MaxInt64}))
	weirtest.Output(r, lines).InOrder("back 0-10: 5")
	letters := r.DeadLetters().Values()
	for i, want := range []string{"9223372036854775808", "-9223372036854775809"} {
		if len(letters) != 2 || letters[i].Error != "the sum, "+want+", does not fit in int64" || !strings.Contains(letters[i].Content, `"key"`) {
			t.Fatalf("the dead letters are %+v", letters)
		}
	}
}

func TestATrailingSumThatDoesNotFitItsTypeIsADeadLetter(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		sums := window.Trailing("sum", keyed(p), 10*time.Second, window.Sum(func(r reading) uint8 { return uint8(r.N) }))
		weir.Map(sums, func(sum window.Trail[string, reading, uint8]) string { return strings.Repeat("+", int(sum.Value)/100) }).To(lines)
	}, weirtest.Input(readings, reading{"a", 0, 200}, reading{"a", 5, 100}, reading{"a", 12, 155}))
	weirtest.Output(r, lines).InOrder("++", "++")
	r.DeadLetters().Reasons(deadletter.TooLarge)
}
