package app_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

// A scriptTest is a script as the test that owns some brokers.
type scriptTest struct {
	testing.TB
	script *testscript.TestScript
}

func (s scriptTest) Cleanup(f func())                  { s.script.Defer(f) }
func (s scriptTest) Fatalf(format string, args ...any) { s.script.Fatalf(format, args...) }

type brokersKey struct{}

// kafkaCommand is for a script's brokers. A topic's name there is $T and the NAME given here.
//
//	kafka start [USER PASSWORD]    sets $BROKERS and $T; with a login, the broker is always in this process
//	kafka topic NAME PARTITIONS
//	kafka grow NAME PARTITIONS
//	kafka send NAME VALUE...
//	kafka has NAME                 wants the topic to exist, or with ! not to
//	kafka read NAME                writes the committed values to standard output
func kafkaCommand(t *testing.T) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		held := ts.Value(brokersKey{}).(**kafkatest.Cluster)
		number := func() int {
			n, err := strconv.Atoi(args[2])
			ts.Check(err)
			return n
		}
		switch c := *held; args[0] {
		case "start":
			if len(args) == 1 {
				*held = kafkatest.Start(scriptTest{t, ts})
			} else {
				*held = kafkatest.Fake(scriptTest{t, ts}, kfake.EnableSASL(), kfake.Superuser("PLAIN", args[1], args[2]))
			}
			ts.Setenv("BROKERS", (*held).List())
			ts.Setenv("T", (*held).Name(""))
		case "topic":
			c.Topic(args[1], number())
		case "grow":
			grown, err := c.Admin.UpdatePartitions(t.Context(), number(), c.Name(args[1]))
			ts.Check(err)
			ts.Check(grown.Error())
			eventually(t, "the partitions show", func() bool { return len(c.Ends(c.Name(args[1]))) == number() })
		case "send":
			c.ProduceValues(c.Name(args[1]), 0, args[2:]...)
		case "has":
			if c.HasTopic(c.Name(args[1])) == negated {
				ts.Fatalf("whether topic %s exists is %v", args[1], negated)
			}
		case "read":
			_, err := ts.Stdout().Write([]byte(strings.Join(kafkatest.Values(c.Read(c.Name(args[1]))), "\n") + "\n"))
			ts.Check(err)
		default:
			ts.Fatalf("kafka has no command %s", args[0])
		}
	}
}
