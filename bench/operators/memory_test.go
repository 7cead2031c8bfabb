package operators

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/bench/workload"
	"github.com/weirstream/weir/internal/headroom"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/window"
)

// A process's peak memory never falls, so each run has its own: this program, with this variable set.
const childVariable = "WEIR_BENCH_MEMORY_RUN"

const rowBytes = 256

// heavyRuns each give as many outputs as their size.
var heavyRuns = map[string]func(j job, size int){
	// With no max_delay, every window is open until the source ends.
	"windows": func(j job, size int) {
		all := j.read("events", workload.NewEvents(size, keys, 1), weir.EventTime(timeOf))
		count(window.Count("step", weir.KeyBy(all, numberOf), window.Tumbling(24*time.Hour)))
	},
	"table": func(j job, size int) {
		type row struct {
			Number int64
			Text   string
		}
		writes := weir.Map(j.read("rows", workload.NewEvents(size, keys, 1)), func(e event) row {
			return row{numberOf(e), strings.Repeat(e.Key, rowBytes/len(e.Key)+1)[:rowBytes]}
		})
		table := weir.NewTable("rows", weir.KeyBy(writes, func(r row) int64 { return r.Number }))
		lookups := weir.KeyBy(j.read("events", workload.NewEvents(size, keys, 2)), numberOf)
		count(weir.Join("step", lookups, table, func(_ event, r row) int64 { return r.Number }))
	},
}

func TestMain(m *testing.M) {
	if order := os.Getenv(childVariable); order == "" {
		m.Run()
	} else if err := runAsChild(order, os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

const statusFile = "/proc/self/status"

// runAsChild does a heavy run, and prints the process's status.
func runAsChild(order, dir string) error {
	var name string
	var size, budget int
	if _, err := fmt.Sscan(order, &name, &size, &budget); err != nil {
		return err
	}
	go headroom.Keep(context.Background()) // as app.Main does
	_, outputs, err := run(dir, spec.Runtime{StateBudget: spec.Bytes(budget)}, func(j job) { heavyRuns[name](j, size) })
	if err != nil {
		return err
	}
	if outputs != int64(size) {
		return fmt.Errorf("there are %d outputs, want %d", outputs, size)
	}
	status, err := os.ReadFile(statusFile)
	fmt.Println(string(status))
	return err
}

// peakMiB returns the most memory that a heavy run had resident.
func peakMiB(tb testing.TB, name string, size, budget int) float64 {
	tb.Helper()
	if _, err := os.Stat(statusFile); err != nil {
		tb.Skipf("this system does not report peak memory: %v", err)
	}
	child := exec.CommandContext(tb.Context(), os.Args[0], tb.TempDir())
	child.Env = append(os.Environ(), fmt.Sprintf("%s=%s %d %d", childVariable, name, size, budget))
	output, err := child.CombinedOutput()
	peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(output)
	if err != nil || peak == nil {
		tb.Fatalf("%v\n%s", err, output)
	}
	kiB, _ := strconv.ParseFloat(string(peak[1]), 64)
	return kiB / 1024
}

func TestEachHeavyRunGivesAllItsOutputWithStateOverItsBudget(t *testing.T) {
	for name := range heavyRuns {
		peakMiB(t, name, 5000, 128<<10)
	}
}

func reportPeak(b *testing.B, name string, size, budget int) {
	var peak float64
	for b.Loop() {
		peak = max(peak, peakMiB(b, name, size, budget))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s")
	b.ReportMetric(peak, "peak-MiB")
	b.ReportMetric(float64(budget>>20), "budget-MiB")
}

// BenchmarkMemory has each run at two sizes. Memory is bounded if their peaks are alike.
func BenchmarkMemory(b *testing.B) {
	const budget = 64 << 20
	b.Run("2M-windows", func(b *testing.B) { reportPeak(b, "windows", 2e6, budget) })
	b.Run("10M-windows", func(b *testing.B) { reportPeak(b, "windows", 10e6, budget) })
	b.Run("table-of-2-budgets", func(b *testing.B) { reportPeak(b, "table", 2*budget/rowBytes, budget) })
	b.Run("table-of-10-budgets", func(b *testing.B) { reportPeak(b, "table", 10*budget/rowBytes, budget) })
	b.Run("10M-windows-in-8-budgets", func(b *testing.B) { reportPeak(b, "windows", 10e6, 8*budget) })
	b.Run("20M-windows-in-16-budgets", func(b *testing.B) { reportPeak(b, "windows", 20e6, 16*budget) })
}
