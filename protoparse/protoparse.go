// Package protoparse is a function for rows that carry a protobuf message in one of their columns.
//
// A [Parser] takes the column that its [Params] name, parses it, and calls one of two hooks: one for
// messages, and one for the rows that hold none.
package protoparse

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/codec/protobuf"
)

// Settings are the parameters of a step that parses.
type Settings struct {
	// DataColumn names the column that holds the message.
	DataColumn string `yaml:"data_column"`
}

// Validate refuses settings under which no row could parse.
func (s Settings) Validate() error {
	if s.DataColumn == "" {
		return errors.New("data_column is empty; name the column that holds the message")
	}
	return nil
}

// Params must be among the [weir.Uses] of each step that runs a [Parser].
var Params = weir.NewParams(Settings{DataColumn: "data"})

// A Parser parses messages of type M, in a step with keys of type K and output of type O.
// It keeps nothing from row to row, so all tasks can share one.
type Parser[K, O any, M proto.Message] struct {
	codec    codec.Codec[M]
	parsed   func(*weir.Context[K, O], M) error
	unparsed func(*weir.Context[K, O], Row, error) error
}

// New returns a parser that gives each message to a hook, which may keep it. An error from the hook
// fails the work as that of any function does, and is never taken for a fault of the row.
func New[K, O any, M proto.Message](parsed func(c *weir.Context[K, O], message M) error) *Parser[K, O, M] {
	return &Parser[K, O, M]{codec: protobuf.Codec[M](), parsed: parsed}
}

// OnUnparsed sets the hook for a row whose column is missing or null, or is not a message in base64.
// Without one, such a row is a dead letter. It returns p, and must be called before the run starts.
func (p *Parser[K, O, M]) OnUnparsed(unparsed func(c *weir.Context[K, O], row Row, why error) error) *Parser[K, O, M] {
	p.unparsed = unparsed
	return p
}

// Process is the function to give to [weir.ProcessFunc]. An empty string is a message of defaults,
// unless M has required fields.
func (p *Parser[K, O, M]) Process(c *weir.Context[K, O], row Row) error {
	if row == nil {
		c.Reject("the record is null, and not an object")
		return nil
	}
	if checker, ok := p.codec.(codec.Checker); ok && checker.Check() != nil {
		return checker.Check() // M is at fault, not the row
	}
	message, why := p.parse(row, Params.Get(c).DataColumn)
	switch {
	case why == nil:
		return p.parsed(c, message)
	case p.unparsed != nil:
		return p.unparsed(c, row, why)
	}
	c.Reject(why.Error())
	return nil
}

func (p *Parser[K, O, M]) parse(row Row, column string) (message M, err error) {
	data, err := row.Bytes(column)
	if err != nil {
		return message, err
	}
	if err := p.codec.Decode(data, &message); err != nil {
		return message, fmt.Errorf("column %q: %w", column, err)
	}
	return message, nil
}
