package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/testkit"
)

// A Worker is one machine of a cluster: a state folder, and the process that runs on it, if any.
type Worker struct {
	cluster  *Cluster
	name     string
	settings testkit.Settings
	// process is nil once the test has ended it. It stays if it has exited by itself.
	process  *process
	isPaused bool
	// log is that of the latest process.
	log string
}

// The exit codes of a worker.
const (
	exitDone        = 0
	exitUnfinished  = 1
	exitDeadLetters = 3
)

// Start starts a worker that was stopped or killed. The options [Program], [Env], [weirtest.SpecFile]
// and [weirtest.Set] change it from now on, as an upgrade would.
func (w *Worker) Start(options ...Option) {
	c := w.cluster
	c.t.Helper()
	if w.checkExit(); w.isRunning() {
		c.t.Fatalf("%s is running already: call Stop or Kill first", w.name)
	}
	w.settings = c.changed(w.settings, options)
	until := "stopped"
	if c.hasEnded {
		until = "end"
	}
	arguments := slices.Concat(
		[]string{"run", "--state", w.Folder(), "--until", until, "--log-level", *logLevelFlag}, c.specArguments(&w.settings), c.topics.bindings())
	for _, source := range c.topics.pipeline.Names().Sources {
		if c.hasEnded { // one that has been followed ends only by name
			arguments = append(arguments, "--set", "sources."+source+".finite=true")
		}
	}
	if id := c.topics.pipeline.Spec.Kafka.InstanceID; id != "" { // workers that shared one would shut each other out
		arguments = append(arguments, "--set", "kafka.instance_id="+id+"-"+w.name)
	}
	w.process = c.launch(w.name, &w.settings, arguments)
	w.log = w.process.log
}

// Stop sends the worker SIGTERM, and waits for it to commit and leave. On Windows it kills it.
func (w *Worker) Stop() {
	w.cluster.t.Helper()
	w.cluster.stop(w)
}

// Kill ends the worker at once, as a crash would.
func (w *Worker) Kill() {
	w.cluster.t.Helper()
	w.checkExit()
	w.cluster.files.note("kill %s", w.name)
	w.discard()
}

// Pause freezes the worker, as a long stall of its machine would. Windows cannot do this.
func (w *Worker) Pause() {
	w.cluster.t.Helper()
	if !hasSignals {
		w.cluster.t.Skipf("this system cannot pause a process")
	}
	if w.process == nil {
		w.cluster.t.Fatalf("%s is not running, so it cannot be paused", w.name)
	}
	w.cluster.files.note("pause %s", w.name)
	w.process.pause()
	w.isPaused = true
}

// Resume lets a worker go on, if it is paused.
func (w *Worker) Resume() {
	if w.isPaused {
		w.cluster.files.note("resume %s", w.name)
		w.process.resume()
		w.isPaused = false
	}
}

// Wipe empties the disk of a worker that was stopped or killed.
func (w *Worker) Wipe() {
	t := w.cluster.t
	t.Helper()
	if w.isRunning() {
		t.Fatalf("%s is running, so its disk cannot be wiped: call Stop or Kill first", w.name)
	}
	w.cluster.files.note("wipe the disk of %s", w.name)
	if err := os.RemoveAll(w.Folder()); err != nil {
		t.Fatalf("cannot wipe the disk of %s: %v", w.name, err)
	}
}

// Folder returns the worker's state folder.
func (w *Worker) Folder() string { return filepath.Join(w.cluster.files.states, w.name) }

// Log returns what the worker's latest process has printed so far.
func (w *Worker) Log() string {
	w.cluster.t.Helper()
	content, err := os.ReadFile(w.log)
	if err != nil {
		w.cluster.t.Fatalf("cannot read the log of %s: %v", w.name, err)
	}
	return string(content)
}

func (w *Worker) isRunning() bool { return w.process != nil && !w.process.HasExited() }

func (w *Worker) discard() {
	if w.process != nil {
		w.process.Kill()
	}
	w.process, w.isPaused = nil, false
}

// checkExit fails the test if the worker has exited by itself, unless that is for having finished.
func (w *Worker) checkExit() {
	w.cluster.t.Helper()
	if w.process != nil && w.process.HasExited() && (!w.hasSucceeded() || !w.cluster.canComplete()) {
		w.failForExit("exited by itself")
	}
}

func (w *Worker) hasSucceeded() bool {
	code := w.process.command.ProcessState.ExitCode()
	return code == exitDone || code == exitDeadLetters
}

func (w *Worker) failForExit(how string) {
	w.cluster.t.Helper()
	p := w.process
	w.discard()
	w.cluster.t.Fatalf("%s %s, with %v; its log is %s", w.name, how, p.command.ProcessState, filepath.Base(p.log))
}

// canComplete reports whether every source is finite.
func (c *Cluster) canComplete() bool {
	pipeline := c.topics.pipeline
	return c.hasEnded || !slices.ContainsFunc(pipeline.Names().Sources, func(name string) bool { return !pipeline.Spec.Sources[name].Finite })
}

// stop stops workers all at once, so that none takes on the tasks of the others first.
func (c *Cluster) stop(workers ...*Worker) {
	c.t.Helper()
	workers = slices.DeleteFunc(slices.Clone(workers), func(w *Worker) bool { return w.process == nil })
	for _, w := range workers {
		w.checkExit()
		c.files.note("stop %s", w.name)
		w.Resume()
		w.process.terminate()
	}
	deadline := time.Now().Add(c.settings.Timeout)
	for _, w := range workers {
		w.awaitStop(deadline)
	}
}

// awaitStop waits for a worker that has been sent SIGTERM. A second signal would end it at once.
func (w *Worker) awaitStop(deadline time.Time) {
	c := w.cluster
	c.t.Helper()
	if !w.process.ExitsBy(deadline) {
		w.discard()
		c.t.Fatalf("%s is still running %v after SIGTERM", w.name, c.settings.Timeout)
	}
	leftUnfinished := c.canComplete() && w.process.command.ProcessState.ExitCode() == exitUnfinished
	if !w.hasSucceeded() && !leftUnfinished && !w.process.wasTerminated() {
		w.failForExit("failed when it was stopped")
	}
	w.discard()
}
