package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

var sampleRecords = []string{
	`{"level":"info","text":"started","seen_at_level":1}`,
	`{"level":"warning","text":"disk is 90% full","seen_at_level":1}`,
	`{"level":"info","text":"listening on port 8080","seen_at_level":2}`,
	`{"level":"error","text":"cannot reach the database","seen_at_level":1}`,
	`{"level":"info","text":"stopped","seen_at_level":3}`,
}

// run runs the program as the README does, with overrides written as for --set, and returns its lines.
func run(t *testing.T, overrides ...string) []string {
	t.Helper()
	t.Chdir("../..")
	settings, err := spec.Load("examples/logparser/spec.yaml")
	check(t, err)
	for _, override := range overrides {
		path, value, _ := strings.Cut(override, "=")
		check(t, settings.Set(path, value))
	}
	var stdout, stderr bytes.Buffer
	job, err := app.Start(t.Context(), "logparser", Build, app.Config{Spec: settings, Stdout: &stdout, Stderr: &stderr})
	check(t, err)
	check(t, job.Wait())
	equal(t, stderr.String(), "")
	return strings.Split(strings.TrimSpace(stdout.String()), "\n")
}

func TestProgramParsesTheSample(t *testing.T) { equal(t, run(t), sampleRecords) }

func TestEachFileCountsApartWhateverTheColumn(t *testing.T) {
	sample, err := os.ReadFile("sample.jsonl")
	check(t, err)
	dir := t.TempDir()
	for _, name := range []string{"a.jsonl", "b.jsonl"} {
		check(t, os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(sample, []byte(`"data"`), []byte(`"payload"`)), 0o600))
	}
	got := run(t, "sources.logs.from="+filepath.Join(dir, "*.jsonl"), "steps.parse.params.data_column=payload")
	equal(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(slices.Repeat(sampleRecords, 2))))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
