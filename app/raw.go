package app

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/formats"
	"github.com/weirstream/weir/internal/graph"
)

// A rawWriter makes, of the records in dead letters, a file that their source can read.
// It leaves out any that would not come back as the record that it was.
type rawWriter struct {
	out    io.Writer
	format formats.Input
	// isStepChosen says that the user wants a step's values, whatever they are.
	isStepChosen bool
	asRead       map[string]bool

	// form is that of the first record that was written, and forms that of each file which has been looked at.
	form    *rawForm
	forms   map[string]*rawForm
	leftOut Tally
}

// A rawForm is how the records lie in a file.
type rawForm struct {
	framing connect.Framing
	header  []byte
}

func newRawWriter(s *setup, filter letterFilter) *rawWriter {
	return &rawWriter{
		out: s.Stdout, format: s.pipeline.SourceFormat(filter.source), isStepChosen: filter.step != "",
		asRead: graph.GivenSourceRecords(s.pipeline.Plan), forms: map[string]*rawForm{}, leftOut: Tally{},
	}
}

func (w *rawWriter) write(l *deadletter.Letter) error {
	record, form := append([]byte(l.Content), l.Binary...), &rawForm{} // past the source, a record is JSON
	if l.Step == "" {
		form = w.formOf(l.File)
	}
	isLines := form != nil && form.framing.Append == nil
	if value := jsontext.Value(record); isLines && bytes.Contains(record, []byte("\n")) && w.format.CodecName() == "json" && value.Compact() == nil {
		record = value
	}
	// A record that is skipped at a step is one that the step made.
	isAsRead := w.asRead[l.Step] && l.Reason != deadletter.Skipped && w.format.CodecName() == "json"
	switch {
	case l.Cut:
		w.leftOut["with only the start of the record"]++
	case l.Step != "" && !isAsRead && !w.isStepChosen:
		w.leftOut[fmt.Sprintf("with a value that the source may not read, which --step %q writes as JSON", l.Step)]++
	case form == nil:
		w.leftOut[fmt.Sprintf("from %s, whose header cannot be read", l.File)]++
	case w.form != nil && (form.framing.Name != w.form.framing.Name || !bytes.Equal(form.header, w.form.header)):
		w.leftOut["in another format than the first, which --step or --reason can choose"]++
	case isLines && (len(record) == 0 || bytes.Contains(record, []byte("\n"))):
		w.leftOut["with a record that is empty or is several lines"]++
	default:
		var framed []byte
		if w.form == nil && form.header != nil {
			framed = form.framing.Append(nil, form.header)
		}
		if w.form = form; isLines {
			framed = append(record, '\n')
		} else {
			framed = form.framing.Append(framed, record)
		}
		_, err := w.out.Write(framed)
		return err
	}
	return nil
}

// formOf returns nil for a CSV file whose header is not to be had. The path is empty for a topic.
func (w *rawWriter) formOf(path string) *rawForm {
	if form, isKnown := w.forms[path]; isKnown {
		return form
	}
	framing, err := w.format.Framing(path)
	form := &rawForm{framing: framing}
	if framing.Header != nil {
		form.header = bytes.TrimRight(headerOf(path, framing), "\r\n")
	}
	if err != nil || framing.Header != nil && form.header == nil {
		form = nil
	}
	w.forms[path] = form
	return form
}

// headerOf reads a file's own header, since its columns may be in any order.
func headerOf(path string, framing connect.Framing) []byte {
	if path == "" { // a topic's rows have the columns that a sink would give them
		return framing.Header
	}
	source, isFramed := file.Source(path).(connect.FramedSource)
	if !isFramed || !file.Replayable(path) {
		return nil
	}
	ctx := context.Background()
	reader, err := source.Framed(func(string) (connect.Framing, error) { return framing, nil }).Open(ctx, path, nil, false)
	if err != nil {
		return nil
	}
	defer func() { _ = reader.Close() }() // it was only read
	var first connect.Batch
	for err == nil && len(first.Items) == 0 {
		err = reader.Read(ctx, &first, 1)
	}
	return bytes.Clone(first.Header)
}

func (w *rawWriter) describeLeftOut() string {
	var lines []string
	for _, why := range slices.Sorted(maps.Keys(w.leftOut)) {
		lines = append(lines, grouped(w.leftOut[why])+" "+why)
	}
	return strings.Join(lines, "\n")
}
