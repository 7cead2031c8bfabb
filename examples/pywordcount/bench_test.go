//go:build unix

package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/spec"
)

// BenchmarkWords runs the whole program on b.N words of the licence, from a file to a file with durable
// state, and says who used the processor. Starting Python counts, so give it many: -benchtime 1000000x.
func BenchmarkWords(b *testing.B) {
	companiontest.SkipIfMissing(b)
	license, err := os.ReadFile("../../LICENSE")
	check(b, err)
	words, folder := strings.Fields(string(license)), b.TempDir()
	var text strings.Builder
	for i := range b.N {
		const perLine = 10
		if text.WriteString(words[i%len(words)] + " "); i%perLine == perLine-1 {
			text.WriteByte('\n')
		}
	}
	input, settings := filepath.Join(folder, "text.txt"), new(spec.Spec)
	check(b, os.WriteFile(input, []byte(text.String()), 0o600))
	check(b, settings.Set("sources.lines.from", input))
	check(b, settings.Set("sinks.counts.to", filepath.Join(folder, "counts.jsonl")))

	weir, python := cpuSince(b, syscall.RUSAGE_SELF), cpuSince(b, syscall.RUSAGE_CHILDREN)
	b.ResetTimer()
	job, err := app.Start(b.Context(), "pywordcount", Build, app.Config{Spec: settings, State: filepath.Join(folder, "state")})
	check(b, err)
	check(b, job.Wait())

	n, inWeir, inPython := float64(b.N), weir(), python()
	b.ReportMetric(n/b.Elapsed().Seconds(), "records/s")
	b.ReportMetric(inWeir/n, "weir-cpu-ns/op")
	b.ReportMetric(inPython/n, "python-cpu-ns/op")
	b.ReportMetric(100*inPython/(inPython+inWeir), "python-%")
	b.ReportMetric((inPython+inWeir)/float64(b.Elapsed()), "cores")
}

// cpuSince returns what gives the nanoseconds that this process, or its children that have ended, use from now on.
func cpuSince(b *testing.B, who int) func() float64 {
	read := func() int64 {
		var usage syscall.Rusage
		check(b, syscall.Getrusage(who, &usage))
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	start := read()
	return func() float64 { return float64(read() - start) }
}
