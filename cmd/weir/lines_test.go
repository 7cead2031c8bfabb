package main

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

func produce(t *testing.T, c *kafkatest.Cluster, topic, input string) error {
	command := produceCommand()
	command.SetArgs([]string{topic, "--brokers", c.List()})
	command.SetIn(strings.NewReader(input))
	command.SetOut(io.Discard)
	command.SetErr(io.Discard)
	return command.ExecuteContext(t.Context())
}

func TestProduceWritesEachLineInOrder(t *testing.T) {
	c := kafkatest.Fake(t)
	topic, long := c.Topic("t", 3), strings.Repeat("x", 100_000)
	check(t, produce(t, c, topic, "b\r\n\n"+long+"\n a"))
	if got := kafkatest.Values(c.Read(topic)); !slices.Equal(got, []string{"b", long, " a"}) {
		t.Errorf("the topic holds %.20q", got)
	}

	err := produce(t, c, topic, "\n"+strings.Repeat(long, 20))
	if err == nil {
		t.Fatal("a line over the topic's limit was taken")
	}
	contains(t, err.Error(), "cannot write line 2")
}

func TestConsumePrintsWhatCommittedAndEnds(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.Topic("t", 3)
	want := func(text string, flags ...string) {
		t.Helper()
		if got := weir(t, 0, append([]string{"consume", topic, "--brokers", c.List()}, flags...)...); got != text {
			t.Errorf("with %q it prints %q, want %q", flags, got, text)
		}
	}
	want("")
	c.ProduceValues(topic, 0, "plain")
	writer := c.Client(kgo.TransactionalID("writer"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	write := func(value string, end kgo.TransactionEndTry) {
		check(t, writer.BeginTransaction())
		check(t, writer.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte(value)}).FirstErr())
		check(t, writer.EndTransaction(t.Context(), end))
	}
	write("committed", kgo.TryCommit)
	write("aborted", kgo.TryAbort)
	want("plain\ncommitted\n")
	want("plain\n", "--count", "1")
}

func TestConsumeWaitsForItsCount(t *testing.T) {
	c := kafkatest.Fake(t)
	topic := c.Topic("t", 2)
	c.ProduceValues(topic, 0, "old")
	printed, output := io.Pipe()
	var stderr bytes.Buffer
	go func() {
		run([]string{"consume", topic, "--brokers", c.List(), "--count", "2"}, output, &stderr)
		_ = output.Close()
	}()
	first := make([]byte, len("old\n"))
	_, err := io.ReadFull(printed, first)
	check(t, err)
	c.ProduceValues(topic, 1, "new", "newer")
	rest, err := io.ReadAll(printed)
	check(t, err)
	if got := string(first) + string(rest) + stderr.String(); got != "old\nnew\n" {
		t.Errorf("it prints %q", got)
	}
}

func TestProduceAndConsumeSayWhatIsMissing(t *testing.T) {
	c := kafkatest.Fake(t)
	rude, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, rude.Close()) }()
	go func() {
		for conn, err := rude.Accept(); err == nil; conn, err = rude.Accept() {
			_ = conn.Close()
		}
	}()
	for _, name := range []string{"produce", "consume"} {
		contains(t, weir(t, 2, name, "t"), name+" takes one topic and --brokers, as in: weir "+name)
		contains(t, weir(t, 2, name, "--brokers", c.List()), "takes one topic")
		contains(t, weir(t, 1, name, "t", "--brokers", c.List()), "it does not exist; weir broker makes it with --topic t:1")
		contains(t, weir(t, 1, name, "t", "--brokers", rude.Addr().String()), "no broker answers")
	}
}
