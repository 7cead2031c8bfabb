// Package csv reads and writes flat structs as the rows of CSV and TSV files, by their JSON names.
//
// A splitter finds a file's header and cuts its rows, in order. Decoders, on any cores, then cut
// rows into cells with encoding/csv and fill structs with csvutil. The rest is what those leave to
// their caller: forgiving how people save files, refusing what is ambiguous, and disarming formulas.
package csv

import (
	"cmp"
	"reflect"
	"sync"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/formats/times"
)

// The names of the two formats. They differ only in what they write.
const (
	Commas = "csv"
	Tabs   = "tsv"
)

// Options say how a source's cells are spelled.
type Options struct {
	// section is where in the spec they are set, for the errors that name a setting.
	section      string
	times        *times.Parser // nil for the usual spellings
	decimalComma bool
}

// NewOptions returns the options of a section of the spec.
func NewOptions(section string, times *times.Parser, decimalComma bool) Options {
	return Options{section: section, times: times, decimalComma: decimalComma}
}

func (o Options) readTime(cell []byte, t *time.Time) (err error) {
	if len(cell) > 0 {
		*t, err = cmp.Or(o.times, times.Usual).Parse(string(cell))
	}
	return err
}

// A Codec has one row for each value. Without a header, the cells are in the order of T's fields.
type Codec[T any] struct {
	*shape
	name               string
	options            Options
	encoders, decoders sync.Pool
}

// New returns the codec with one of the two names. Nothing else of it may be used if Check fails.
func New[T any](name string, options Options) *Codec[T] {
	return &Codec[T]{shape: shapeOf(reflect.TypeFor[T]()), name: name, options: options}
}

// Name returns [Commas] or [Tabs].
func (c *Codec[T]) Name() string { return c.name }

// Check says why T is not a flat struct.
func (c *Codec[T]) Check() error { return c.unfit }

func (c *Codec[T]) delimiter() byte {
	if c.name == Tabs {
		return '\t'
	}
	return ','
}

// Encode appends a row, without the end of its line.
func (c *Codec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	e, ok := c.encoders.Get().(*encoder)
	if !ok {
		e = newEncoder(c.shape, c.delimiter(), c.options.decimalComma)
	}
	defer c.encoders.Put(e)
	return e.encode(dst, v)
}

// Decode reads a row that has no header.
func (c *Codec[T]) Decode(data []byte, v *T) (err error) {
	d, ok := c.decoders.Get().(*Decoder[T])
	if !ok {
		if d, err = c.DecoderFor(c.headerRow(c.delimiter())); err != nil {
			return err
		}
	}
	defer c.decoders.Put(d)
	return d.Decode(data, v)
}

// Framing says how the rows lie in a file.
func (c *Codec[T]) Framing() connect.Framing {
	return connect.Framing{
		Name: c.name, ByLine: true, Header: c.headerRow(c.delimiter()),
		Append:      func(payload, row []byte) []byte { return append(append(payload, row...), '\n') },
		NewSplitter: func(limit int) connect.Splitter { return &splitter{shape: c.shape, limit: limit} },
	}
}
