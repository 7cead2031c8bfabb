//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/weirstream/weir/internal/postgrestest"
	"github.com/weirstream/weir/internal/subprocess"
)

const asProgram = "WEIR_TEST_AS_TALLY"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
	}
	os.Exit(m.Run())
}

// A process is a run of the program on the input and the state in a folder.
type process struct {
	*exec.Cmd
	t       *testing.T
	log     string
	running *subprocess.Process
}

func start(t *testing.T, dir string, settings map[string]string, args ...string) *process {
	t.Helper()
	args = append(args, "--source", "lines="+filepath.Join(dir, "lines"), "--state", filepath.Join(dir, "state"))
	for path, value := range settings {
		args = append(args, "--set", path+"="+value)
	}
	log, err := os.CreateTemp(dir, "log")
	must(t, err)
	p := &process{Cmd: exec.Command(os.Args[0], args...), t: t, log: log.Name()}
	p.Env, p.Stderr = append(os.Environ(), asProgram+"=1", "GORACE=atexit_sleep_ms=0"), log
	p.running, err = subprocess.Start(p.Cmd)
	must(t, err)
	t.Cleanup(p.running.Kill)
	must(t, log.Close())
	return p
}

func (p *process) said() string {
	said, err := os.ReadFile(p.log)
	must(p.t, err)
	return string(said)
}

// await fails the test if the process exits first.
func (p *process) await(what string, holds func() bool) {
	p.t.Helper()
	eventually(p.t, what, func() bool {
		if p.running.HasExited() {
			p.t.Fatalf("the program exited before %s:\n%s", what, p.said())
		}
		return holds()
	})
}

func (p *process) wantExit(code int, messages ...string) {
	p.t.Helper()
	eventually(p.t, "the program exits", p.running.HasExited)
	said := p.said()
	for _, message := range append(messages, "") {
		if p.ProcessState.ExitCode() != code || !strings.Contains(said, message) || strings.Contains(said, "s3cret") {
			p.t.Fatalf("want exit code %d, %q and no password, got %v and:\n%s", code, message, p.ProcessState, said)
		}
	}
}

func feed(t *testing.T, dir string, lines ...string) {
	t.Helper()
	f, err := os.OpenFile(filepath.Join(dir, "lines"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	_, err = f.WriteString(strings.Join(lines, "\n") + "\n")
	must(t, err)
	must(t, f.Close())
}

func TestOneProcessIsExactThroughKillsPausesAndRestartsOfTheDatabase(t *testing.T) {
	t.Parallel()
	const rounds, perRound = 12, 4000
	db, dir, lines := postgrestest.Private(t, tables), t.TempDir(), input(rounds*perRound)
	watch(t, db.Schema)
	settings := bindings(db.Schema, "synchronous_commit=off")
	settings["runtime.epoch_records"], settings["runtime.state_budget"] = "100", "16KiB" // so that rows are often read again
	written := func() int {
		n, _ := strconv.Atoi(db.Rows("SELECT count(*) FROM history")[0])
		return n
	}

	var p *process
	inFlight := 0
	for round := range rounds {
		before := written()
		if feed(t, dir, lines[round*perRound:(round+1)*perRound]...); p == nil {
			p = start(t, dir, settings, "run", "--until", "stopped")
		}
		p.await("more is written", func() bool { return written() > before })
		if round%4 == 0 {
			p.running.Kill()
			p = nil
		} else {
			must(t, p.Process.Signal(syscall.SIGSTOP))
		}
		if written() < (round+1)*perRound*9/10 {
			inFlight++
		}
		switch round % 4 {
		case 1: // it wakes to find its connections dead
			db.Stop()
			db.Start()
			must(t, p.Process.Signal(syscall.SIGCONT))
		case 2: // the server crashes under it
			must(t, p.Process.Signal(syscall.SIGCONT))
			db.Kill()
			db.Start()
		case 3: // it starts in an outage
			db.Kill()
			p.running.Kill()
			p = start(t, dir, settings, "run", "--until", "stopped")
			p.await("it has met the outage", func() bool { return strings.Contains(p.said(), "will be tried again") })
			db.Start()
		}
		if round+1 == rounds {
			p.running.Kill()
		}
	}
	start(t, dir, settings, "run").wantExit(0, "complete")
	wantExact(t, db.Schema, lines)
	if t.Logf("%d of %d faults struck while work was in flight", inFlight, rounds); inFlight == 0 {
		t.Error("the test proves nothing of faults")
	}
}

func TestWriteOfAKilledProcessThatArrivesLateBringsNoRowBack(t *testing.T) {
	t.Parallel()
	db, dir := postgrestest.New(t, tables), t.TempDir()
	gate := db.Gate(writesTotals(db)...)
	feed(t, dir, "k0", "doomed")
	p := start(t, dir, bindings(gate.Schema), "run", "--until", "stopped")
	p.await("it has committed and is writing", isClosed(gate.Held))
	p.running.Kill()

	feed(t, dir, forget+"doomed", "k0")
	start(t, dir, bindings(db), "run").wantExit(0)
	gate.Release()
	eventually(t, "the server has had the late write", isClosed(gate.Answered))
	wantExact(t, db, []string{"k0", "doomed", forget + "doomed", "k0"})
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	db, dir := postgrestest.New(t, tables+"CREATE TABLE wrong (key text PRIMARY KEY, n boolean); CREATE TABLE other (LIKE history)"), t.TempDir()
	with := func(path, value string) map[string]string {
		settings := bindings(db)
		settings[path] = value
		return settings
	}
	const state = "steps.tally.state.totals.table"
	feed(t, dir, "k0")
	for _, command := range []string{"validate", "run"} {
		start(t, dir, with(state, db.URL("wrong")), command).wantExit(1, `state "totals" of step "tally"`, `column "n" is boolean`)
		start(t, dir, with(state, db.URL(db.Name+".latest")), command).wantExit(1, `is also written by sink "latest"`)
	}
	start(t, dir, with(state, "mysql://ann:s3cret@db"), "run").wantExit(2, state+": write the URL as")
	start(t, dir, with("sinks.latest.to", "host=db password=s3cret"), "validate").wantExit(2, "write the URL as")
	start(t, dir, with(state, db.URL("totals", "mode=append")), "run").wantExit(2, "mode is for sinks")
	start(t, dir, with("sinks.latest.to", db.URL("latest", "password=s3cret", "user=nobody")), "validate").wantExit(1, `sink "latest"`, "nobody")
	start(t, dir, with("sinks.latest.codec", "cbor"), "run").wantExit(2, "would be ignored")
	start(t, dir, with("sinks.dead-letters.to", db.URL("other", "password=s3cret")), "run").wantExit(2, "dead letters cannot go to Postgres")
	start(t, dir, bindings(db), "validate").wantExit(0)
	if made := db.Rows("SELECT to_regclass('weir_positions')"); made[0] != "" {
		t.Error("a check has written to the database")
	}

	start(t, dir, bindings(db), "run", "--until", "caught-up").wantExit(0, "1 to history, 1 to latest\n")
	start(t, dir, with("sinks.history.to", db.URL("other")), "run").wantExit(1, "has written to another table")
	start(t, dir, with(state, ""), "run").wantExit(1, "a row in an external table")

	// The sinks make dead letters of a key that the state cannot hold, but the state stops the run.
	feed(t, dir, "a\x00")
	start(t, dir, bindings(db), "run").wantExit(1, `column "key"`, "NUL")
	wantExact(t, db, []string{"k0"})
}
