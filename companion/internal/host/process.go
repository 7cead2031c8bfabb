package host

import (
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
)

// Version is that of the Python package whose protocol this is.
const Version = "0.3.0"

// grace is how long a process has to end once it is dismissed.
const grace = 5 * time.Second

//go:embed launcher.py
var launcher string

// loader takes the launcher and its token from standard input, where other users cannot see them.
// It first takes the working folder off the path, as running a script would.
const loader = `import sys; sys.path = [p for p in sys.path if p]; import json; ` +
	`code, given = json.loads(sys.stdin.buffer.readline()); scope = {"__name__": "weir"}; ` +
	`exec(compile(code, "<weir>", "exec"), scope); scope["launch"](sys.argv[1], **given)`

// A process is one interpreter. It has one caller at a time.
type process struct {
	command *exec.Cmd
	// lifeline is its standard input. It ends when that closes, as it does however this process ends.
	lifeline io.WriteCloser
	token    string
	port     chan int
	// logger is that of the latest caller.
	logger atomic.Pointer[slog.Logger]

	// ended closes once it is gone and its output has been read. Only then can the next two be read.
	ended     chan struct{}
	failure   string
	lastLines []string

	connection   *grpc.ClientConn
	computations []string
	lastAnswer   time.Time
}

// spawn starts an interpreter on the script, and does not wait for it to serve.
func spawn(config Config, logger *slog.Logger) (*process, error) {
	p := &process{
		command: exec.Command(config.Interpreter, "-u", "-c", loader, config.Script),
		token:   rand.Text(), port: make(chan int, 1), ended: make(chan struct{}),
	}
	p.logger.Store(logger)
	p.command.Env = append(os.Environ(),
		"YT_FLOW_MODE=Worker", "YT_FLOW_COMPANION_CONFIG={port=0}", "PYTHONIOENCODING=utf-8:backslashreplace")
	p.command.SysProcAttr = attributes()
	p.command.WaitDelay = time.Second // for a child of the script that keeps its output open
	var err error
	if p.lifeline, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	started := make(chan error)
	go p.run(started)
	if err := <-started; err != nil {
		return nil, err
	}
	given := map[string]any{"token": p.token, "version": Version, "level": pythonLevel(logger)}
	// It may never read this. If the write fails, how it ended says more.
	go func() { _ = json.NewEncoder(p.lifeline).Encode([]any{launcher, given}) }()
	return p, nil
}

func (p *process) run(started chan<- error) {
	// Linux kills the process when the thread that started it ends, so that one is kept.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.ended)
	output, sink := io.Pipe()
	p.command.Stdout, p.command.Stderr = sink, sink
	err := p.command.Start()
	if started <- err; err != nil {
		return
	}
	relayed := make(chan struct{})
	go func() {
		defer close(relayed)
		p.relay(output)
	}()
	_ = p.command.Wait() // ProcessState has the outcome
	killGroup(p.command.Process.Pid)
	_ = sink.Close()
	<-relayed
}

// awaitPort waits until the script serves.
func (p *process) awaitPort(ctx context.Context) (int, error) {
	select {
	case port := <-p.port:
		return port, nil
	case <-p.ended:
		return 0, errors.New("it ended")
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// endsWithin reports whether the process is gone, now or after a wait.
func (p *process) endsWithin(wait time.Duration) bool {
	select {
	case <-p.ended:
		return true
	case <-time.After(wait):
		return false
	}
}

// dismiss lets the process end in good order, and kills it if it does not.
func (p *process) dismiss() {
	p.hangUp()
	_, _ = p.lifeline.Write([]byte{0})
	p.endsWithin(grace)
	p.kill()
}

// kill returns once the process is gone.
func (p *process) kill() {
	p.hangUp()
	_ = p.command.Process.Kill() // it may be gone already
	<-p.ended
}

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}
