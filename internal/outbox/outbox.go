// Package outbox delivers output exactly once to sinks that cannot join a commit.
//
// An epoch's payloads are stored with it, beside the position that each sink had before them, and
// are published once it has committed. After a crash they are published again from that position,
// and the sink passes over what it already holds. The next commit replaces them.
package outbox

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/store"
)

// An Outbox holds the output of the open epoch, and the writers of all sinks.
type Outbox struct {
	// Confirm, in a cluster, fails unless the share has had no other owner since it was restored.
	Confirm func() error

	sinks []*sink
	bytes int
	// dropped holds the stored keys of sinks that the pipeline no longer has.
	dropped [][]byte
	// table is where it is stored.
	table store.Prefix
	retry Retry
}

// A Retry calls try for as long as its error is one that will pass.
type Retry func(try func() error) error

// pieceBytes is the size of the changelog's records that hold a share's output.
const pieceBytes = 256 << 10

type sink struct {
	name      string
	connector connect.Sink
	writer    connect.Writer
	// open is the output of the open epoch.
	open [][]byte
	// position and stored are what the store has: under index 0 the position, then the payloads.
	position []byte
	stored   [][]byte
	// joins says that its output is part of a cluster's transaction, and so is never stored.
	joins bool
}

// Load reads what the last commit left for some sinks. It opens none of them.
func Load(view store.View, connectors map[string]connect.Sink) (*Outbox, error) {
	return load(view, store.Outbox, connectors)
}

// LoadShare is Load for a share of a cluster, where only a [connect.Shared] sink needs the outbox.
func LoadShare(view store.View, connectors map[string]connect.Sink) (*Outbox, error) {
	return load(view, store.LoggedOutbox, connectors)
}

func load(view store.View, table store.Prefix, connectors map[string]connect.Sink) (*Outbox, error) {
	o := &Outbox{table: table}
	for _, name := range slices.Sorted(maps.Keys(connectors)) {
		_, isShared := connectors[name].(connect.Shared)
		o.sinks = append(o.sinks, &sink{name: name, connector: connectors[name], joins: table == store.LoggedOutbox && !isShared})
	}
	var orphaned string
	from, to := table.Bounds()
	err := view.Scan(from, to, func(key, value []byte) bool {
		name, index, _ := bytes.Cut(key[store.PrefixBytes:], []byte{0})
		switch s, isPosition := o.find(string(name)), binary.BigEndian.Uint32(index) == 0; {
		case s != nil && !s.joins && isPosition:
			s.position = bytes.Clone(value)
		case s != nil && !s.joins && s.connector != connect.Discard:
			s.stored = append(s.stored, bytes.Clone(value))
		case isPosition:
			o.dropped = append(o.dropped, bytes.Clone(key[store.PrefixBytes:]))
		default:
			orphaned = string(name)
		}
		return true
	})
	if orphaned != "" {
		return nil, fmt.Errorf("sink %q is gone or discarded, but the state holds output that it may not have received: "+
			"run once more with the sink as it was, and stop cleanly", orphaned)
	}
	return o, err
}

func (o *Outbox) find(name string) *sink {
	for _, s := range o.sinks {
		if s.name == name {
			return s
		}
	}
	return nil
}

// IsDrained reports whether the store holds no payloads.
func (o *Outbox) IsDrained() bool {
	return !slices.ContainsFunc(o.sinks, func(s *sink) bool { return len(s.stored) > 0 })
}

// Open opens the sinks, and publishes again what the last commit left. retry may be nil.
func (o *Outbox) Open(ctx context.Context, owner connect.Owner, retry Retry) error {
	if o.retry = retry; retry == nil {
		o.retry = func(try func() error) error { return try() }
	}
	for _, s := range o.sinks {
		if s.joins {
			continue
		}
		payloads := s.stored
		if o.table == store.LoggedOutbox && len(payloads) > 1 { // its pieces are not cut between records
			payloads = [][]byte{bytes.Join(payloads, nil)}
		}
		owner.Sink = s.name
		if err := o.retry(func() error { return s.blame(s.connect(ctx, owner)) }); err != nil {
			return err
		}
		if err := o.publish(ctx, s, payloads); err != nil {
			return err
		}
	}
	return nil
}

func (s *sink) connect(ctx context.Context, owner connect.Owner) (err error) {
	var position []byte
	if len(s.position) > 0 { // a sink with nothing to resume, such as discard, may have been replaced
		position = s.position
	}
	var writer connect.Writer
	if shared, ok := s.connector.(connect.Shared); ok {
		writer, err = shared.OpenFor(ctx, owner, position)
	} else {
		writer, err = s.connector.Open(ctx, position)
	}
	if err == nil {
		s.writer = writer
	}
	return err
}

func (o *Outbox) publish(ctx context.Context, s *sink, payloads [][]byte) error {
	err := o.retry(func() error { return s.blame(s.writer.Publish(ctx, payloads)) })
	if errors.Is(err, connect.ErrOvertaken) && o.Confirm != nil { // it may be the work of the share's next owner
		return cmp.Or(o.Confirm(), err)
	}
	return err
}

func (s *sink) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sink %q: %w", s.name, err)
}

// Add adds a payload to the open epoch, and keeps it.
func (o *Outbox) Add(name string, payload []byte) {
	if s := o.find(name); len(payload) > 0 {
		s.open, o.bytes = append(s.open, payload), o.bytes+len(payload)
	}
}

// Bytes returns the size of the open epoch's output.
func (o *Outbox) Bytes() int { return o.bytes }

// Drop forgets the open epoch's output.
func (o *Outbox) Drop() {
	for _, s := range o.sinks {
		s.open = nil
	}
	o.bytes = 0
}

// A Sealed epoch's output is staged, committed and published while the next epoch fills the outbox.
// The outbox may not be sealed again, or closed, until then.
type Sealed struct {
	// Joining holds the payloads of the sinks that join a cluster's transaction.
	Joining map[string][][]byte

	box      *Outbox
	payloads [][][]byte
	dropped  [][]byte
}

// Seal ends the open epoch.
func (o *Outbox) Seal() Sealed {
	sealed := Sealed{box: o, payloads: make([][][]byte, len(o.sinks)), dropped: o.dropped}
	for i, s := range o.sinks {
		switch {
		case !s.joins:
			sealed.payloads[i] = s.open
		case len(s.open) == 0:
		case sealed.Joining == nil:
			sealed.Joining = map[string][][]byte{s.name: s.open}
		default:
			sealed.Joining[s.name] = s.open
		}
	}
	o.dropped = nil
	o.Drop()
	return sealed
}

// Stage adds the output to a commit, in place of the last epoch's.
func (e Sealed) Stage(changes *store.Changes) {
	table := e.box.table
	for _, key := range e.dropped {
		changes.Delete(table, key)
	}
	var key []byte
	for i, s := range e.box.sinks {
		if s.joins {
			continue
		}
		keyAt := func(index int) []byte {
			key = binary.BigEndian.AppendUint32(append(append(key[:0], s.name...), 0), uint32(index))
			return key
		}
		payloads := e.payloads[i]
		if table == store.LoggedOutbox {
			payloads = inPieces(payloads)
		}
		s.position = s.writer.Position()
		changes.Put(table, keyAt(0), s.position)
		for j, payload := range payloads {
			changes.PutShared(table, keyAt(j+1), payload)
		}
		for j := len(payloads); j < len(s.stored); j++ {
			changes.Delete(table, keyAt(j+1))
		}
		s.stored = make([][]byte, len(payloads)) // only their number matters from here on
	}
}

func inPieces(payloads [][]byte) (pieces [][]byte) {
	for _, payload := range payloads {
		pieces = slices.AppendSeq(pieces, slices.Chunk(payload, pieceBytes))
	}
	return pieces
}

// Publish makes the output visible. The epoch must have committed.
func (e Sealed) Publish(ctx context.Context) error {
	for i, s := range e.box.sinks {
		if len(e.payloads[i]) == 0 {
			continue
		}
		if err := e.box.publish(ctx, s, e.payloads[i]); err != nil {
			return err
		}
	}
	return nil
}

// Close closes the writers.
func (o *Outbox) Close() error {
	var errs []error
	for _, s := range o.sinks {
		if s.writer != nil {
			errs = append(errs, s.writer.Close())
		}
	}
	return errors.Join(errs...)
}
