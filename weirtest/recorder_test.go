package weirtest_test

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// A recorder is a test whose failures are noted instead of reported.
type recorder struct {
	testing.TB
	mu       sync.Mutex
	failures []string
	cleanups []func()
	output   bytes.Buffer
}

func (r *recorder) Cleanup(f func())  { r.cleanups = append(r.cleanups, f) }
func (r *recorder) Output() io.Writer { return &r.output }
func (*recorder) FailNow()            { runtime.Goexit() }

func (r *recorder) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *recorder) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	r.FailNow()
}

// record runs a test and its cleanups, each on a goroutine that FailNow can end.
func record(t *testing.T, test func(testing.TB)) *recorder {
	r := &recorder{TB: t}
	var running sync.WaitGroup
	running.Go(func() { test(r) })
	running.Wait()
	for i := len(r.cleanups) - 1; i >= 0; i-- {
		running.Go(r.cleanups[i])
		running.Wait()
	}
	return r
}

var (
	recordID  = regexp.MustCompile(`[0-9a-f]{16}-[0-9a-f]{32}`)
	codeLine  = regexp.MustCompile(`[^\s:]*?(\w+\.go):\d+( \+0x[0-9a-f]+)?`)
	arguments = regexp.MustCompile(`(?m)^(github\.com/\S+?)\(.*\)$`)
)

// fails checks that a test fails with exactly these messages. Record IDs are written as ID in them,
// places in code as file.go:N, and a stack frame's arguments as (…).
func fails(t *testing.T, test func(t testing.TB), want ...string) {
	t.Helper()
	got := strings.Join(record(t, test).failures, "\n--\n")
	got = arguments.ReplaceAllString(codeLine.ReplaceAllString(recordID.ReplaceAllString(got, "ID"), "$1:N"), "$1(…)")
	if want := strings.Join(want, "\n--\n"); got != want {
		t.Errorf("the test failed with:\n%s\nwant:\n%s", got, want)
	}
}

// A failure is a test that must fail, and its whole message.
type failure struct {
	name string
	test func(t testing.TB)
	want string
}

func allFail(t *testing.T, failures []failure) {
	t.Parallel()
	for _, f := range failures {
		t.Run(f.name, func(t *testing.T) { fails(t, f.test, f.want) })
	}
}
