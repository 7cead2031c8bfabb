package weirtest_test

import (
	"strconv"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

type logLine struct {
	User  string `json:"user"`
	Level string `json:"level"`
	Bytes int    `json:"bytes"`
}

var logLines = weir.NewSource("lines", codec.JSON[logLine]())

func countingLines(p *weir.Pipeline) {
	keyed := weir.KeyBy(weir.Read(p, logLines), func(l logLine) string { return l.User })
	weir.ProcessFunc("count", keyed, func(c *weir.Context[string, count], l logLine) error {
		return countWord(c, l.User)
	}, weir.Uses(total)).To(counts)
}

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
