package kafkatest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstream/weir/internal/scripts"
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
	return scripts.Run(t, "kafka", args...)
}
