package weirtest_test

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/pebbletest"
)

const childVariable = "WEIRTEST_SIMULATE_IN_CHILD"

func isChild() bool { return os.Getenv(childVariable) != "" }

// inChild runs a test again in a process of its own, where it has a real *testing.T that may fail,
// and flags of its own. It returns the output.
func inChild(t *testing.T, flags ...string) string {
	t.Helper()
	program, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	child := exec.CommandContext(t.Context(), program, append(flags, "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")...)
	child.Env = append(os.Environ(), childVariable+"=1")
	output, _ := child.CombinedOutput()
	return string(output)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

// storyOf returns the message of a simulation that fails, and its timeline.
func storyOf(t *testing.T, test func(testing.TB)) (story, timeline string) {
	t.Helper()
	story, path, _ := strings.Cut(strings.Join(record(t, test).failures, "\n"), "\n\nTimeline (go test -artifacts keeps it):\n  ")
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v, after:\n%s", err, story)
	}
	return story, string(page)
}

func TestWholeStory(t *testing.T) {
	t.Parallel()
	story, timeline := storyOf(t, func(t testing.TB) { plantedBugs[0].simulate(t, true) })
	const path = "testdata/story.golden"
	if flag.Lookup("weirtest.update").Value.String() == "true" {
		equal(t, os.WriteFile(path, []byte(story+"\n"), 0o666), nil)
	}
	want, _ := os.ReadFile(path)
	equal(t, story+"\n", strings.ReplaceAll(string(want), "\r\n", "\n"))
	contains(t, timeline, `id="first"`, `class="fault"`, `class="commit"`, "count, task ", "events[", "Likely cause")
}

func TestSeedGivesOneRunOnAnyNumberOfCores(t *testing.T) {
	if isChild() {
		plantedBugs[0].simulate(t, true)
		return
	}
	t.Parallel()
	story := regexp.MustCompile(`(?s)Sent, .*Replay it with:\n[^\n]*`)
	onOne := story.FindString(inChild(t, "-test.cpu=1"))
	contains(t, onOne, "FAULT")
	equal(t, story.FindString(inChild(t, "-test.cpu=8")), onOne)
}

func TestFlagsChooseTheSeeds(t *testing.T) {
	if isChild() {
		weirtest.Simulate(t, counting, weirtest.Input(words, "a"), weirtest.Seeds(3))
		return
	}
	t.Parallel()
	contains(t, inChild(t), "simulated 3 runs")
	contains(t, inChild(t, "-weirtest.seeds=7"), "simulated 7 runs")
	contains(t, inChild(t, "-weirtest.seed=900"), "simulated 1 run ")
	contains(t, inChild(t, "-weirtest.duration=1ns"), "simulated 1 run ")
	contains(t, inChild(t, "-weirtest.duration=1h", "-weirtest.seeds=5"), "simulated 5 runs")
}

func TestSavedFailureIsAlwaysReplayed(t *testing.T) {
	if isChild() {
		input := twelveEvents()
		if os.Getenv("ONE_EVENT") != "" { // which cannot show the bug
			input = input[:1]
		}
		weirtest.Simulate(t, countInField(os.Getenv("MENDED") == ""), input...)
		return
	}
	t.Chdir(t.TempDir())
	contains(t, inChild(t, "-weirtest.save"), "It is saved in testdata")
	t.Setenv("ONE_EVENT", "1")
	contains(t, inChild(t), "gives other results after a fault")
	t.Setenv("MENDED", "1")
	contains(t, inChild(t), "simulated 201 runs")
	equal(t, os.WriteFile(filepath.Join("testdata", "weirtest", t.Name(), "bad.json"), []byte("{"), 0o666), nil)
	contains(t, inChild(t), "cannot replay", "bad.json")
}

func simulateOnA(options ...weirtest.Option) func(testing.TB) {
	return func(t testing.TB) { weirtest.Simulate(t, counting, append(options, weirtest.Input(words, "a"))...) }
}

func invariant(check func(*weirtest.Trial)) weirtest.Option {
	return weirtest.EachRun(func(run *weirtest.Trial) { run.Check(func() error { check(run); return nil }) })
}

func TestMisuseOfSimulate(t *testing.T) {
	allFail(t, []failure{
		{"no input", func(t testing.TB) { weirtest.Simulate(t, counting) }, "Simulate has no records to run on: give it some with weirtest.Input"},
		{"a store", simulateOnA(pebbletest.Store()), "Simulate keeps its state in memory, and takes no other store"},
		{"Given of another source", simulateOnA(invariant(func(run *weirtest.Trial) { weirtest.Given(run, numbers) })),
			`the pipeline does not read source "numbers": it reads ["words"]`},
		{"Written of another sink", simulateOnA(invariant(func(run *weirtest.Trial) { weirtest.Written(run, texts) })),
			`the pipeline does not write sink "texts": it writes ["counts"]`},
		{"Written before the run", simulateOnA(weirtest.EachRun(func(run *weirtest.Trial) { weirtest.Written(run, counts) })),
			"nothing is written before the run: call weirtest.Written in a function given to Check"},
	})
}

func TestInvariantThatPanicsHasAStory(t *testing.T) {
	t.Parallel()
	story, _ := storyOf(t, simulateOnA(invariant(func(*weirtest.Trial) { panic(errors.ErrUnsupported) })))
	contains(t, story, "an invariant does not hold", "unsupported operation")
}
