// Package parity checks that worker processes give the results of the embedded runtime.
package parity

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

// Example is [Check] for the example under test, with its own spec and sample.
func Example(t *testing.T, build func(*weir.Pipeline), options ...e2e.Option) {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	dir, err := os.Getwd()
	check(t, err)
	t.Chdir("../..") // the paths in an example's spec start at the repository's root
	Check(t, build, append([]e2e.Option{e2e.Program(dir), weirtest.SpecFile(filepath.Join(dir, "spec.yaml"))}, options...)...)
}

// Check runs a pipeline to its end twice: embedded, on the files of lines that the spec binds its sources
// to, and as a cluster, with each file in a partition. Each sink must get the same bytes, in any order,
// and the dead letters must be the same but for where they say they are from.
func Check(t *testing.T, build func(*weir.Pipeline), options ...e2e.Option) *e2e.Cluster {
	t.Helper()
	settings, names := specOf(t, build, options)
	want := runEmbedded(t, build, settings, names.Sinks)
	for _, name := range names.Sources {
		options = append(options, inputOf(t, name, settings.Sources[name].From)...)
	}
	c := e2e.Run(t, build, options...)
	for _, name := range names.Sinks {
		if name == deadletter.Sink {
			checkLetters(t, c.DeadLetters(), want[name])
			continue
		}
		if len(want[name]) == 0 {
			t.Errorf("the embedded runtime wrote nothing to sink %q, so the input does not test it", name)
		}
		e2e.Output(c, weir.NewSink(name, codec.Text())).AnyOrder(want[name]...)
	}
	return c
}

func specOf(t *testing.T, build func(*weir.Pipeline), options []e2e.Option) (*spec.Spec, spec.Names) {
	t.Helper()
	var given testkit.Settings
	for _, option := range options {
		option(&given)
	}
	settings, err := given.LoadSpec()
	check(t, err)
	built, err := plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
	check(t, err)
	check(t, built.Wire(settings))
	return settings, built.Names()
}

// runEmbedded returns the lines of each sink.
func runEmbedded(t *testing.T, build func(*weir.Pipeline), settings *spec.Spec, sinks []string) map[string][]string {
	t.Helper()
	dir, settings := t.TempDir(), settings.Clone()
	for _, name := range sinks {
		check(t, settings.Set("sinks."+name+".to", filepath.Join(dir, name)))
	}
	job, err := app.Start(t.Context(), "embedded", build, app.Config{Spec: settings})
	check(t, err)
	check(t, job.Wait())
	written := map[string][]string{}
	for _, name := range sinks {
		written[name] = linesOf(t, filepath.Join(dir, name))
	}
	return written
}

func inputOf(t *testing.T, name, glob string) []e2e.Option {
	t.Helper()
	paths, err := filepath.Glob(glob)
	check(t, err)
	source := weir.NewSource(name, codec.Text()) // which passes any line on as it is
	options := []e2e.Option{weirtest.Partitions(source, max(len(paths), testkit.DefaultPartitions))}
	for partition, path := range paths {
		options = append(options, weirtest.InputTo(source, partition, linesOf(t, path)...))
	}
	return options
}

func checkLetters(t *testing.T, got weirtest.Letters, lines []string) {
	t.Helper()
	want := make([]deadletter.Letter, len(lines))
	for i, line := range lines {
		check(t, codec.JSON[deadletter.Letter]().Decode([]byte(line), &want[i]))
	}
	got.With(cmpopts.IgnoreFields(deadletter.Letter{}, "ID", "File", "Line", "Partition", "Offset")).AnyOrder(want...)
}

func linesOf(t *testing.T, path string) (lines []string) {
	t.Helper()
	content, err := os.ReadFile(path)
	if !os.IsNotExist(err) { // as that of a sink which got nothing may be
		check(t, err)
	}
	for line := range strings.Lines(string(content)) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
