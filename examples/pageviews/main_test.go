package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/examples/internal/sample"
)

var sampleRows = []string{
	`{"member_id":12,"page":"/feed","time":"2024-03-01T09:00:04Z","name":"Zoë Okafor","company":"Larch & Sons"}`,
	`{"member_id":20,"page":"/feed","time":"2024-03-01T09:02:00Z","name":"Ivo Marsh","company":"Quillworks"}`,
	`{"member_id":31,"page":"/jobs","time":"2024-03-01T09:00:15Z","name":"","company":""}`,
	`{"member_id":7,"page":"/jobs","time":"2024-03-01T09:00:00Z","name":"Ada Brandt","company":"Northlight Rail"}`,
	`{"member_id":7,"page":"/messages","time":"2024-03-01T09:01:30Z","name":"Ada Brandt","company":"Northlight Rail"}`,
}

// run returns the sorted rows, and the number of dead letters by reason.
func run(t *testing.T, overrides ...string) ([]string, app.Tally) {
	t.Helper()
	result := sample.Run(t, "pageviews", Build, overrides...)
	return slices.Sorted(slices.Values(result.Rows)), result.DeadLetters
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
					sample.InFiles(t, "page-views", sample.Lines(t, "page-views"), files), sample.InFiles(t, "profiles", sample.Lines(t, "profiles"), files))
				equal(t, rows, sampleRows)
			})
		}
	}
}

func TestProfileAtTheEndOfALongFileIsLoadedBeforeTheFirstView(t *testing.T) {
	outdated := slices.Repeat([]string{`{"member_id":7,"name":"outdated"}` + "\n"}, 50_000)
	rows, _ := run(t, sample.InFiles(t, "profiles", append(outdated, sample.Lines(t, "profiles")...), 1))
	equal(t, rows, sampleRows)
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
