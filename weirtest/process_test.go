package weirtest_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/weirstream/weir/weirtest"
)

// here prints where it is called from, which is where a failure is about to be reported.
func here(t *testing.T) *testing.T {
	_, _, line, _ := runtime.Caller(1)
	fmt.Printf("expected at process_test.go:%d\n", line)
	return t
}

// Each of these fails once, on its one line.
var failingTests = []func(t *testing.T){
	func(t *testing.T) { aba(here(t)).InOrder() },
	func(t *testing.T) { aba(here(t)).AnyOrder() },
	func(t *testing.T) { aba(here(t)).Empty() },
	func(t *testing.T) { aba(here(t)).PerPartition(nil) },
	func(t *testing.T) { aba(here(t)).PerKey(wordOf) },
	func(t *testing.T) { aba(here(t)).Each(0, func(count) bool { return true }) },
	func(t *testing.T) { aba(here(t)).Golden("testdata/absent.golden") },
	func(t *testing.T) { weirtest.Start(here(t), counting).DeadLetters().Reasons("late") },
	func(t *testing.T) { weirtest.Send(weirtest.Start(here(t), eachWord(returnError)), words, "a") },
	func(t *testing.T) { weirtest.SendTo(weirtest.Start(here(t), counting), words, 9, "a") },
	func(t *testing.T) { weirtest.Run(here(t), counting, weirtest.Input(numbers, 1)) },
	func(t *testing.T) { weirtest.Run(here(t), rejecting, weirtest.Input(words, "a")) },
	func(t *testing.T) { weirtest.Start(here(t), counting, weirtest.Input(words, "a")).Upgrade(copying) },
	func(t *testing.T) { weirtest.Start(here(t), counting).State("count", 1) },
	func(t *testing.T) { weirtest.Func(here(t), returnError).Process("a", "a") },
	func(t *testing.T) { weirtest.Func(here(t), reject).Process("a", "a") },
}

func TestFailureIsReportedAtTheTestsOwnLine(t *testing.T) {
	const inChild = "WEIRTEST_FAIL_ON_PURPOSE"
	if os.Getenv(inChild) != "" {
		for _, test := range failingTests {
			t.Run("", test)
		}
		return
	}
	t.Parallel()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), inChild+"=1")
	output, _ := child.CombinedOutput()
	places := func(pattern string) (found []string) {
		for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(output, -1) {
			found = append(found, string(match[1]))
		}
		return found
	}
	expected := places(`expected at (\S+)`)
	if len(expected) != len(failingTests) {
		t.Fatalf("not every test ran:\n%s", output)
	}
	equal(t, places(`(?m)^ +(\w+\.go:\d+): `), expected)
}

func TestImportsAreLight(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(output), "weir/internal/local\n") {
		t.Fatalf("go list: %v\n%s", err, output)
	}
	heavy := regexp.MustCompile(`(?im)^.*(pebble|franz-go|kafka|grpc|opentelemetry\.io/otel/(sdk|exporters)).*$`)
	equal(t, heavy.FindAllString(string(output), -1), nil)
}
