package app

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/deadletter"
)

const (
	standardInput  = "standard input"
	standardOutput = "standard output"
	standardError  = "standard error"
	discard        = "discard:"
)

// An endpoint is what a source or sink is bound to.
type endpoint struct {
	// name is the source's or sink's, and where is what messages call the other end.
	name, where string
	kind        endpointKind
	// place is the file at the other end, if there is one or may come to be.
	place place
}

type endpointKind int

const (
	// kindOpaque is discard, a table in Postgres, or a connector of the host program.
	kindOpaque endpointKind = iota
	// kindFile is a regular file or a glob, whose path is where.
	kindFile
	// kindSpecial is a FIFO or a device, whose path is where.
	kindSpecial
	// kindStandard is a standard stream.
	kindStandard
	// kindTopic is a topic, whose name is where.
	kindTopic
)

func (e endpoint) isStream() bool { return e.kind == kindSpecial || e.kind == kindStandard }

type input struct {
	endpoint
	connect.Source
}

type output struct {
	endpoint
	connect.Sink
}

// bind gives each source and sink its connector.
func (s *setup) bind() error {
	names := s.pipeline.Names()
	errs := []error{checkConnectors("source", s.Sources, names.Sources), checkConnectors("sink", s.Sinks, names.Sinks)}
	for _, name := range names.Sources {
		if err := s.bindSource(name); err != nil {
			errs = append(errs, fmt.Errorf("source %q: %w", name, err))
		}
	}
	for _, name := range names.Sinks {
		if err := s.bindSink(name); err != nil {
			errs = append(errs, fmt.Errorf("sink %q: %w", name, err))
		}
	}
	return errors.Join(append(errs, s.bindExternalState())...)
}

func checkConnectors[C any](noun string, connectors map[string]C, declared []string) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(connectors)) {
		if !slices.Contains(declared, name) {
			errs = append(errs, fmt.Errorf("a connector is given for %s %q, but the pipeline declares only %s",
				noun, name, strings.Join(declared, ", ")))
		}
	}
	return errors.Join(errs...)
}

func (s *setup) bindSource(name string) error {
	from := s.pipeline.Spec.Sources[name].From
	var in input
	switch {
	case s.pipeline.Spec.Sources[name].Start != "":
		return fmt.Errorf("sources.%s.start is for topics, and would be ignored: remove it", name)
	case s.Sources[name] != nil:
		in.Source = s.Sources[name]
	case from == "":
		s.unbound = append(s.unbound, fmt.Errorf("source %q is not bound: add --source %[1]s=FILE", name))
		return nil
	case schemeOf(from) != "":
		return unsupported(from, "a file, a glob or -")
	case from == "-" || from == "/dev/stdin" || from == "/dev/fd/0":
		in = input{standardEndpoint(standardInput, s.Stdin), file.StreamSource(standardInput, s.Stdin)}
	default:
		in = input{pathEndpoint(filepath.Clean(from)), file.Source(from)}
	}
	if in.name = name; in.isStream() && s.State != "" {
		return fmt.Errorf("%s cannot be read again after a crash, so it cannot be used with --state: save it to a file first", in.where)
	}
	if framed, ok := in.Source.(connect.FramedSource); ok {
		format := s.pipeline.SourceFormat(name)
		if _, err := format.Framing(in.where); err != nil {
			return fmt.Errorf("%s: %w", in.where, err)
		}
		in.Source = framed.Framed(format.Framing)
	}
	s.inputs = append(s.inputs, in)
	return nil
}

func (s *setup) bindSink(name string) error {
	to := s.pipeline.Spec.Sinks[name].To
	if to == "" {
		to = s.defaultFor(name)
	}
	var out output
	switch {
	case s.Sinks[name] != nil:
		out.Sink = s.Sinks[name]
	case to == "":
		s.unbound = append(s.unbound, s.unboundSink(name))
		return nil
	case to == discard:
		out.where, out.Sink = discard, connect.Discard
	case isPostgres(to):
		return s.bindPostgresSink(name, to)
	case schemeOf(to) != "":
		return unsupported(to, "a file, -, postgres://... or "+discard)
	case to == "-" || to == "/dev/stdout" || to == "/dev/fd/1":
		out = standardSink(standardOutput, s.Stdout)
	case to == "/dev/stderr" || to == "/dev/fd/2":
		out = standardSink(standardError, s.Stderr)
	default:
		out = output{endpoint: pathEndpoint(to), Sink: file.Sink(to, s.Overwrite)}
		if err := checkOutputName(out.endpoint); err != nil {
			return err
		}
	}
	if out.name = name; out.isStream() && s.State != "" {
		return fmt.Errorf("%s cannot be resumed after a crash, so it cannot be used with --state: name a file, or %s", out.where, discard)
	}
	if framed, ok := out.Sink.(connect.FramedSink); ok {
		framing, err := s.pipeline.SinkFormat(name).FitTo(out.where)
		if err != nil {
			return fmt.Errorf("%s: %w", out.where, err)
		}
		out.Sink = framed.Framed(framing)
	}
	s.outputs = append(s.outputs, out)
	return nil
}

// defaultFor returns where a sink goes if it is unbound, or "" if it must be bound.
func (s *setup) defaultFor(sink string) string {
	switch {
	case sink == deadletter.Sink && s.State != "":
		return filepath.Join(s.State, deadLettersFile)
	case sink == deadletter.Sink:
		return "/dev/stderr"
	case len(s.pipeline.Sinks) == 1 && s.State == "":
		return "-"
	}
	return ""
}

func (s *setup) unboundSink(name string) error {
	if len(s.pipeline.Sinks) == 1 {
		return fmt.Errorf("sink %q is not bound, and standard output cannot be used with --state: add --sink %[1]s=FILE", name)
	}
	return fmt.Errorf("sink %q is not bound: add --sink %[1]s=FILE, or --sink %[1]s=%s to drop its records", name, discard)
}

func standardSink(where string, stream io.Writer) output {
	return output{endpoint: standardEndpoint(where, stream), Sink: file.StreamSink(where, stream)}
}

func standardEndpoint(where string, stream any) endpoint {
	return endpoint{where: where, kind: kindStandard, place: placeBehind(stream)}
}

func pathEndpoint(path string) endpoint {
	e := endpoint{where: path, kind: kindFile, place: locate(path)}
	if !file.Replayable(path) && !e.place.isFolder() { // a folder gets an error of its own
		e.kind = kindSpecial
	}
	return e
}

func checkOutputName(e endpoint) error {
	switch {
	case e.place.isFolder() || strings.HasSuffix(filepath.ToSlash(e.where), "/"):
		return fmt.Errorf("%s is a folder: name a file in it", e.where)
	case strings.EqualFold(filepath.Ext(e.where), ".gz"):
		return fmt.Errorf("%s would not be compressed: drop the .gz and compress the finished file, "+
			"or write to standard output and pipe it through gzip", e.where)
	case !e.place.exists() && strings.ContainsAny(filepath.Base(e.where), "*?"):
		return fmt.Errorf("%s is a glob, but a sink writes one file: name it", e.where)
	}
	return nil
}

// schemeOf returns the start of a binding that is not a path, such as "kafka:" or "postgres://".
func schemeOf(where string) string {
	scheme, rest, found := strings.Cut(where, ":")
	scheme = strings.ToLower(scheme)
	switch {
	case connectionString.MatchString(where):
		return "postgres:"
	case !found || len(scheme) < 2 || strings.Trim(scheme, "abcdefghijklmnopqrstuvwxyz0123456789+-") != "": // C://x is a path
		return ""
	case strings.HasPrefix(rest, "//"):
		return scheme + "://"
	case slices.Contains([]string{"kafka", "postgres", "postgresql", "discard"}, scheme):
		return scheme + ":"
	}
	return ""
}

// unsupported shows no more of a binding than its scheme, since the rest may hold a password.
func unsupported(where, choices string) error {
	switch scheme := schemeOf(where); {
	case where == discard:
		return fmt.Errorf("%s cannot be read: use %s", discard, choices)
	case scheme == kafkaScheme && !strings.HasPrefix(where, kafkaScheme):
		return fmt.Errorf("%s is written in lower case", kafkaScheme)
	case strings.HasPrefix(scheme, kafkaScheme):
		return errors.New("a topic needs brokers: add --brokers HOST:PORT, and bind it as kafka:TOPIC")
	case strings.HasPrefix(scheme, discard):
		return fmt.Errorf("%s is written in lower case, with nothing after it", discard)
	case isPostgres(where):
		return fmt.Errorf("a table in Postgres cannot be a source: use %s", choices)
	default:
		return fmt.Errorf("%s is not supported by this release: use %s", scheme, choices)
	}
}

func (s *setup) sources() map[string]connect.Source {
	byName := make(map[string]connect.Source, len(s.inputs))
	for _, in := range s.inputs {
		byName[in.name] = in.Source
	}
	return byName
}

func (s *setup) sinks() map[string]connect.Sink {
	byName := make(map[string]connect.Sink, len(s.outputs))
	for _, out := range s.outputs {
		byName[out.name] = out.Sink
	}
	return byName
}
