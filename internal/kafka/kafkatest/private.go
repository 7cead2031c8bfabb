package kafkatest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A PrivateBroker is a real one that a single test has to itself, and so may stop.
type PrivateBroker struct {
	*Cluster
	dir string
}

// Private starts a real broker, which takes some seconds, and skips the test unless WEIR_TEST_BROKERS
// is set. The settings, each written NAME=VALUE, override those of scripts/kafka.
func Private(t testing.TB, settings ...string) *PrivateBroker {
	t.Helper()
	NeedReal(t)
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "extra.properties"), []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { script(t, "kill", dir) })
	return &PrivateBroker{Cluster: connect(t, []string{script(t, "start", dir)}), dir: dir}
}

// Stop shuts the broker down cleanly.
func (b *PrivateBroker) Stop() { b.t.Helper(); script(b.t, "stop", b.dir) }

// Kill ends the broker as a crash would.
func (b *PrivateBroker) Kill() { b.t.Helper(); script(b.t, "kill", b.dir) }

// Start brings the broker back with its data and its address, and waits until it takes requests.
func (b *PrivateBroker) Start() { b.t.Helper(); script(b.t, "start", b.dir) }

// Classpath returns the Java class path of Kafka's client and tools, and skips the test unless
// WEIR_TEST_BROKERS is set.
func Classpath(t testing.TB) string {
	t.Helper()
	NeedReal(t)
	return script(t, "classpath")
}

func script(t testing.TB, args ...string) string {
	t.Helper()
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		t.Fatalf("cannot find the module, which holds scripts/kafka: %v", err)
	}
	command := exec.Command(filepath.Join(filepath.Dir(strings.TrimSpace(string(module))), "scripts", "kafka"), args...)
	command.Env = append(os.Environ(), fmt.Sprint("WEIR_KAFKA_OWNER=", os.Getpid()))
	var complaint bytes.Buffer
	command.Stderr = &complaint
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("scripts/kafka %s: %v\n%s", strings.Join(args, " "), err, &complaint)
	}
	return strings.TrimSpace(string(printed))
}
