package compat

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/spec"
)

var (
	inputFiles = map[string]string{
		"lines": "lines.jsonl", "packed": "packed.jsonl.gz", "rows": "rows.csv", "array": "array.json", "owners": "owners-*",
	}
	outputFiles = map[string]string{"results": "results.jsonl", "copies": "copies.csv", deadletter.Sink: "state/dead-letters.jsonl"}
)

func TestFolderResumes(t *testing.T) {
	inEachFixture(t, "folder", func(t *testing.T) {
		w := resumingWorld()
		w.finishFolder(t)
		wantLines(t, expectedOutput, folderOutput(t))
		wantLines(t, expectedSpans, w.spans)
	})
}

// This is how a user resumes: on the real clock, and perhaps on another number of cores.
func TestFolderResumesInAProgram(t *testing.T) {
	inEachFixture(t, "folder", func(t *testing.T) {
		before := readOutputs(t)
		job, err := app.Start(t.Context(), pipelineID, build, app.Config{Spec: new(folderSpec(3)), State: "state"})
		check(t, err)
		check(t, job.Wait())
		wantLines(t, expectedOutput, folderOutput(t))
		for sink, text := range readOutputs(t) {
			if !strings.HasPrefix(text, before[sink]) {
				t.Errorf("what sink %s had written has changed", sink)
			}
		}
	})
}

func folderSpec(tasks int) spec.Spec {
	s := spec.Spec{Sources: map[string]spec.Source{}, Sinks: map[string]spec.Sink{}, Runtime: spec.Runtime{Tasks: tasks}}
	for name, path := range inputFiles {
		s.Sources[name] = spec.Source{From: path}
	}
	for name, path := range outputFiles {
		s.Sinks[name] = spec.Sink{To: path}
	}
	return s
}

// runFolder opens the working folder's state for the time of a call, after which nothing is committed.
func (w *world) runFolder(t *testing.T, options pebblestore.Options, use func(*local.Engine)) {
	t.Helper()
	opened, err := pebblestore.Open(filepath.Join("state", "store"), options)
	check(t, err)
	defer func() { check(t, opened.Close()) }()
	config := w.engineConfig()
	config.Pipeline, config.Store, config.Incarnation = w.bind(t, folderSpec(2)), opened, uint64(w.now.Unix())
	config.Sources, config.Sinks = map[string]connect.Source{}, map[string]connect.Sink{}
	for name, path := range inputFiles {
		config.Sources[name] = file.Source(path).(connect.FramedSource).Framed(config.Pipeline.SourceFormat(name).Framing)
	}
	for name, path := range outputFiles {
		framing, err := config.Pipeline.SinkFormat(name).FitTo(path)
		check(t, err)
		config.Sinks[name] = file.Sink(path, false).(connect.FramedSink).Framed(framing)
	}
	engine, err := local.Open(t.Context(), config)
	check(t, err)
	defer func() { check(t, engine.Close()) }()
	use(engine)
}

func (w *world) finishFolder(t *testing.T) {
	t.Helper()
	w.runFolder(t, pebblestore.Options{}, func(e *local.Engine) { check(t, e.Settle()) })
}

func readOutputs(t *testing.T) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for sink, path := range outputFiles {
		texts[sink] = read(t, path)
	}
	return texts
}

func folderOutput(t *testing.T) (lines []string) {
	t.Helper()
	for sink, text := range readOutputs(t) {
		lines = append(lines, outputOf(t, sink, text)...)
	}
	return lines
}

func writeFolder(t *testing.T) {
	var output, spans []string
	t.Run("with no break", func(t *testing.T) {
		t.Chdir(t.TempDir())
		writeInputs(t)
		w := writingWorld()
		w.service.isDown = false
		w.finishFolder(t)
		output, spans = folderOutput(t), w.spans
	})
	writeInputs(t)
	w := writingWorld()
	w.epochRecords = 4
	hasCopied := func(n int) func() bool {
		return func() bool { return strings.Count(read(t, outputFiles["copies"]), "\n") > n }
	}
	// Pebble then has tables that it ingested, a table that it flushed, and commits that are only in its log.
	w.runFolder(t, pebblestore.Options{IngestBytes: 1}, func(e *local.Engine) { check(t, w.move(e)) })
	w.runFolder(t, pebblestore.Options{}, func(e *local.Engine) { w.play(t, hasCopied(16), e) })
	var published map[string]string
	w.runFolder(t, pebblestore.Options{}, func(e *local.Engine) {
		w.play(t, func() bool {
			if hasCopied(22)() {
				return true
			}
			published = readOutputs(t)
			return false
		}, e)
		wantMidRun(t, store.Outbox, e.Store)
	})
	// The crash came as the last epoch was being published: one file has part of a line, and the others nothing.
	published["results"] = read(t, outputFiles["results"])[:len(published["results"])+10]
	for sink, text := range published {
		write(t, outputFiles[sink], text)
	}
	write(t, expectedOutput, asText(output))
	write(t, expectedSpans, asText(without(spans, w.spans)))
}

// writeInputs gives each framing a file. The owners' are read to their ends, which positions also record.
func writeInputs(t *testing.T) {
	write(t, inputFiles["lines"], "not JSON\n"+jsonLines(t, eventsOf(0))+"nor this\n")
	write(t, inputFiles["packed"], jsonLines(t, eventsOf(1)))
	rows := "amount,user,n,at\n"
	for _, e := range eventsOf(2) {
		rows += fmt.Sprintf("%d,%q,%d,%s\n", e.Amount, e.User, e.N, e.At.Format(time.RFC3339Nano))
	}
	write(t, inputFiles["rows"], rows)
	array, err := json.MarshalIndent(eventsOf(3), "", " ")
	check(t, err)
	write(t, inputFiles["array"], string(array))
	write(t, "owners-1.jsonl.gz", jsonLines(t, owners[:2]))
	write(t, "owners-2.jsonl", strings.TrimSuffix(jsonLines(t, owners[2:]), "\n"))
	check(t, os.Mkdir("state", 0o700))
	for _, path := range outputFiles {
		write(t, path, "")
	}
}

func jsonLines[T any](t *testing.T, values []T) string {
	var text strings.Builder
	for _, value := range values {
		check(t, json.NewEncoder(&text).Encode(value))
	}
	return text.String()
}
