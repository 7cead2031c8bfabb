package e2e

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// files are the logs and state folders of a cluster.
type files struct {
	t            testing.TB
	logs, states string
	// story is the log of what the test did to the workers, and when.
	story *os.File
	// made lists the processes' logs in order, and starts counts them by name.
	made   []string
	starts map[string]int
}

func newFiles(t testing.TB) *files {
	t.Helper()
	f := &files{t: t, starts: map[string]int{}}
	var err error
	if *keepFlag {
		f.states, err = os.MkdirTemp("", "weir-e2e-")
		f.logs = f.states
		t.Logf("the workers' folders and logs are kept in %s", f.states)
	} else {
		f.states = t.TempDir()
		f.logs, err = os.MkdirTemp(t.ArtifactDir(), "logs-") // a test may have several clusters
	}
	if err == nil {
		f.story, err = os.Create(filepath.Join(f.logs, "test.log"))
	}
	if err != nil {
		t.Fatalf("cannot make a folder for the workers' logs: %v", err)
	}
	t.Cleanup(func() {
		t.Helper()
		if _ = f.story.Close(); t.Failed() && len(f.made) > 0 {
			t.Logf("%s", f.lastErrors())
		}
	})
	return f
}

func (f *files) note(format string, args ...any) {
	_, _ = fmt.Fprintln(f.story, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// newLog makes the log of a process: worker-2.3.log is that of the second worker's third.
func (f *files) newLog(name string) *os.File {
	f.t.Helper()
	f.starts[name]++
	log, err := os.Create(filepath.Join(f.logs, fmt.Sprintf("%s.%d.log", name, f.starts[name])))
	if err != nil {
		f.t.Fatalf("cannot make the log of %s: %v", name, err)
	}
	f.made = append(f.made, log.Name())
	return log
}

func (f *files) lastErrors() string {
	var b strings.Builder
	for _, path := range f.made {
		content, _ := os.ReadFile(path)
		if lines := errorsIn(string(content)); len(lines) > 0 {
			fmt.Fprintf(&b, "%s:\n  %s\n", filepath.Base(path), strings.Join(lines, "\n  "))
		}
	}
	if b.Len() == 0 {
		b.WriteString("no process has logged an error\n")
	}
	return fmt.Sprintf("%sthe whole logs are in %s, if go test is given -artifacts or -e2e.keep", &b, f.logs)
}

// errorsIn picks the last lines of a log that are not routine. Of a crash it picks the first, which say why.
func errorsIn(log string) []string {
	const most, mostOfCrash, longest = 8, 30, 500
	var lines []string
	for line := range strings.Lines(log) {
		isRoutine := strings.HasPrefix(line, "time=") && !strings.Contains(line, " level=WARN ") && !strings.Contains(line, " level=ERROR ")
		if line = strings.TrimRight(line, "\r\n"); line != "" && !isRoutine {
			lines = append(lines, fmt.Sprintf("%.*s", longest, line))
		}
	}
	crash := slices.IndexFunc(lines, func(line string) bool {
		return strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") || line == "WARNING: DATA RACE"
	})
	if crash >= 0 {
		return lines[crash:min(len(lines), crash+mostOfCrash)]
	}
	return lines[max(0, len(lines)-most):]
}

// pause leaves everything running until the user has had a look, and reports whether Ctrl-C ended that.
// It cannot read a key, since go test gives a test no standard input.
func (c *Cluster) pause() (isInterrupted bool) {
	c.t.Helper()
	marker := filepath.Join(c.files.logs, "paused")
	if err := os.WriteFile(marker, nil, 0o666); err != nil {
		c.t.Fatalf("cannot pause: %v", err)
	}
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	defer signal.Stop(interrupt)
	// Not the test's log, which may be held back until the test is over.
	fmt.Fprintf(os.Stderr, "%s is paused before its teardown.\n  brokers: %s\n  id:      %s\n  topics:  %s\n  logs:    %s\n  folders: %s\nTo go on, press Ctrl-C or remove %s\n",
		c.t.Name(), c.topics.kafka.List(), c.ID(), strings.Join(c.topics.bindings(), " "), c.files.logs, c.files.states, marker)
	for {
		select {
		case <-interrupt:
			return true
		case <-time.After(100 * time.Millisecond):
			if _, err := os.Stat(marker); err != nil {
				return false
			}
		}
	}
}
