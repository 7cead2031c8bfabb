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
	`{"hit_id":"h1","payload":"p1","clicked":true}`,
	`{"hit_id":"h2","payload":"p2","clicked":false}`,
	`{"hit_id":"h5","payload":"p5","clicked":true}`,
}

// run returns the sorted rows, and the number of dead letters by reason.
func run(t *testing.T, overrides ...string) ([]string, app.Tally) {
	t.Helper()
	result := sample.Run(t, "clickjoin", Build, overrides...)
	return slices.Sorted(slices.Values(result.Rows)), result.DeadLetters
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
					lines := sample.Lines(t, source)
					random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
					overrides = append(overrides, sample.InFiles(t, source, lines, files))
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

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
