package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const wrongFloorVariable = "WEIR_BENCH_TEST_WRONG_FLOOR"

// The test binary stands in for the program as its own child.
func TestMain(m *testing.M) {
	if asked := os.Getenv(orderVariable); asked != "" {
		if os.Getenv(wrongFloorVariable) != "" && strings.Contains(asked, `"IsFloor":true`) {
			asked = strings.Replace(asked, `"Seed":1`, `"Seed":2`, 1)
		}
		exit(obey(asked))
	}
	os.Exit(m.Run())
}

func bench(t *testing.T, args ...string) (string, error) {
	t.Helper()
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	o, err := parseOptions(args)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	err = run(t.Context(), o, &out, io.Discard)
	return out.String(), err
}

func TestWeirRunsAlone(t *testing.T) {
	printed, err := bench(t, "-alone", "-json", "-runs=2", "-scale=0.001", "-only=a,C,E/q5,H,J")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for line := range strings.Lines(printed) {
		var got struct {
			Workload string  `json:"workload"`
			Rate     float64 `json:"weir_per_s"`
			Ratio    float64 `json:"ratio"`
		}
		if err := json.Unmarshal([]byte(line), &got); err != nil || got.Rate <= 0 || got.Ratio != 0 {
			t.Errorf("%s: want a rate and no ratio; error %v", line, err)
		}
		names = append(names, got.Workload)
	}
	if want := []string{"A", "C", "E/q5", "H", "J"}; !slices.Equal(names, want) {
		t.Errorf("ran %q; want %q", names, want)
	}
}

func TestUnequalOutputsGiveNoFigure(t *testing.T) {
	t.Setenv(wrongFloorVariable, "yes")
	printed, err := bench(t, "-alone", "-json", "-runs=1", "-scale=0.001", "-only=A")
	if printed != "" || err == nil || !strings.Contains(err.Error(), "the outputs differ") {
		t.Errorf("printed %q, with error %v", printed, err)
	}
}

func TestAProfileIsWritten(t *testing.T) {
	dir := t.TempDir()
	if _, err := bench(t, "-profile", dir, "-runs=1", "-scale=0.001", "-only=B/skewed"); err != nil {
		t.Fatal(err)
	}
	if profile, err := os.ReadFile(filepath.Join(dir, "B-skewed.prof")); len(profile) == 0 {
		t.Errorf("the profile is empty; error %v", err)
	}
}

func named(t *testing.T, name string) row {
	t.Helper()
	rows, err := chooseRows([]string{name}, false)
	if err != nil {
		t.Fatal(err)
	}
	return rows[0]
}

func TestVerdicts(t *testing.T) {
	took := func(seconds, cpuSeconds float64, peakMiB int64) sample {
		return sample{Seconds: seconds, CPUSeconds: cpuSeconds, peakBytes: peakMiB << 20}
	}
	for _, c := range []struct {
		row                string
		weir, other, floor sample
		want               string
	}{
		{"A", took(1, 2, 100), took(3, 6, 900), sample{}, "met"},
		{"A", took(1, 2, 100), took(2.9, 6, 900), sample{}, "missed"},
		{"A", took(1, 2, 100), sample{}, sample{}, "–"},
		{"D", took(1, 2, 1024), took(9, 6, 900), sample{}, "missed: memory"},
		{"F/C", took(1, 2, 100), took(2, 4, 400), sample{}, "met"},
		{"F/C", took(1, 2, 100), took(2, 3, 399), sample{}, "missed: CPU, memory"},
		{"F/C", took(1, 2, 0), took(2, 4, 0), sample{}, "–"},
		{"G", sample{Seconds: 1, p99: 2 * time.Second}, sample{Seconds: 9, p99: time.Second}, sample{}, "missed"},
		{"H", took(1, 1, 1), took(10, 1, 1), took(0.4, 1, 1), "missed: floor"},
		{"J", took(1, 2, 100), sample{}, sample{}, "met"},
	} {
		r := result{row: named(t, c.row), weir: c.weir, other: c.other, floor: c.floor}
		if got := r.verdict(); got != c.want {
			t.Errorf("%s\nhas verdict %q; want %q", r.asMarkdown(), got, c.want)
		}
	}
}

func TestTheMeanFollowsTheLastQueryIntoTheChart(t *testing.T) {
	var results []result
	for i, ratio := range []float64{0.5, 2, 4, 8, 32} {
		if _, isDue := meanOfQueries(results); isDue {
			t.Fatalf("there is a mean of %d queries", i)
		}
		results = append(results, result{row: named(t, "E/"+string(queries[i])), weir: sample{Seconds: 1}, other: sample{Seconds: ratio}})
	}
	mean, _ := meanOfQueries(results)
	var chart struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(drawChart(append(results, mean)), &chart); err != nil {
		t.Fatal(err)
	}
	if at := slices.Index(chart.Texts, mean.title); at < 0 || chart.Texts[at+1] != "4.00×" {
		t.Errorf("the chart says %q; want a mean of 4", chart.Texts)
	}
}

func TestMediansAreTakenFigureByFigure(t *testing.T) {
	got := medianOf([]sample{{Seconds: 9, CPUSeconds: 2}, {Seconds: 1, CPUSeconds: 3}, {Seconds: 4, CPUSeconds: 1}})
	if got.Seconds != 4 || got.CPUSeconds != 2 {
		t.Errorf("got %v; want 4 s, and 2 s of CPU", got)
	}
}
