package weirtest_test

import (
	"strconv"
	"testing"

	"github.com/weirstream/weir/weirtest"
)

func hundredLines() (lines []logLine) {
	for i := range 100 {
		lines = append(lines, logLine{"user-" + strconv.Itoa(i%10), "info", i})
	}
	return lines
}

func TestACorrectCounterPassesWithFaultsInEveryRun(t *testing.T) {
	report, faults := weirtest.Simulate(t, countingLines, weirtest.Input(logLines, hundredLines()...)), 0
	for _, n := range report.Faults {
		faults += n
	}
	if report.Runs != 200 || faults < report.Runs {
		t.Errorf("got %+v", report)
	}
}
