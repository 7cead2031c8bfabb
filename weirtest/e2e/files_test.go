package e2e

import (
	"slices"
	"strings"
	"testing"
)

// LogsOf returns the folder of a cluster's logs.
func LogsOf(c *Cluster) string { return c.files.logs }

func TestErrorsInALogAreItsLastOnesOrTheStartOfACrash(t *testing.T) {
	const routine, warning = "time=1 level=INFO msg=fine\n", "time=2 level=WARN msg=slow"
	got := errorsIn(strings.Repeat("old\n", 20) + strings.Repeat(routine+warning+"\n", 7) + "counting: failed\n" + routine)
	if want := append(slices.Repeat([]string{warning}, 7), "counting: failed"); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	got = errorsIn(warning + "\nWARNING: DATA RACE\n" + strings.Repeat("  a frame\n", 100))
	if got[0] != "WARNING: DATA RACE" || len(got) != 30 {
		t.Errorf("got %q", got)
	}
}
