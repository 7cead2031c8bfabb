package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

var sampleRows = []string{
	`{"origin":"AMS","day":"2024-03-01","flights":3,"delayed":2,"total_delay":77,"worst_delay":52}`,
	`{"origin":"AMS","day":"2024-03-02","flights":2,"delayed":0,"total_delay":-9,"worst_delay":0}`,
	`{"origin":"LIS","day":"2024-03-01","flights":2,"delayed":1,"total_delay":31,"worst_delay":16}`,
	`{"origin":"LIS","day":"2024-03-02","flights":1,"delayed":0,"total_delay":7,"worst_delay":7}`,
	`{"origin":"OSL","day":"2024-03-01","flights":2,"delayed":0,"total_delay":-8,"worst_delay":-2}`,
	`{"origin":"OSL","day":"2024-03-02","flights":2,"delayed":2,"total_delay":128,"worst_delay":95}`,
}

// run runs the program as the README does, with overrides written as for --set. It returns the
// sorted rows, and the number of dead letters by reason.
func run(t *testing.T, overrides ...string) ([]string, app.Tally) {
	t.Helper()
	t.Chdir("../..")
	settings, err := spec.Load("examples/flights/spec.yaml")
	check(t, err)
	for _, override := range overrides {
		path, value, _ := strings.Cut(override, "=")
		check(t, settings.Set(path, value))
	}
	var stdout, stderr bytes.Buffer
	job, err := app.Start(t.Context(), "flights", Build, app.Config{Spec: settings, Stdout: &stdout, Stderr: &stderr})
	check(t, err)
	check(t, job.Wait())
	return slices.Sorted(strings.FieldsSeq(stdout.String())), job.Status().Total.DeadLetters
}

func sampleLines(t *testing.T) []string {
	sample, err := os.ReadFile("sample.jsonl")
	check(t, err)
	return slices.Collect(strings.Lines(string(sample)))
}

// inFiles writes lines to so many files, and returns the override that reads them.
func inFiles(t *testing.T, lines []string, files int) string {
	dir := t.TempDir()
	for i := range files {
		part := lines[i*len(lines)/files : (i+1)*len(lines)/files]
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".jsonl")), []byte(strings.Join(part, "")), 0o600))
	}
	return "sources.flights.from=" + filepath.Join(dir, "*.jsonl")
}

func TestProgramSumsUpTheSample(t *testing.T) {
	rows, letters := run(t)
	equal(t, rows, sampleRows)
	equal(t, letters.Sum(), 0)
}

func TestRowsDoNotDependOnOrderFilesOrTasks(t *testing.T) {
	for _, files := range []int{1, 3} {
		for _, tasks := range []int{1, 2} {
			t.Run(fmt.Sprintf("%d files, %d tasks", files, tasks), func(t *testing.T) {
				lines := sampleLines(t)
				rand.New(rand.NewPCG(uint64(files), uint64(tasks))).Shuffle(len(lines), func(i, j int) {
					lines[i], lines[j] = lines[j], lines[i]
				})
				rows, _ := run(t, inFiles(t, lines, files), fmt.Sprint("runtime.tasks=", tasks))
				equal(t, rows, sampleRows)
			})
		}
	}
}

func TestBadAndLateLinesChangeNoRow(t *testing.T) {
	lines := append(sampleLines(t),
		`{"delay":1,"origin":"AMS"}`+"\n",
		`{"date":"2024-03-02T22:00:00Z","delay":1}`+"\n",
		`{"date":"2024-03-01T12:00:00Z","delay":1,"origin":"AMS"}`+"\n")
	rows, letters := run(t, inFiles(t, lines, 1), "sources.flights.max_delay=1h")
	equal(t, rows, sampleRows)
	equal(t, letters, app.Tally{"bad-time": 1, "rejected": 1, "late": 1})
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
