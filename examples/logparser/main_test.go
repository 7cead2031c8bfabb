package main

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/examples/internal/sample"
)

var sampleRecords = []string{
	`{"level":"info","text":"started","seen_at_level":1}`,
	`{"level":"warning","text":"disk is 90% full","seen_at_level":1}`,
	`{"level":"info","text":"listening on port 8080","seen_at_level":2}`,
	`{"level":"error","text":"cannot reach the database","seen_at_level":1}`,
	`{"level":"info","text":"stopped","seen_at_level":3}`,
}

func run(t *testing.T, overrides ...string) []string {
	t.Helper()
	result := sample.Run(t, "logparser", Build, overrides...)
	equal(t, result.Stderr, "")
	return result.Rows
}

func TestProgramParsesTheSample(t *testing.T) { equal(t, run(t), sampleRecords) }

func TestEachFileCountsApartWhateverTheColumn(t *testing.T) {
	text, err := os.ReadFile("sample.jsonl")
	check(t, err)
	dir := t.TempDir()
	for _, name := range []string{"a.jsonl", "b.jsonl"} {
		check(t, os.WriteFile(filepath.Join(dir, name), bytes.ReplaceAll(text, []byte(`"data"`), []byte(`"payload"`)), 0o600))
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
