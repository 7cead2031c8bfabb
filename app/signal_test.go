//go:build unix

package app_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func (c *child) awaitMessage(t *testing.T, message string) {
	t.Helper()
	eventually(t, "the program says "+message, func() bool { return strings.Contains(c.stderr.String(), message) || c.running.HasExited() })
}

func TestSignalStopsAFollower(t *testing.T) {
	f := newFiles(t, "")
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		before := max(sizeOf(f.out), 0)
		must(t, appendTo(f.in, "a\n"))
		run := f.countWords("--until", "stopped").start(t)
		eventually(t, "there is output", func() bool { return sizeOf(f.out) > before })

		f.countWords().start(t).wantExit(t, 1, "wordcount: the state in "+filepath.Join(f.state, "store")+" is in use by another run")
		must(t, run.Process.Signal(signal))
		run.wantExit(t, 0, "wordcount: stopping after one more commit", "wordcount: stopped after", "1 to counts")
	}
	wantCounts(t, contents(t, f.out), "a a")
}

func TestStoppedFollowerWithDeadLettersExitsWith3(t *testing.T) {
	f := newFiles(t, "garbage\n")
	run := newChild("hourly", "run", "--source", "cards="+f.in, "--sink", "counts="+f.out, "--state", f.state,
		"--until", "stopped", "--set", "sources.cards.max_delay=1m").start(t)
	eventually(t, "there is a dead letter", func() bool { return sizeOf(filepath.Join(f.state, "dead-letters.jsonl")) > 0 })
	must(t, run.Process.Signal(syscall.SIGTERM))
	run.wantExit(t, 3, "hourly: stopped after", "1 (1 undecodable)")
}

func TestStopBeforeTheEndSaysHowToResume(t *testing.T) {
	input := prose(80_000)
	f := newFiles(t, input)
	run := f.countWords("--set", "runtime.epoch_records=1").start(t)
	eventually(t, "there is output", func() bool { return sizeOf(f.out) > 0 })
	must(t, run.Process.Signal(syscall.SIGINT))
	run.wantExit(t, 1, "wordcount: not finished: run the same command again to resume\n")

	f.countWords().start(t).wantExit(t, 0, "wordcount: complete in")
	wantCounts(t, contents(t, f.out), input)
}

func TestStopWithoutStateSaysThatItStartsOver(t *testing.T) {
	f, temporary := newFiles(t, ""), useTemporaryFolder(t)
	run := newChild("wordcount", "run", "--source", "lines=-", "--sink", "counts="+f.out)
	stdin, err := run.StdinPipe()
	must(t, err)
	run.start(t)
	_, err = stdin.Write([]byte("a\n"))
	must(t, err)
	eventually(t, "there is output", func() bool { return sizeOf(f.out) > 0 })
	must(t, run.Process.Signal(syscall.SIGTERM))
	run.wantExit(t, 1, "wordcount: not finished: without --state the next run starts from the beginning, and needs --overwrite\n")
	wantEmpty(t, temporary)
}

func startHung(t *testing.T, more ...string) *child {
	t.Helper()
	run := newChild("ledger", append([]string{
		"run", "--source", "cards=-", "--source", "wires=/dev/null", "--sink", "all=-", "--sink", "large=-",
	}, more...)...)
	run.Stdin = strings.NewReader(`{"account":"hangs"}`)
	run.start(t).awaitMessage(t, "hanging")
	return run
}

func TestStopDeadlineEndsAHungProgram(t *testing.T) {
	run := startHung(t, "--set", "runtime.stop_timeout=10ms")
	must(t, run.Process.Signal(syscall.SIGTERM))
	run.wantExit(t, 1, "ledger: the run did not stop in time: the function app_test.book, at pipelines_test.go:",
		"was still busy after 10ms. Nothing is lost")
}

func TestSecondSignalExitsAtOnce(t *testing.T) {
	temporary := useTemporaryFolder(t)
	run := startHung(t, "--set", "runtime.stop_timeout=1h")
	eventually(t, "the program exits", func() bool { return run.Process.Signal(syscall.SIGINT) != nil })
	run.wantExit(t, 1, "ledger: exiting at once, with no last commit. Nothing is lost")
	wantEmpty(t, temporary)
}

func TestClosedPipeIsAClearError(t *testing.T) {
	r, w, err := os.Pipe()
	must(t, err)
	must(t, r.Close())
	run := newChild("wordcount", "run", "--source", "lines="+newFiles(t, "a\n").in)
	run.Stdout = w
	run.start(t).wantExit(t, 1, "cannot write standard output: the program that was reading it has closed the pipe")
	must(t, w.Close())
}
