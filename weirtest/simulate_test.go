package weirtest_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/weirstream/weir/weirtest"
)

func hundredLines() (lines []logLine) {
	for i := range 100 {
		lines = append(lines, logLine{"user-" + strconv.Itoa(i%10), "info", i})
	}
	return lines
}

func BenchmarkSimulatedRuns(b *testing.B) {
	lines, runs, start := hundredLines(), 0, time.Now()
	for b.Loop() {
		runs += weirtest.Simulate(b, countingLines, weirtest.Input(logLines, lines...), weirtest.Seeds(1000)).Runs
	}
	b.ReportMetric(float64(runs)/time.Since(start).Seconds(), "runs/s")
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
