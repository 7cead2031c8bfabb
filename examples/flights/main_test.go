package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/examples/internal/sample"
)

var sampleRows = []string{
	`{"origin":"AMS","day":"2024-03-01","flights":3,"delayed":2,"total_delay":77,"worst_delay":52}`,
	`{"origin":"AMS","day":"2024-03-02","flights":2,"delayed":0,"total_delay":-9,"worst_delay":0}`,
	`{"origin":"LIS","day":"2024-03-01","flights":2,"delayed":1,"total_delay":31,"worst_delay":16}`,
	`{"origin":"LIS","day":"2024-03-02","flights":1,"delayed":0,"total_delay":7,"worst_delay":7}`,
	`{"origin":"OSL","day":"2024-03-01","flights":2,"delayed":0,"total_delay":-8,"worst_delay":-2}`,
	`{"origin":"OSL","day":"2024-03-02","flights":2,"delayed":2,"total_delay":128,"worst_delay":95}`,
}

// run returns the sorted rows, and the number of dead letters by reason.
func run(t *testing.T, overrides ...string) ([]string, app.Tally) {
	t.Helper()
	result := sample.Run(t, "flights", Build, overrides...)
	return slices.Sorted(slices.Values(result.Rows)), result.DeadLetters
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
				lines := sample.Lines(t, "sample")
				rand.New(rand.NewPCG(uint64(files), uint64(tasks))).Shuffle(len(lines), func(i, j int) {
					lines[i], lines[j] = lines[j], lines[i]
				})
				rows, _ := run(t, sample.InFiles(t, "flights", lines, files), fmt.Sprint("runtime.tasks=", tasks))
				equal(t, rows, sampleRows)
			})
		}
	}
}

func TestBadAndLateLinesChangeNoRow(t *testing.T) {
	lines := append(sample.Lines(t, "sample"),
		`{"delay":1,"origin":"AMS"}`+"\n",
		`{"date":"2024-03-02T22:00:00Z","delay":1}`+"\n",
		`{"date":"2024-03-01T12:00:00Z","delay":1,"origin":"AMS"}`+"\n")
	rows, letters := run(t, sample.InFiles(t, "flights", lines, 1), "sources.flights.max_delay=1h")
	equal(t, rows, sampleRows)
	equal(t, letters, app.Tally{"bad-time": 1, "rejected": 1, "late": 1})
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
