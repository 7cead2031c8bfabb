//go:build unix

package host_test

import (
	"bytes"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/companion/internal/host"
)

func TestAnIdleProcessThatFailsItsProbeIsReplaced(t *testing.T) {
	companiontest.SkipIfMissing(t)
	pool, err := host.NewPool(host.Config{Interpreter: "python3", Script: "../../testdata/functions.py", Processes: 1, Timeout: 200 * time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	var log bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&log, nil))
	healthyPID := func() int {
		if err := pool.Check(t.Context(), logger, "obey"); err != nil {
			t.Fatal(err)
		}
		return pool.AgeIdleProcess()
	}
	pid := healthyPID()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		if err := syscall.Kill(pid, signal); err != nil {
			t.Fatal(err)
		}
		if signal == syscall.SIGSTOP { // which takes a moment to reach every thread
			_, _ = syscall.Wait4(pid, nil, syscall.WUNTRACED, nil)
		}
		old := pid
		if pid = healthyPID(); pid == old || syscall.Kill(old, 0) == nil {
			t.Errorf("after %v, process %d is still there", signal, old)
		}
	}
	pool.Close()
	if n := strings.Count(log.String(), "is replaced"); n != 2 {
		t.Errorf("the log tells of %d replacements:\n%s", n, &log)
	}
}
