package main

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

func TestCountGoesOnFromItsState(t *testing.T) {
	h := weirtest.Func(t, count, weirtest.Uses(seen))
	seen.Set(h.State("weir"), 41)
	h.Process("weir", "weir").InOrder(Count{"weir", 42})
	h.Process("river", "river").InOrder(Count{"river", 1})
}

func TestLinesAreSplitAtAnyWhiteSpace(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.SpecFile("spec.yaml"), weirtest.Input(Lines, " a\tb  a ", "", "A a,"))
	weirtest.Output(r, Counts).PerKey(func(c Count) any { return c.Word },
		Count{"a", 1}, Count{"a", 2}, Count{"b", 1}, Count{"A", 1}, Count{"a,", 1})
}

func TestCountsSurviveACrash(t *testing.T) {
	r := weirtest.Start(t, Build)
	weirtest.Send(r, Lines, "to be")
	r.Crash()
	weirtest.Send(r, Lines, "to")
	weirtest.Output(r, Counts).InOrder(Count{"to", 1}, Count{"be", 1}, Count{"to", 2})
}

func TestEachWordCountsOnceAcrossPartitionsAndCrashes(t *testing.T) {
	r := weirtest.Start(t, Build)
	weirtest.SendTo(r, Lines, 0, "a")
	r.CrashAtCommit(1)
	weirtest.SendTo(r, Lines, 1, "a a")
	weirtest.Output(r, Counts).InOrder(Count{"a", 1}, Count{"a", 2}, Count{"a", 3})
}

func TestProgramCountsTheSample(t *testing.T) {
	t.Chdir("../..")
	settings, err := spec.Load("examples/wordcount/spec.yaml")
	check(t, err)
	var stdout bytes.Buffer
	job, err := app.Start(t.Context(), "wordcount", Build, app.Config{Spec: settings, Stdout: &stdout})
	check(t, err)
	check(t, job.Wait())

	got, want := map[string][]int64{}, map[string][]int64{}
	for line := range bytes.Lines(stdout.Bytes()) {
		var c Count
		check(t, json.Unmarshal(line, &c))
		got[c.Word] = append(got[c.Word], c.Count)
	}
	sample, err := os.ReadFile("examples/wordcount/sample.txt")
	check(t, err)
	for word := range strings.FieldsSeq(string(sample)) {
		want[word] = append(want[word], int64(len(want[word])+1))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("each word's counts (-want +got):\n%s", diff)
	}
	if record := `{"word":"the","count":5}` + "\n"; !strings.Contains(stdout.String(), record) {
		t.Errorf("the output has no line %s", record)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
