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
	`{"hit_id":"h1","payload":"p1","clicked":true}`,
	`{"hit_id":"h2","payload":"p2","clicked":false}`,
	`{"hit_id":"h5","payload":"p5","clicked":true}`,
}

// run runs the program as the README does, with overrides written as for --set. It returns the
// sorted rows, and the number of dead letters by reason.
func run(t *testing.T, overrides ...string) ([]string, app.Tally) {
	t.Helper()
	t.Chdir("../..")
	settings, err := spec.Load("examples/clickjoin/spec.yaml")
	check(t, err)
	for _, override := range overrides {
		path, value, _ := strings.Cut(override, "=")
		check(t, settings.Set(path, value))
	}
	var stdout, stderr bytes.Buffer
	job, err := app.Start(t.Context(), "clickjoin", Build, app.Config{Spec: settings, Stdout: &stdout, Stderr: &stderr})
	check(t, err)
	check(t, job.Wait())
	rows := strings.FieldsFunc(stdout.String(), func(r rune) bool { return r == '\n' })
	return slices.Sorted(slices.Values(rows)), job.Status().Total.DeadLetters
}

func sampleLines(t *testing.T, source string) []string {
	sample, err := os.ReadFile(source + ".jsonl")
	check(t, err)
	return slices.Collect(strings.Lines(string(sample)))
}

// inFiles writes lines to so many files, and returns the override that reads them as a source.
func inFiles(t *testing.T, source string, lines []string, files int) string {
	dir := t.TempDir()
	for i := range files {
		part := lines[i*len(lines)/files : (i+1)*len(lines)/files]
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".jsonl")), []byte(strings.Join(part, "")), 0o600))
	}
	return "sources." + source + ".from=" + filepath.Join(dir, "*.jsonl")
}

func TestProgramJoinsTheSample(t *testing.T) {
	rows, letters := run(t)
	equal(t, rows, sampleRows)
	equal(t, letters.Sum(), 0)
}

func TestRowsDoNotDependOnOrderFilesOrTasks(t *testing.T) {
	for _, files := range []int{1, 3} {
		for _, tasks := range []int{1, 2} {
			t.Run(fmt.Sprintf("%d files, %d tasks", files, tasks), func(t *testing.T) {
				random, overrides := rand.New(rand.NewPCG(uint64(files), uint64(tasks))), []string{fmt.Sprint("runtime.tasks=", tasks)}
				for _, source := range []string{"hits", "actions"} {
					lines := sampleLines(t, source)
					random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
					overrides = append(overrides, inFiles(t, source, lines, files))
				}
				rows, _ := run(t, overrides...)
				equal(t, rows, sampleRows)
			})
		}
	}
}

func TestShowThatIsFurtherOutOfOrderThanTheMaxDelayIsLate(t *testing.T) {
	rows, letters := run(t, "sources.hits.max_delay=1m", "sources.actions.max_delay=4s")
	equal(t, rows, sampleRows[1:])
	equal(t, letters, app.Tally{"late": 1})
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
