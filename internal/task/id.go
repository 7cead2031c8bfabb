package task

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/zeebo/xxh3"
)

// A Digest identifies a record among those of one incarnation of the state. It is computed only
// when asked for.
type Digest [16]byte

// An identity is the part of an envelope that no other record has.
type identity [24]byte

func (m *Meta) identity() (id identity) {
	binary.BigEndian.PutUint32(id[0:], m.Source)
	binary.BigEndian.PutUint32(id[4:], m.Partition)
	binary.BigEndian.PutUint64(id[8:], uint64(m.Offset))
	binary.BigEndian.PutUint64(id[16:], m.Lineage)
	return id
}

// Digest returns the record's digest.
func (m *Meta) Digest() Digest {
	id := m.identity()
	return xxh3.Hash128(id[:]).Bytes()
}

// ID returns a record's ID: the incarnation and the digest in hexadecimal, with a dash between.
func (e *Env) ID(m *Meta) string { return fmt.Sprintf("%016x-%x", e.Incarnation, m.Digest()) }

// ParseID returns the digest in an ID. It passes over the incarnation, which a run with temporary
// state does not share with the run that printed the ID.
func ParseID(id string) (Digest, error) {
	incarnation, digits, _ := strings.Cut(id, "-")
	digest, err := hex.DecodeString(digits)
	if err != nil || len(incarnation) != 16 || len(digest) != len(Digest{}) {
		return Digest{}, fmt.Errorf("%q is not a record ID: one is 16 hexadecimal digits, a dash and 32 more", id)
	}
	return Digest(digest), nil
}

// SourceHash is the number by which envelopes name a source. It is never 0.
func SourceHash(name string) uint32 { return uint32(xxh3.HashString(name)) | 1 }

// Unparented returns an envelope for a record that is identified by some bytes and a number, such
// as a window's result by its key and its end, rather than by a parent.
func Unparented(salt uint64, name []byte, number int64) Meta {
	hash := xxh3.Hash128Seed(name, salt)
	return Meta{Partition: uint32(hash.Hi), Offset: number, Lineage: hash.Lo}
}
