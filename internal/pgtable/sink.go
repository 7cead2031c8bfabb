package pgtable

import (
	"context"
	"errors"
	"reflect"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/task"
)

// A Sink writes each record as a row. If the row has all the columns of the table's primary key, it
// replaces the one with that key, and a tombstone deletes it. Otherwise it is appended. The URL can
// insist on either, with mode=upsert or mode=append.
//
// A record that its columns cannot hold is a dead letter.
type Sink struct{ *target }

var (
	_ connect.Shared   = (*Sink)(nil)
	_ connect.Encoding = (*Sink)(nil)
)

// NewSink returns a sink for values of a struct type. It does not connect yet, and is the caller's to close.
func NewSink(url string, row reflect.Type) (*Sink, error) {
	t, err := newTarget(url, asSink, nil, row)
	if err != nil {
		return nil, err
	}
	return &Sink{target: t}, nil
}

// DropsHeaders spares the runtime the making of trace headers.
func (*Sink) DropsHeaders() {}

var errNoOwner = errors.New("a Postgres writer must know its owner: call OpenFor")

// Open fails: the runtime calls OpenFor.
func (*target) Open(context.Context, []byte) (connect.Writer, error) { return nil, errNoOwner }

// kindKeyOnly marks a value of which only the key fits, and is followed by that and by the reason. It
// will do for a tombstone, and only Frame knows whether it is one.
const kindKeyOnly = 'K'

// Encode appends the row that a pointer leads to.
func (s *Sink) Encode(dst []byte, value any) ([]byte, error) {
	l, err := s.opened()
	if err != nil {
		return nil, err
	}
	row := reflect.ValueOf(value).Elem()
	if row.Type() != s.row {
		return nil, task.Fatal(s.at(errors.New("the sink was made for " + s.row.String() + ", and is given " + row.Type().String())))
	}
	withKey, err := encodeFields(append(dst, kindRow), l.key, row)
	if err != nil {
		return nil, err
	}
	whole, err := encodeFields(withKey, l.rest, row)
	if err != nil && len(l.key) > 0 {
		withKey[len(dst)] = kindKeyOnly
		return append(withKey, err.Error()...), nil
	}
	return whole, err
}

// Frame appends a record whose value is from [Sink.Encode].
func (s *Sink) Frame(payload []byte, r *connect.Record) ([]byte, error) {
	l, err := s.opened()
	if err != nil {
		return nil, err
	}
	if !r.Tombstone && r.Value[0] == kindRow {
		return append(l.start(payload), r.Value...), l.checkIndexes(r.Value[1:])
	}
	keyEnd := skipCells(r.Value, 1, len(l.key))
	switch {
	case !r.Tombstone:
		return nil, errors.New(string(r.Value[keyEnd:]))
	case len(l.key) == 0:
		return nil, errors.New("a sink that appends cannot delete: give the table a primary key that the row has, and use mode=upsert")
	}
	return appendNulls(append(append(l.start(payload), kindDelete), r.Value[1:keyEnd]...), len(l.rest)), nil
}

// start gives an empty payload its header.
func (l *layout) start(payload []byte) []byte {
	if len(payload) == 0 {
		return append(payload, l.header...)
	}
	return payload
}
