package formats

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/formats/csv"
	"github.com/weirstream/weir/internal/formats/times"
	"github.com/weirstream/weir/spec"
)

// An Input is a [Source] of any type.
type Input interface {
	Bind(name string, settings spec.Source) error
	Framing(path string) (connect.Framing, error)
	CodecName() string
}

// An Output is a [Sink] of any type.
type Output interface {
	Bind(name string, settings spec.Sink) error
	FitTo(path string) (connect.Framing, error)
}

// A choice is the codec of a source or sink in one run.
type choice[T any] struct {
	// Codec is the pipeline's own until the spec chooses another.
	Codec codec.Codec[T]
	// setting is the key in the spec that chooses, and isSet says that it has.
	setting string
	isSet   bool
}

func (c *choice[T]) bind(setting, name string) error {
	chosen, err := Chosen(c.Codec, name)
	if err != nil {
		return fmt.Errorf("%s: %w", setting, err)
	}
	c.Codec, c.setting, c.isSet = chosen, setting, name != ""
	return nil
}

// CodecName is empty for a codec of the user's own.
func (c *choice[T]) CodecName() string { return nameOf(c.Codec) }

// yielding lists the codecs that give way to a file's name. Text, bytes and a user's own codec may
// be meant for the lines of just such a file.
var yielding = []string{"json", "cbor", "yson", "yson-binary", "protobuf"}

// tableIn returns csv or tsv if a file's name says so and nothing says otherwise, or else "".
func (c *choice[T]) tableIn(path string) string {
	extension := filepath.Ext(strings.TrimSuffix(strings.ToLower(path), ".gz"))
	if name := strings.TrimPrefix(extension, "."); IsTable(name) && !c.isSet && slices.Contains(yielding, nameOf(c.Codec)) {
		return name
	}
	return ""
}

func (c *choice[T]) notTable(name string, why error) error {
	return fmt.Errorf("the file's name says that it is %s, which does not fit (%w); use another file, or set %s=%s if that is what it holds",
		strings.ToUpper(name), why, c.setting, nameOf(c.Codec))
}

// A Source is the format of a source's records. Each file of a glob may have its own.
type Source[T any] struct {
	choice[T]
	options          csv.Options
	allowUndecodable bool
}

// NewSource returns the format of a source with the pipeline's codec.
func NewSource[T any](own codec.Codec[T]) *Source[T] {
	return &Source[T]{choice: choice[T]{Codec: own}}
}

// Bind applies the source's settings.
func (s *Source[T]) Bind(name string, settings spec.Source) error {
	section := "sources." + name
	if err := s.bind(section+".codec", settings.Codec); err != nil {
		return err
	}
	parser, err := times.New(section, settings.TimeFormat, settings.TimeZone)
	if err != nil {
		return err
	}
	s.options, s.allowUndecodable = csv.NewOptions(section, parser, settings.DecimalComma), settings.AllowUndecodable
	timed, readsTimes := s.Codec.(timeReader[T])
	switch {
	case IsTable(settings.Codec):
		s.Codec = csv.New[T](nameOf(s.Codec), s.options)
		return nil
	case readsTimes:
		s.Codec = timed.ReadingTimes(parser)
	}
	switch name := cmp.Or(nameOf(s.Codec), "the pipeline's own"); {
	case s.tableIn(".csv") != "": // some of the files may be CSV
	case settings.DecimalComma:
		return fmt.Errorf("%s: decimal_comma is for CSV and TSV, but the codec is %s; remove it", section, name)
	case !readsTimes && (settings.TimeFormat != "" || settings.TimeZone != ""):
		return fmt.Errorf("%s: time_format and time_zone are for JSON, CSV and TSV, but the codec is %s; remove them", section, name)
	}
	return nil
}

// A timeReader is the JSON codec, whose times the spec can describe.
type timeReader[T any] interface {
	ReadingTimes(*times.Parser) codec.Codec[T]
}

// Framing says how the records lie in a file or stream.
func (s *Source[T]) Framing(path string) (connect.Framing, error) {
	framing, err := s.framing(path)
	if isText := framing.ByLine || slices.Contains([]string{"json", "text"}, s.CodecName()); isText && !s.allowUndecodable {
		framing = refusingOtherEncodings(framing)
	}
	return framing, err
}

func (s *Source[T]) framing(path string) (connect.Framing, error) {
	name := s.tableIn(path)
	switch {
	case name == "" && s.CodecName() == "json":
		return jsonFraming(reflect.TypeFor[T]()), nil
	case name == "":
		return framingOf(s.Codec), nil
	}
	table := csv.New[T](name, s.options)
	if err := table.Check(); err != nil {
		return connect.Framing{}, s.notTable(name, err)
	}
	return table.Framing(), nil
}

// A Decoder decodes as a codec does, but is for one goroutine.
type Decoder[T any] interface {
	Decode(data []byte, v *T) error
}

// DecoderFor returns the decoder of the records in a batch with a header, which may be nil.
func (s *Source[T]) DecoderFor(header []byte) (Decoder[T], error) {
	if header != nil {
		return csv.New[T](csv.Commas, s.options).DecoderFor(header)
	}
	if _, matchesFields := s.Codec.(fieldMatcher); matchesFields {
		return s, nil
	}
	return s.Codec, nil
}

// Decode decodes a record that has no header.
func (s *Source[T]) Decode(data []byte, v *T) error { return Decode(s.Codec, data, v) }

// A Sink is the format of a sink's records.
type Sink[T any] struct{ choice[T] }

// NewSink returns the format of a sink with the pipeline's codec.
func NewSink[T any](own codec.Codec[T]) *Sink[T] { return &Sink[T]{choice[T]{Codec: own}} }

// Bind applies the sink's settings.
func (s *Sink[T]) Bind(name string, settings spec.Sink) error {
	return s.bind("sinks."+name+".codec", settings.Codec)
}

// FitTo fits the codec to the name of the sink's file or stream, and says how the records lie in it.
func (s *Sink[T]) FitTo(path string) (connect.Framing, error) {
	if name := s.tableIn(path); name != "" {
		table, err := Named[T](name)
		if err != nil {
			return connect.Framing{}, s.notTable(name, err)
		}
		s.Codec = table
	}
	return framingOf(s.Codec), nil
}

// Letters is the format of the dead letters, which are always lines of JSON.
var Letters Output = letters{}

type letters struct{}

func (letters) Bind(name string, settings spec.Sink) error {
	if settings.Codec != "" && !strings.EqualFold(settings.Codec, "json") {
		return fmt.Errorf("sinks.%s.codec: dead letters are always JSON; remove the setting", name)
	}
	return nil
}

func (letters) FitTo(path string) (connect.Framing, error) {
	if IsTable(strings.TrimPrefix(filepath.Ext(path), ".")) {
		return connect.Framing{}, errors.New("dead letters are always JSON; name a .jsonl file")
	}
	return connect.Framing{}, nil
}
