package app

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"
)

// screen returns the rows that a terminal would show for some output.
func screen(output string) string {
	var rows []string
	for line := range strings.SplitSeq(output, "\n") {
		var row []rune
		for part := range strings.SplitSeq(line, "\r") {
			over := []rune(part)
			row = append(over, row[min(len(over), len(row)):]...)
		}
		rows = append(rows, strings.TrimRight(string(row), " "))
	}
	return strings.Join(rows, "\n")
}

func TestConsoleKeepsLinesWholeAndTheFooterLast(t *testing.T) {
	var terminal strings.Builder
	c := newConsole(&terminal)
	records, log := c.share(&terminal), c.share(&terminal)
	for _, write := range []struct {
		to   io.Writer
		text string
	}{{records, "first\nsec"}, {log, "a log line\n"}, {records, "o"}, {records, "nd\nthird\n"}} {
		if n, err := io.WriteString(write.to, write.text); err != nil || n != len(write.text) {
			t.Fatal(n, err)
		}
		c.setFooter(strings.Repeat("█", 100))
	}
	const lines = "first\na log line\nsecond\nthird\n"
	if got := screen(terminal.String()); got != lines+strings.Repeat("█", 79) {
		t.Errorf("the screen is\n%s", got)
	}
	c.print("done\n")
	if got := screen(terminal.String()); got != lines+"done\n" {
		t.Errorf("at the end the screen is\n%s", got)
	}
}

func TestProgress(t *testing.T) {
	var bar progress
	counts := Counts{Read: Tally{"a": 1000, "b": 234}}
	for i, step := range []struct {
		Status
		want string
	}{
		{Status{}, "|  0 read"},
		{Status{Run: counts, Progress: 40, Size: 100}, "40% |█████████               |  1,234 read"},
		{Status{Run: counts, Progress: 50, Size: 100}, "50% |████████████            |  1,234 read, 5s left"},
		{Status{Run: counts, Progress: 25, Size: 100, Trouble: errors.New("down")}, "25% |██████                  |  1,234 read, retrying"},
		{Status{Run: Counts{DeadLetters: Tally{"late": 2}}, Progress: 100, Size: 100}, "99% |███████████████████████ |  0 read, 2 dead"},
	} {
		if got := strings.TrimSpace(bar.render(step.Status, time.Unix(int64(i), 0))); got != step.want {
			t.Errorf("got  %q\nwant %q", got, step.want)
		}
	}
}

func TestGrouped(t *testing.T) {
	for n, want := range map[int64]string{0: "0", 999: "999", 1000: "1,000", -100: "-100", -123456: "-123,456", 1234567: "1,234,567"} {
		if got := grouped(n); got != want {
			t.Errorf("grouped(%d) = %q, want %q", n, got, want)
		}
	}
}
