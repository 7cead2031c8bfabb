package pgtable

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

// An outbox of format 1 holds bytes like these, and weir_positions their digest, so neither may change.
const (
	keptHeader = "H\x01\x00\x02" + "\x00\x00\x00\x02id\x00\x00\x00\x04int8" + "\x00\x00\x00\x04name\x00\x00\x00\x04text"
	keptRow    = "R" + "\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x07" + "\x00\x00\x00\x03ann"
	keptDelete = "D" + "\x00\x00\x00\x08\x00\x00\x00\x00\x00\x00\x00\x09" + "\xff\xff\xff\xff"
	keptDigest = 0x0e299036f54dd4f2
)

func TestKeptPayloadIsRead(t *testing.T) {
	parts, err := partsOf([][]byte{[]byte(keptHeader + keptRow + keptDelete)}, partBytes)
	if err != nil || len(parts) != 1 {
		t.Fatalf("got %d parts and %v, want one", len(parts), err)
	}
	p := parts[0]
	if !slices.Equal(p.names, []string{"id", "name"}) || !slices.Equal(p.wires, []wire{wireInteger, wireText}) {
		t.Errorf("the columns are %q of types %q", p.names, p.wires)
	}
	if rows, deletes := p.lastOfEach([]int{0}); len(rows) != 1 || string(rows[0]) != keptRow || len(deletes) != 1 || string(deletes[0]) != keptDelete {
		t.Errorf("the rows are %q, and the deletes %q", rows, deletes)
	}
	if digest := p.digest.Sum64(); digest != keptDigest {
		t.Errorf("the digest is %#x, want %#x", digest, uint64(keptDigest))
	}
	if position := (&writer{sequence: 258}).Position(); string(position) != "postgres\x01\x00\x00\x00\x00\x00\x00\x01\x02" {
		t.Errorf("the position is %q", position)
	}
}

func TestNewerPayloadIsRefused(t *testing.T) {
	newer := strings.Replace(keptHeader, "H\x01", "H\x02", 1) + keptRow
	if _, err := partsOf([][]byte{[]byte(newer)}, partBytes); !errors.Is(err, errPayload) {
		t.Errorf("got %v, want a refusal", err)
	}
}
