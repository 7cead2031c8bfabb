package e2e

import (
	"errors"
	"flag"
	"fmt"
	"slices"

	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/weirtest"
)

var (
	logLevelFlag = flag.String("e2e.log-level", "info", "the workers' log level: debug, info, warn or error")
	keepFlag     = flag.Bool("e2e.keep", false, "keep the workers' folders and logs")
	pauseFlag    = flag.Bool("e2e.pause", false, "wait before each end-to-end test tears down; use it with -v and -timeout 0")
	brokersFlag  = flag.String("e2e.brokers", "", "run end-to-end tests on these Kafka brokers, with commas between them")
)

// An Option is one of this package's, or one of these of [weirtest]: SpecFile, Set, Partitions,
// AllowLoss, Input, InputTo, InputRecords and Timeout. Here Timeout bounds each wait, and is two
// minutes by default.
type Option = weirtest.Option

func option(change func(*testkit.Cluster)) Option {
	return func(s *testkit.Settings) {
		var changed testkit.Cluster // a copy, since each worker may add options of its own
		if s.Cluster != nil {
			changed = *s.Cluster
		}
		change(&changed)
		s.Cluster = &changed
	}
}

// Workers sets how many worker processes there are. The default is 2.
func Workers(n int) Option { return option(func(c *testkit.Cluster) { c.Workers = &n }) }

// Program names the main package to build, as go build takes it. The default is the one under test.
func Program(mainPackage string) Option {
	return option(func(c *testkit.Cluster) { c.Program = mainPackage })
}

// Env sets a variable in the workers' environment, which is otherwise the test's.
// The test reads the spec too, so set one that the spec needs with t.Setenv instead.
func Env(name, value string) Option {
	return option(func(c *testkit.Cluster) { c.Env = append(slices.Clip(c.Env), name+"="+value) })
}

// Brokers runs the test on brokers that it has started itself, whatever the flags say.
func Brokers(addresses ...string) Option {
	return option(func(c *testkit.Cluster) { c.Brokers = addresses })
}

// Faults strikes workers with up to n faults, of the kinds given in turn, or else of all kinds.
//
// The faults are spread over the work, not over time: each is due when its part of the input has
// been processed, and strikes a worker that holds tasks. They strike while the test waits, and the
// test fails if none did so while work was in flight. [Cluster.Faults] lists those that did.
//
// Unless the test sets them, kafka.session_timeout and kafka.transaction_timeout become 2 s, so that
// a fault costs little time, and runtime.epoch_records small enough for the input to take many commits.
func Faults(n int, kinds ...Fault) Option {
	return option(func(c *testkit.Cluster) {
		c.Faults, c.Kinds = &n, nil
		for _, kind := range kinds {
			c.Kinds = append(c.Kinds, string(kind))
		}
	})
}

// When calls a function once a part of the work, above 0 and below 1, is done: to replace a worker, say,
// or to take a service down. It is called while the test waits, on the test's goroutine, and the test
// fails if the work was over first. It changes the same defaults as [Faults].
func When(done float64, do func(*Cluster)) Option {
	return option(func(c *testkit.Cluster) {
		c.Actions = append(slices.Clip(c.Actions), testkit.Action{At: done, Do: func(cluster any) { do(cluster.(*Cluster)) }})
	})
}

// withOptions returns settings with more options applied, or why workers cannot follow them.
func withOptions(s testkit.Settings, options []Option) (testkit.Settings, error) {
	s = s.Clone()
	for _, option := range options {
		option(&s)
	}
	var errs []error
	refuse := func(isWrong bool, format string, args ...any) {
		if isWrong {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	refuse(len(s.Fakes) > 0, "weirtest.Fake cannot reach another process: run a stand-in server, and give its address with weirtest.Set")
	refuse(len(s.Params) > 0, "weirtest.Params cannot reach another process: use weirtest.Set")
	refuse(s.Spec != nil && s.SpecPath == "", "weirtest.Spec cannot reach another process: use weirtest.SpecFile and weirtest.Set")
	refuse(!s.Start.IsZero(), "workers follow the real clock: remove weirtest.Clock")
	refuse(s.AllowFailures, "workers always retry as in production: remove weirtest.AllowFailures")
	refuse(s.Store != nil, "workers keep their state as in production: remove the option that chooses a store")
	refuse(s.Seeds != 0 || len(s.EachRun) > 0, "weirtest.Seeds and weirtest.EachRun are for weirtest.Simulate: remove them")
	c := s.Cluster
	refuse(c.Workers != nil && *c.Workers < 1, "e2e.Workers needs at least 1")
	refuse(c.Faults != nil && *c.Faults < 1, "e2e.Faults needs at least 1 fault")
	for _, kind := range c.Kinds {
		refuse(!slices.Contains(possibleFaults, Fault(kind)), "e2e.Faults cannot make the fault %q on this system: use %q", kind, possibleFaults)
	}
	for _, action := range c.Actions {
		refuse(!(action.At > 0 && action.At < 1), "e2e.When needs a part of the work that is above 0 and below 1, not %v", action.At)
	}
	refuse(!slices.Contains([]string{"debug", "info", "warn", "error"}, *logLevelFlag), "-e2e.log-level %s: use debug, info, warn or error", *logLevelFlag)
	return s, errors.Join(errs...)
}
