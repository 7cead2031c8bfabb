package main

import (
	"bytes"
	"fmt"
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
	`{"member_id":12,"page":"/feed","time":"2024-03-01T09:00:04Z","name":"Zoë Okafor","company":"Larch & Sons"}`,
	`{"member_id":20,"page":"/feed","time":"2024-03-01T09:02:00Z","name":"Ivo Marsh","company":"Quillworks"}`,
	`{"member_id":31,"page":"/jobs","time":"2024-03-01T09:00:15Z","name":"","company":""}`,
	`{"member_id":7,"page":"/jobs","time":"2024-03-01T09:00:00Z","name":"Ada Brandt","company":"Northlight Rail"}`,
	`{"member_id":7,"page":"/messages","time":"2024-03-01T09:01:30Z","name":"Ada Brandt","company":"Northlight Rail"}`,
}

// run runs the program as the README does, with overrides written as for --set. It returns the
// sorted rows, and the number of dead letters by reason.
func run(t *testing.T, overrides ...string) ([]string, app.Tally) {
	t.Helper()
	t.Chdir("../..")
	settings, err := spec.Load("examples/pageviews/spec.yaml")
	check(t, err)
	for _, override := range overrides {
		path, value, _ := strings.Cut(override, "=")
		check(t, settings.Set(path, value))
	}
	var stdout, stderr bytes.Buffer
	job, err := app.Start(t.Context(), "pageviews", Build, app.Config{Spec: settings, Stdout: &stdout, Stderr: &stderr})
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

func TestProgramDecoratesTheSample(t *testing.T) {
	rows, letters := run(t)
	equal(t, rows, sampleRows)
	equal(t, letters.Sum(), 0)
}

func TestRowsDoNotDependOnFilesOrTasks(t *testing.T) {
	for _, files := range []int{2, 7} {
		for _, tasks := range []int{1, 3} {
			t.Run(fmt.Sprintf("%d files, %d tasks", files, tasks), func(t *testing.T) {
				rows, _ := run(t, fmt.Sprint("runtime.tasks=", tasks),
					inFiles(t, "page-views", sampleLines(t, "page-views"), files), inFiles(t, "profiles", sampleLines(t, "profiles"), files))
				equal(t, rows, sampleRows)
			})
		}
	}
}

func TestProfileAtTheEndOfALongFileIsLoadedBeforeTheFirstView(t *testing.T) {
	outdated := slices.Repeat([]string{`{"member_id":7,"name":"outdated"}` + "\n"}, 50_000)
	rows, _ := run(t, inFiles(t, "profiles", append(outdated, sampleLines(t, "profiles")...), 1))
	equal(t, rows, sampleRows)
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
