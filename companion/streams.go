package companion

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/companion/internal/flowpb"
	"github.com/weirstream/weir/companion/internal/row"
)

// A stream is one that Python knows by name. On the wire it has a number: outputs count from 1, since
// Python gives 0 to a name that it does not know, and the inputs follow them.
type stream struct {
	name   string
	schema *row.Schema
}

// An output is a stream that Python writes.
type output struct {
	stream
	// open sets the schema and emit, once all the options are known.
	open func(*settings, *output)
	emit func(c weir.KeyScope, data []byte) error
}

func outputOf[T any](name string, emit func(weir.KeyScope, T)) output {
	return output{stream: stream{name: name}, open: func(s *settings, o *output) {
		rows, err := row.For[T](s.valueColumn)
		s.check(fmt.Sprintf("stream %q", name), err)
		o.schema, o.emit = rows.Schema, func(c weir.KeyScope, data []byte) error {
			var record T
			if err := rows.Decode(data, &record); err != nil {
				return fmt.Errorf("a message that Python made for stream %q is no %T: %w", name, record, err)
			}
			emit(c, record)
			return nil
		}
	}}
}

// inputs is the streams that Python reads.
type inputs struct {
	streams []stream
	// fields has one for each stream, or is nil if the record itself is the message.
	fields []row.Field
}

func inputsOf[I any](s *settings) (in inputs) {
	const what = "its input"
	t := reflect.TypeFor[I]()
	rows, err := row.For[I](s.valueColumn)
	if s.check(what, err); !s.hasInputPerField {
		return inputs{streams: []stream{{s.input, rows.Schema}}}
	}
	wrongShape := fmt.Errorf("InputPerField needs a struct of pointers, which %v is not", t)
	if t.Kind() == reflect.Struct {
		in.fields, _ = row.Fields(t) // its error is noted above
	}
	if len(in.fields) == 0 {
		s.check(what, wrongShape)
	}
	for _, f := range in.fields {
		if f.Type.Kind() != reflect.Pointer {
			s.check(what, wrongShape)
		}
		schema, err := row.SchemaOf(f.Type, s.valueColumn)
		s.check(what, err)
		in.streams = append(in.streams, stream{f.Column, schema})
	}
	return in
}

// encode returns the row of a record, and the index of its stream.
func (in *inputs) encode(record reflect.Value) (data []byte, index int, err error) {
	message, set := record, 0
	for i := range in.fields {
		if field := record.FieldByIndex(in.fields[i].Index); !field.IsNil() {
			message, index = field, i
			set++
		}
	}
	if in.fields != nil && set != 1 {
		return nil, 0, fmt.Errorf("it has %d fields set, and InputPerField needs one", set)
	}
	data, err = in.streams[index].schema.Append(make([]byte, 0, 32), message)
	return data, index, err
}

// describe lists the streams for a job.
func describe(outputs []output, in inputs) (described []*flowpb.Stream, err error) {
	var all []stream
	for _, o := range outputs {
		all = append(all, o.stream)
	}
	isTaken := map[string]bool{}
	for i, s := range append(all, in.streams...) {
		if isTaken[s.name] {
			err = errors.Join(err, fmt.Errorf("two are named %q", s.name))
		}
		isTaken[s.name] = true
		described = append(described, &flowpb.Stream{Name: &s.name, Number: new(int64(i + 1)), Schema: s.schema.YSON()})
	}
	return described, err
}
