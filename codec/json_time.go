package codec

import (
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirstream/weir/internal/formats/times"
)

// A jsonTimes holds the options that read times which are not RFC 3339. Their hook slows every field,
// so a record gets them only once it has failed without, or if the spec gives a format.
type jsonTimes struct {
	hasFormat                    bool
	options, exactIntegerOptions json.Options
}

var usualTimes = newJSONTimes(times.Usual)

func newJSONTimes(parser *times.Parser) *jsonTimes {
	hook := json.UnmarshalFromFunc(func(d *jsontext.Decoder, t *time.Time) error { return readTime(parser, d, t) })
	both := json.JoinUnmarshalers(hook, json.UnmarshalFromFunc(readExactInteger))
	return &jsonTimes{
		hasFormat:           parser.HasFormat(),
		options:             json.JoinOptions(jsonOptions, json.WithUnmarshalers(hook)),
		exactIntegerOptions: json.JoinOptions(jsonOptions, json.WithUnmarshalers(both)),
	}
}

// ReadingTimes is how a source's settings reach its codec.
func (c *jsonCodec[T]) ReadingTimes(parser *times.Parser) Codec[T] {
	return &jsonCodec[T]{c.jsonSurvey, newJSONTimes(parser)}
}

func isAboutTime(err error) bool {
	e, ok := err.(*json.SemanticError)
	return ok && e.GoType == timeType
}

// A timeError says all there is to say of a time, so it is neither reworded nor cut.
type timeError struct{ error }

func readTime(parser *times.Parser, d *jsontext.Decoder, t *time.Time) error {
	parse := parser.Parse
	switch d.PeekKind() {
	case '"':
	case '0':
		parse = parser.ParseNumber
	default:
		return errors.ErrUnsupported // leaves the value to the library
	}
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	if *t, err = parse(token.String()); err != nil {
		return timeError{err}
	}
	return nil
}
