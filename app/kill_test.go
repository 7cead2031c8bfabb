package app_test

import (
	"bytes"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/weirstream/weir/internal/subprocess"
)

// A child is one of the programs, running.
type child struct {
	*exec.Cmd
	stderr  lockedBuffer
	running *subprocess.Process
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

func newChild(program string, args ...string) *child {
	c := &child{Cmd: exec.Command(program, args...)}
	c.Env, c.Stderr = append(os.Environ(), noRaceSleep), &c.stderr
	return c
}

func (c *child) start(t *testing.T) *child {
	t.Helper()
	var err error
	c.running, err = subprocess.Start(c.Cmd)
	must(t, err)
	t.Cleanup(c.running.Kill)
	return c
}

func (c *child) wantExit(t *testing.T, code int, messages ...string) {
	t.Helper()
	eventually(t, "the program exits", c.running.HasExited)
	isRight := c.ProcessState.ExitCode() == code
	for _, message := range messages {
		isRight = isRight && strings.Contains(c.stderr.String(), message)
	}
	if !isRight {
		t.Fatalf("want exit code %d and %q, got %v and:\n%s", code, messages, c.ProcessState, &c.stderr)
	}
}

func (f files) countWords(more ...string) *child {
	return newChild("wordcount", append([]string{"run", "--source", "lines=" + f.in, "--sink", "counts=" + f.out, "--state", f.state}, more...)...)
}

func sizeOf(path string) int {
	info, err := os.Stat(path)
	if err != nil {
		return -1
	}
	return int(info.Size())
}

func TestKilledRunsCountEachWordOnce(t *testing.T) {
	const words, kills = 400_000, 12
	const leastOutput = words * len(`{"word":"w0","count":1}`)
	input := prose(words)
	f := newFiles(t, input)
	// The limit on records keeps the epochs small on a machine of any speed.
	smallEpochs := []string{"--set", "runtime.epoch=2ms", "--set", "runtime.epoch_records=500"}

	visible, struckAt := "", []int(nil)
	for kill := range kills {
		run := f.countWords(smallEpochs...).start(t)
		// The first kill comes as soon as the file exists, and every third as soon as it grows again.
		mark := kill * leastOutput / kills
		if kill%3 == 2 {
			mark = len(visible) + 1
		}
		eventually(t, "the output grows", func() bool { return sizeOf(f.out) >= mark || run.running.HasExited() })
		if run.running.HasExited() {
			run.wantExit(t, 0)
		}
		run.running.Kill()
		now := contents(t, f.out)
		if !strings.HasPrefix(now, visible) {
			t.Fatalf("run %d changed output that had been visible", kill+1)
		}
		if visible = now; !run.ProcessState.Success() && len(now) > 0 {
			struckAt = append(struckAt, len(now))
		}
	}

	f.countWords().start(t).wantExit(t, 0)
	final := contents(t, f.out)
	if !strings.HasPrefix(final, visible) {
		t.Fatal("the last run changed output that had been visible")
	}
	wantCounts(t, final, input)
	if t.Logf("killed at %v of %d bytes", struckAt, len(final)); len(struckAt) == 0 || struckAt[0] == len(final) {
		t.Error("no kill struck in the middle of the run")
	}
}
