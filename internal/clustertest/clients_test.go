package clustertest_test

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/internal/clustertest"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

// Not a power of two, so that every bit of a key's hash matters.
const clientPartitions = 7

// A client is another project's Kafka client, as a program.
type client struct {
	t       *testing.T
	command []string
}

func (c client) run(stdin string, arguments ...string) []string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, c.command[0], slices.Concat(c.command[1:], arguments)...)
	var stderr bytes.Buffer
	command.Stdin, command.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := command.Output()
	if err != nil {
		c.t.Fatalf("%v: %v\n%s", command, err, &stderr)
	}
	return strings.Split(strings.TrimSpace(string(stdout)), "\n")
}

// keyedEvents returns two events for each of some users, as lines of key, tab and value. The users'
// names have every length modulo four, as the hash takes bytes in fours, and bytes above 127.
func keyedEvents() (users []string, lines string) {
	for i := range 100 {
		user := fmt.Sprint([]string{"u", "zoë", "用户", "a-longer-name-"}[i%4], i*i*i)
		users, lines = append(users, user), lines+strings.Repeat(fmt.Sprintf("%s\t{\"user\":%q}\n", user, user), 2)
	}
	return users, lines
}

func startCounting(t *testing.T) *e2e.Cluster {
	return e2e.Start(t, clustertest.Pipelines["counting"], running("counting",
		weirtest.Partitions(clustertest.Events, clientPartitions), weirtest.Partitions(clustertest.Counts, clientPartitions))...)
}

// checkCounts checks lines of key, tab and value.
func checkCounts(t *testing.T, got, users []string) {
	t.Helper()
	var want []string
	for _, user := range users {
		for n := 1; n <= 2; n++ {
			want = append(want, fmt.Sprintf("%s\t{\"user\":%q,\"n\":%d,\"version\":1}", user, user, n))
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		t.Errorf("the client read (-want +got):\n%s", diff)
	}
}

func TestKcatFeedsAPipelineAndReadsIt(t *testing.T) {
	kafkatest.NeedReal(t)
	if _, err := exec.LookPath("kcat"); err != nil {
		t.Skip("this needs kcat: install Debian's or Homebrew's package of that name")
	}
	t.Parallel()
	c := startCounting(t)
	kcat := client{t, []string{"kcat", "-b", strings.Join(c.Brokers(), ","), "-K", "\t"}}
	users, events := keyedEvents()
	kcat.run(events, "-P", "-z", "snappy", "-t", c.Topic(clustertest.Events))
	c.Wait(e2e.CaughtUp)
	checkCounts(t, kcat.run("", "-C", "-c", fmt.Sprint(2*len(users)), "-X", "isolation.level=read_committed", "-t", c.Topic(clustertest.Counts)), users)
	e2e.Output(c, clustertest.Counts).Each(2*len(users), func(clustertest.Count) bool { return true })
}

func TestJavaFeedsAPipelineAndFindsItsKeysWhereItWouldPutThem(t *testing.T) {
	java := client{t, []string{"java", "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", "-cp", kafkatest.Classpath(t)}}
	t.Parallel()
	c := startCounting(t)
	brokers, input, output := strings.Join(c.Brokers(), ","), c.Topic(clustertest.Events), c.Topic(clustertest.Counts)
	users, events := keyedEvents()
	java.run(events, "org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", brokers, "--topic", input,
		"--compression-codec", "zstd", "--property", "parse.key=true")
	c.Wait(e2e.CaughtUp)
	checkCounts(t, java.run("", "org.apache.kafka.tools.consumer.ConsoleConsumer", "--bootstrap-server", brokers, "--topic", output,
		"--group", c.ID()+"-java", "--from-beginning", "--isolation-level", "read_committed", "--max-messages", fmt.Sprint(2*len(users)),
		"--property", "print.key=true"), users)

	javas := map[string]int{}
	for _, record := range kafkatest.Real(t).Read(input) {
		javas[string(record.Key)] = int(record.Partition)
	}
	written := e2e.Output(c, clustertest.Counts).Raw()
	if len(written) != 2*len(users) {
		t.Errorf("got %d counts, want %d", len(written), 2*len(users))
	}
	for _, record := range written {
		if record.Partition != javas[record.Key] {
			t.Errorf("the key %q is in partition %d, and Java puts it in %d", record.Key, record.Partition, javas[record.Key])
		}
	}
}
