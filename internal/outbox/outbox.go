// Package outbox delivers output exactly once to sinks that cannot join a commit.
//
// An epoch's payloads are stored with it, beside the position that each sink had before them, and
// are published once it has committed. After a crash they are published again from that position,
// and the sink passes over what it already holds. The next commit replaces them.
package outbox

import (
	"bytes"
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
	sinks []*sink
	bytes int
	// dropped holds the stored keys of sinks that the pipeline no longer has.
	dropped [][]byte
}

type sink struct {
	name      string
	connector connect.Sink
	writer    connect.Writer
	// open is the output of the open epoch.
	open [][]byte
	// position and stored are what the store has: under index 0 the position, then the payloads.
	position []byte
	stored   [][]byte
}

// Load reads what the last commit left for some sinks. It opens none of them.
func Load(view store.View, connectors map[string]connect.Sink) (*Outbox, error) {
	o := &Outbox{}
	for _, name := range slices.Sorted(maps.Keys(connectors)) {
		o.sinks = append(o.sinks, &sink{name: name, connector: connectors[name]})
	}
	var orphaned string
	from, to := store.Outbox.Bounds()
	err := view.Scan(from, to, func(key, value []byte) bool {
		name, index, _ := bytes.Cut(key[store.PrefixBytes:], []byte{0})
		switch s, isPosition := o.find(string(name)), binary.BigEndian.Uint32(index) == 0; {
		case s != nil && isPosition:
			s.position = bytes.Clone(value)
		case s != nil && s.connector != connect.Discard:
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

// Open opens the sinks, and publishes again what the last commit left.
func (o *Outbox) Open(ctx context.Context) (err error) {
	for _, s := range o.sinks {
		var position []byte
		if len(s.position) > 0 { // a sink with nothing to resume, such as discard, may have been replaced
			position = s.position
		}
		if s.writer, err = s.connector.Open(ctx, position); err == nil {
			err = s.writer.Publish(ctx, s.stored)
		}
		if err != nil {
			return fmt.Errorf("sink %q: %w", s.name, err)
		}
	}
	return nil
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

// Take ends the open epoch of sinks that can join its commit, and returns their payloads.
func (o *Outbox) Take() map[string][][]byte {
	payloads := map[string][][]byte{}
	for _, s := range o.sinks {
		if len(s.open) > 0 {
			payloads[s.name] = s.open
		}
	}
	o.Drop()
	return payloads
}

// A Sealed epoch's output is staged, committed and published while the next epoch fills the outbox.
// The outbox may not be sealed again, or closed, until then.
type Sealed struct {
	sinks    []*sink
	payloads [][][]byte
	dropped  [][]byte
}

// Seal ends the open epoch.
func (o *Outbox) Seal() Sealed {
	sealed := Sealed{o.sinks, make([][][]byte, len(o.sinks)), o.dropped}
	o.dropped = nil
	for i, s := range o.sinks {
		sealed.payloads[i] = s.open
	}
	o.Drop()
	return sealed
}

// Stage adds the output to a commit, in place of the last epoch's.
func (e Sealed) Stage(changes *store.Changes) {
	for _, key := range e.dropped {
		changes.Delete(store.Outbox, key)
	}
	var key []byte
	for i, s := range e.sinks {
		keyAt := func(index int) []byte {
			key = binary.BigEndian.AppendUint32(append(append(key[:0], s.name...), 0), uint32(index))
			return key
		}
		payloads := e.payloads[i]
		s.position = s.writer.Position()
		changes.Put(store.Outbox, keyAt(0), s.position)
		for j, payload := range payloads {
			changes.PutShared(store.Outbox, keyAt(j+1), payload)
		}
		for j := len(payloads); j < len(s.stored); j++ {
			changes.Delete(store.Outbox, keyAt(j+1))
		}
		s.stored = make([][]byte, len(payloads)) // only their number matters from here on
	}
}

// Publish makes the output visible. The epoch must have committed.
func (e Sealed) Publish(ctx context.Context) error {
	for i, s := range e.sinks {
		if len(e.payloads[i]) == 0 {
			continue
		}
		if err := s.writer.Publish(ctx, e.payloads[i]); err != nil {
			return fmt.Errorf("sink %q: %w", s.name, err)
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
