// Package sample runs an example on its sample input, for that example's tests.
package sample

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

// A Result is what a run has given.
type Result struct {
	Rows        []string
	Stderr      string
	DeadLetters app.Tally
}

// Run runs an example as its README does, with overrides written as for --set.
func Run(t *testing.T, name string, build func(*weir.Pipeline), overrides ...string) Result {
	t.Helper()
	t.Chdir("../..")
	settings, err := spec.Load("examples/" + name + "/spec.yaml")
	check(t, err)
	for _, override := range overrides {
		path, value, _ := strings.Cut(override, "=")
		check(t, settings.Set(path, value))
	}
	var stdout, stderr bytes.Buffer
	job, err := app.Start(t.Context(), name, build, app.Config{Spec: settings, Stdout: &stdout, Stderr: &stderr})
	check(t, err)
	check(t, job.Wait())
	rows := strings.FieldsFunc(stdout.String(), func(r rune) bool { return r == '\n' })
	return Result{rows, stderr.String(), job.Status().Total.DeadLetters}
}

// Lines returns those of the file name.jsonl, with their ends.
func Lines(t *testing.T, name string) []string {
	t.Helper()
	text, err := os.ReadFile(name + ".jsonl")
	check(t, err)
	return slices.Collect(strings.Lines(string(text)))
}

// InFiles writes lines to so many files, and returns the override that reads them as a source.
func InFiles(t *testing.T, source string, lines []string, files int) string {
	t.Helper()
	dir := t.TempDir()
	for i := range files {
		part := lines[i*len(lines)/files : (i+1)*len(lines)/files]
		check(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".jsonl")), []byte(strings.Join(part, "")), 0o600))
	}
	return "sources." + source + ".from=" + filepath.Join(dir, "*.jsonl")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
