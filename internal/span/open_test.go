package span

import (
	"log/slog"
	"math"
	"slices"
	"testing"
)

func TestAttributesHaveUniqueKeysAndWholeNumbers(t *testing.T) {
	var s Span
	s.Finish(0, []slog.Attr{slog.Int("n", 1), slog.Uint64("n", 2), slog.String(FlowKey, "other"), slog.Uint64("most", math.MaxUint64)})
	if want := []Attr{{"n", int64(2)}, {"most", "18446744073709551615"}}; !slices.Equal(s.Attrs, want) {
		t.Errorf("got %#v", s.Attrs)
	}
}
