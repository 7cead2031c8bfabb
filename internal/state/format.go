package state

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/store"
)

// MaxEntryBytes is the size of the largest encoded value.
const MaxEntryBytes = connect.MaxRecordBytes

// A Name identifies state in the store, wherever its step stands in the graph.
type Name struct{ Step, State string }

// A Part is one of the tables that make up a state.
type Part string

// The parts of a state. Every state has entries.
const (
	Entries  Part = "entries"
	Heads    Part = "heads"
	Expiries Part = "expiries"
)

// Parts lists every part.
var Parts = []Part{Entries, Heads, Expiries}

// Prefix returns where a part of the state is stored. It depends on the names alone, so that
// workers need not agree on it. Whoever opens a store checks that no two collide.
func (n Name) Prefix(part Part) store.Prefix {
	hash := xxh3.HashString(n.Step + "\x00" + n.State + "\x00" + string(part))
	return store.FirstState + store.Prefix(hash%uint64(store.LastState-store.FirstState+1))
}

// A Format says how the values of a state are stored.
type Format[V any] struct {
	Codec codec.Codec[V]
	// Version is stored with each value. A value of another version goes through Migrate.
	Version int
	Migrate func(version int, data []byte, into *V) error
	// TTL, unless zero, is how long a value lives after its last write.
	TTL time.Duration
	// Trusted spares the engine's own codecs the check that a strict space makes.
	Trusted bool
}

// A Table names a state and says how to read it.
type Table[V any] struct {
	Name   Name
	Keys   *keys.Layout
	Format Format[V]
	// Replicated says that every task makes the same changes to all keys. Of those that share a
	// store, each stores only its own.
	Replicated bool
	// Rows, unless nil, takes the store's place. Only [Values] can have it.
	Rows Rows[V]
}

// A lease is the life of a value with a TTL, in Unix nanoseconds.
type lease struct {
	expires int64
	// armed is the time of the value's timer. A write moves only expires, which is cheap, and
	// the timer follows when it fires.
	armed int64
}

const leaseBytes = 16

// encode appends a stored value: a varint of the version and whether a lease follows, the lease
// if so, and what the codec makes.
func (f *Format[V]) encode(dst []byte, v *V, l lease) ([]byte, error) {
	if l == (lease{}) {
		return f.Codec.Encode(binary.AppendUvarint(dst, uint64(f.Version)<<1), v)
	}
	dst = binary.AppendUvarint(dst, uint64(f.Version)<<1|1)
	dst = binary.BigEndian.AppendUint64(dst, uint64(l.expires))
	return f.Codec.Encode(binary.BigEndian.AppendUint64(dst, uint64(l.armed)), v)
}

func (f *Format[V]) decode(data []byte, into *V) (l lease, err error) {
	header, n := binary.Uvarint(data)
	if n <= 0 || header&1 == 1 && len(data) < n+leaseBytes {
		return l, errors.New("the stored value is damaged")
	}
	data = data[n:]
	if header&1 == 1 {
		l = lease{int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint64(data[8:]))}
		data = data[leaseBytes:]
	}
	switch version := int(header >> 1); {
	case version == f.Version:
		return l, f.Codec.Decode(data, into)
	case f.Migrate == nil:
		return l, fmt.Errorf("the value has version %d, and there is no migration to version %d", version, f.Version)
	default:
		return l, f.Migrate(version, data, into)
	}
}

// Read decodes a stored value.
func (f *Format[V]) Read(data []byte) (value V, err error) {
	_, err = f.decode(data, &value)
	return value, err
}

// Nothing is the format of a timer that carries no value.
var Nothing = Format[struct{}]{Codec: nothing{}, Trusted: true}

type nothing struct{}

func (nothing) Encode(dst []byte, _ *struct{}) ([]byte, error) { return dst, nil }
func (nothing) Decode([]byte, *struct{}) error                 { return nil }
