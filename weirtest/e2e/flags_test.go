package e2e_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

func needSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no signals")
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, isSo func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !isSo(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("a minute was not enough for %s", what)
		}
	}
}

// pausedChild runs the test again, in a process of its own and with -e2e.pause, and returns what that says
// when it pauses. In that process it runs a cluster, and returns nil.
func pausedChild(t *testing.T, flags ...string) (child *exec.Cmd, said map[string]string) {
	const isChild = "WEIR_TEST_IS_CHILD"
	if os.Getenv(isChild) != "" {
		launch(t, e2e.Start, "counting", weirtest.Input(events, event{User: "ann"})).Wait(e2e.CaughtUp)
		return nil, nil
	}
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	t.Parallel()
	dir := t.TempDir() // for all that the child leaves behind
	child = exec.CommandContext(t.Context(), os.Args[0], append(flags, "-test.run=^"+t.Name()+"$", "-e2e.pause")...)
	child.Env = append(os.Environ(), isChild+"=1", "TMPDIR="+dir, "TMP="+dir, kafkatest.BrokersVariable+"=")
	output, err := child.StdoutPipe()
	check(t, err)
	child.Stderr = child.Stdout
	check(t, child.Start())
	said = map[string]string{}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if marker, ok := strings.CutPrefix(lines.Text(), "To go on, press Ctrl-C or remove "); ok {
			said["marker"] = marker
			return child, said
		}
		name, value, _ := strings.Cut(lines.Text(), ":")
		said[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	t.Fatalf("the child did not pause, and said: %q", said)
	return nil, nil
}

func TestFlagsPauseKeepAndChooseTheBrokersAndTheLogLevel(t *testing.T) {
	external := kafkatest.Fake(t)
	child, said := pausedChild(t, "-e2e.keep", "-e2e.log-level=debug", "-e2e.brokers="+external.List())
	if child == nil {
		return
	}
	topics := []string{cluster.NamesOf(said["id"]).State, regexp.MustCompile(`events=kafka:(\S+)`).FindStringSubmatch(said["topics"])[1]}
	for _, topic := range topics {
		if !external.HasTopic(topic) {
			t.Errorf("the external broker has no topic %s during the pause", topic)
		}
	}
	check(t, os.Remove(said["marker"]))
	check(t, child.Wait())
	for _, topic := range topics {
		if external.HasTopic(topic) {
			t.Errorf("the topic %s is left", topic)
		}
	}
	story, err := os.ReadFile(filepath.Join(said["logs"], "test.log"))
	check(t, err)
	contains(t, string(story), `"--log-level" "debug"`, "stop worker-2")
	for _, kept := range []string{filepath.Join(said["logs"], "worker-1.1.log"), filepath.Join(said["logs"], "worker-2.1.log")} {
		_, err := os.Stat(kept)
		check(t, err)
	}
	if folders, _ := filepath.Glob(filepath.Join(said["folders"], "worker-?", "*")); len(folders) == 0 {
		t.Errorf("no worker's folder is kept in %s", said["folders"])
	}
}

func TestNoWorkerOutlivesATestThatIsKilled(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can promise that")
	}
	// The broker outlives the child, so the workers have no reason of their own to exit.
	child, said := pausedChild(t, "-e2e.brokers="+kafkatest.Fake(t).List())
	if child == nil {
		return
	}
	story, err := os.ReadFile(filepath.Join(said["logs"], "test.log"))
	check(t, err)
	pids := regexp.MustCompile(`is process (\d+)`).FindAllStringSubmatch(string(story), -1)
	workersAlive := func() (n int) {
		for _, pid := range pids {
			if arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%s/cmdline", pid[1])); strings.Contains(string(arguments), said["id"]) {
				n++
			}
		}
		return n
	}
	if n := workersAlive(); n != 2 {
		t.Errorf("%d workers are running during the pause, want 2", n)
	}
	check(t, child.Process.Kill())
	_ = child.Wait()
	eventually(t, "the workers to end", func() bool { return workersAlive() == 0 })
}
