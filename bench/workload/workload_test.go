package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/weirstream/weir/weirtest"
)

// check runs each of a job's sides, in a fresh folder, and compares its output with what is wanted.
func check(t *testing.T, j Job, want Digest) {
	t.Helper()
	if want.Count == 0 {
		t.Fatal("the job is too small to have any output")
	}
	for _, isFloor := range []bool{false, true} {
		if isFloor && !j.Kind.HasFloor() {
			continue
		}
		j.Dir = t.TempDir()
		sides, err := j.Prepare()
		if err != nil {
			t.Fatal(err)
		}
		name, do := "Weir", sides.Weir
		if isFloor {
			name, do = "the floor", sides.Floor
		}
		got, err := do()
		if err == nil && j.Kind == Lines {
			got, err = DigestOfFiles(j.Output())
		}
		if err != nil || got != want {
			t.Errorf("%s gives %v and error %v; want %v", name, got, err, want)
		}
	}
}

func runningCounts(j Job) (want Digest) {
	events, counts := j.Events(), map[string]int64{}
	for i := range j.Records {
		key := events.At(i).Key
		counts[key]++
		want.add(checksum(key, counts[key]))
	}
	return want
}

func TestRunningCounts(t *testing.T) {
	for _, j := range []Job{
		{Kind: Counting, Records: 50_000, Keys: 1000, Seed: 1, Skewed: true},
		{Kind: LargeCounting, Records: 50_000, Keys: 25_000, Seed: 2},
		{Kind: Tests, Records: 100, Keys: 10, Seed: 3, Repeats: 3},
	} {
		t.Run(string(j.Kind), func(t *testing.T) { check(t, j, runningCounts(j)) })
	}
}

func TestWindows(t *testing.T) {
	j := Job{Kind: Windows, Records: 1_100_000, Keys: 1000, Seed: 2, Skewed: true}
	events, counts := j.Events(), map[Event]int64{}
	for i := range j.Records {
		event := events.At(i)
		counts[Event{event.Key, event.Micros / 10e6 * 10e6}]++
	}
	var want Digest
	for window, count := range counts {
		want.add(checksum(window.Key, window.Micros, count))
	}
	check(t, j, want)
}

func TestLines(t *testing.T) {
	j := Job{Kind: Lines, Records: 10_000, Keys: 100, Seed: 3, Input: t.TempDir()}
	if err := j.WriteRequests(3); err != nil {
		t.Fatal(err)
	}
	var want Digest
	events, counts := j.Events(), map[string]int{}
	for i := range j.Records {
		if request := events.RequestAt(i); request.Status == 200 {
			counts[request.User]++
			want.AddBytes(fmt.Appendf(nil, `{"key":%q,"count":%d}`, request.User, counts[request.User]))
		}
	}
	check(t, j, want)
}

func TestSimulationsRunAsOftenAsAsked(t *testing.T) {
	check(t, Job{Kind: Simulations, Records: 20, Keys: 3, Repeats: 7}, Digest{Count: 7})
}

func TestALooseTestCanFail(t *testing.T) {
	runs := 0
	err := repeatTest(3, func(t testing.TB) {
		runs++
		r := weirtest.Start(t, countEvents)
		weirtest.Send(r, eventSource, Event{Key: "a"})
		weirtest.Output(r, countSink).InOrder(Count{"a", 2})
	})
	if err == nil || runs != 1 {
		t.Errorf("a wrong expectation ran %d times and gave error %v", runs, err)
	}
}

func TestUncommittedFilesAreNoOutput(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"part-0", ".part-1.inprogress"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("a\nb\n"), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := DigestOfFiles(dir); err != nil || got.Count != 2 {
		t.Errorf("got %v and error %v; want 2 records", got, err)
	}
}

func TestTheEngineAllocatesNothingPerRecord(t *testing.T) {
	const records = 2_000_000
	for _, kind := range []Kind{Counting, Windows} {
		sides, err := Job{Kind: kind, Records: records, Keys: 1000, Seed: 1, Dir: t.TempDir()}.Prepare()
		if err != nil {
			t.Fatal(err)
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := sides.Weir(); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		// What it does allocate is for the start, and for each batch of thousands.
		if each := float64(after.Mallocs-before.Mallocs) / records; each > 0.02 {
			t.Errorf("%s: %.3f allocations for each record", kind, each)
		}
	}
}
