package main

import (
	"bufio"
	"bytes"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

// asCommand makes the test binary act as the command, so that a test can send it a signal.
const asCommand = "WEIR_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	os.Exit(m.Run())
}

func TestBrokerServesItsTopicsUntilASignal(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send these signals")
	}
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		command := exec.CommandContext(t.Context(), os.Args[0], "broker", "--listen", "localhost:0", "--topic", "lines:3", "--topic", "a:1,b:2")
		var stderr bytes.Buffer
		command.Env, command.Stderr = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0"), &stderr
		stdout, err := command.StdoutPipe()
		check(t, err)
		check(t, command.Start())
		address, err := bufio.NewReader(stdout).ReadString('\n')
		check(t, err)
		t.Run(signal.String(), func(t *testing.T) { checkTopics(t, kafkatest.Connect(t, []string{strings.TrimSpace(address)})) })
		check(t, command.Process.Signal(signal))
		check(t, command.Wait())
		contains(t, stderr.String(), "throwaway")
	}
}

func checkTopics(t *testing.T, c *kafkatest.Cluster) {
	for topic, want := range map[string]int{"lines": 3, "a": 1, "b": 2} {
		if got := len(c.Ends(topic)); got != want {
			t.Errorf("%s has %d partitions, want %d", topic, got, want)
		}
	}
	c.ProduceValues("lines", 2, "hello")
	if got := kafkatest.Values(c.Read("lines")); !slices.Equal(got, []string{"hello"}) {
		t.Errorf("read %q", got)
	}
	described, err := c.Admin.DescribeTopicConfigs(t.Context(), "lines")
	check(t, err)
	settings := map[string]string{}
	for _, config := range described[0].Configs {
		settings[config.Key] = config.MaybeValue()
	}
	if got := settings["retention.ms"]; got != "-1" {
		t.Errorf("retention.ms is %q", got)
	}
}

func TestBrokerRefusesAWrongCall(t *testing.T) {
	// The bad topic stops each call before it listens, should the check of its address fail to.
	for address, want := range map[string]string{
		"0.0.0.0:9092":        "loopback only, as in 127.0.0.1:9092",
		"[::]:9092":           "loopback only",
		"192.0.2.1:9092":      "loopback only",
		"broker.invalid:9092": "loopback only",
		"9092":                "it is not HOST:PORT",
		"127.0.0.1:65536":     "the port must be a number from 0 to 65535",
	} {
		contains(t, weir(t, 2, "broker", "--listen", address, "--topic", "bad"), want)
	}
	for args, want := range map[string]string{
		"--topic lines":           "--topic lines: write NAME:PARTITIONS",
		"--topic lines:0":         "must be from 1 to 10000",
		"--topic lines:x":         "must be from 1 to 10000",
		"--topic lines:10001":     "must be from 1 to 10000",
		"--topic a/b:1":           "a topic's name has",
		"--topic :1":              "a topic's name has",
		"--topic a:1 --topic a:2": "--topic a:2: that topic is given twice",
		"--topic a:1 b:2":         `not "b:2": put --topic before each topic`,
	} {
		contains(t, weir(t, 2, append([]string{"broker", "--listen", "127.0.0.1:0"}, strings.Fields(args)...)...), want)
	}
}

func TestBrokerSaysThatItsPortIsTaken(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, taken.Close()) }()
	said := weir(t, 1, "broker", "--listen", taken.Addr().String())
	contains(t, said, taken.Addr().String())
	contains(t, said, "choose another port with --listen")
}
