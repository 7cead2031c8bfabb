package pgtable

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// A payload outlives the program that made it, so it names its own columns. It is a run of records,
// each a kind and some cells. A cell is a length of four bytes, all ones for NULL, and that many bytes,
// as in the server's binary form of an array.
const (
	// kindHeader is followed by the version, a count of two bytes, and for each column two cells: its
	// name and its wire.
	kindHeader = 'H'
	// kindRow has a cell for each column of the last header, and so has kindDelete, with NULL outside the key.
	kindRow    = 'R'
	kindDelete = 'D'

	payloadVersion = 1
	lengthBytes    = 4
	nullLength     = math.MaxUint32
)

// partBytes is where an epoch is cut into another statement, well below the 1 GB that one can carry.
// Each part moves the sequence, so a replay must cut at the same places: this belongs to the version.
const partBytes = 128 << 20

var errPayload = errors.New("the state holds output that is not for Postgres, or is from a later release: " +
	"run once more with the program and the binding as they were, and stop cleanly")

func appendNull(dst []byte) []byte { return bigEndian.AppendUint32(dst, nullLength) }

func appendNulls(dst []byte, n int) []byte {
	for range n {
		dst = appendNull(dst)
	}
	return dst
}

func appendHeader(dst []byte, fields []field) []byte {
	dst = bigEndian.AppendUint16(append(dst, kindHeader, payloadVersion), uint16(len(fields)))
	for _, f := range fields {
		for _, text := range []string{f.name, string(f.wire)} {
			dst = append(bigEndian.AppendUint32(dst, uint32(len(text))), text...)
		}
	}
	return dst
}

// cellBytes returns the size of the first cell, with its length.
func cellBytes(cells []byte) int {
	if length := bigEndian.Uint32(cells); length != nullLength {
		return lengthBytes + int(length)
	}
	return lengthBytes
}

// skipCells returns where n cells that start at an offset end, or -1 if the data ends first.
func skipCells(data []byte, at, n int) int {
	for ; n > 0 && at+lengthBytes <= len(data); n-- {
		at += cellBytes(data[at:])
	}
	if n > 0 || at > len(data) {
		return -1
	}
	return at
}

// A part is the records that one statement writes.
type part struct {
	names   []string
	wires   []wire
	records []record
	bytes   int
	digest  xxh3.Hasher
}

// A record is a kind and its cells.
type record []byte

// partsOf reads an epoch's payloads.
func partsOf(payloads [][]byte, mostBytes int) (parts []*part, err error) {
	left := 0
	for _, data := range payloads {
		left += len(data)
	}
	var header []byte
	var p *part
	for _, data := range payloads {
		for len(data) > 0 {
			end := -1
			switch kind := data[0]; {
			case kind == kindHeader && len(data) >= 4 && data[1] == payloadVersion:
				if end = skipCells(data, 4, 2*int(bigEndian.Uint16(data[2:]))); end > 0 && !bytes.Equal(header, data[:end]) {
					header, p = data[:end], nil
				}
			case isRecord(kind) && header != nil:
				if p == nil || p.bytes >= mostBytes {
					if p, err = newPart(header); err != nil {
						return nil, err
					}
					parts = append(parts, p)
				}
				end = p.take(data, mostBytes, left)
			}
			if end < 0 {
				return nil, errPayload
			}
			data, left = data[end:], left-end
		}
	}
	return parts, nil
}

func isRecord(kind byte) bool { return kind == kindRow || kind == kindDelete }

// take adds the records that data starts with until the part is full, and returns where it stopped, or
// -1 if one is cut short. The epoch has so many bytes left, from the start of data.
func (p *part) take(data []byte, mostBytes, left int) (at int) {
	for at < len(data) && isRecord(data[at]) && p.bytes < mostBytes {
		end := skipCells(data, at+1, len(p.names))
		if end < 0 {
			return -1
		}
		if len(p.records) == sampleRecords {
			p.records = slices.Grow(p.records, withSlack(min(left, mostBytes)/(p.bytes/sampleRecords)))
		}
		p.records, p.bytes, at = append(p.records, data[at:end]), p.bytes+end-at, end
	}
	_, _ = p.digest.Write(data[:at]) // it cannot fail
	return at
}

// sampleRecords is how many are looked at to size a slice for all, which would otherwise be moved many times.
const sampleRecords = 256

func withSlack(n int) int { return n + n/8 }

func newPart(header []byte) (*part, error) {
	p := new(part)
	for cells := header[4:]; len(cells) > 0; {
		middle, end := skipCells(cells, 0, 1), skipCells(cells, 0, 2)
		w := wire(cells[middle+lengthBytes : end])
		if _, ok := wireOIDs[w]; !ok {
			return nil, errPayload
		}
		p.names, p.wires, cells = append(p.names, string(cells[lengthBytes:middle])), append(p.wires, w), cells[end:]
	}
	return p, nil
}

// placesOf returns where in a record the cells of a key are.
func (p *part) placesOf(key []field) (places []int, err error) {
	for _, f := range key {
		place := slices.Index(p.names, f.name)
		if places = append(places, place); place < 0 {
			return nil, fmt.Errorf("the state holds rows with no %q, which is now in the primary key: run once more with the key as it was, and stop cleanly", f.name)
		}
	}
	return places, nil
}

// lastOfEach returns the last record of each key, since one statement cannot change a row twice. They
// are in an order that all writers share, so that two which upsert the same rows do not deadlock.
func (p *part) lastOfEach(key []int) (rows, deletes []record) {
	type entry struct {
		key   []byte
		index int
	}
	entries, keys := make([]entry, len(p.records)), make([]byte, 0, p.bytes)
	for i, r := range p.records {
		start := len(keys)
		for _, place := range key {
			keys = append(keys, r.cell(place)...)
		}
		entries[i] = entry{keys[start:], i}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		if order := bytes.Compare(a.key, b.key); order != 0 {
			return order
		}
		return b.index - a.index
	})
	for _, e := range slices.CompactFunc(entries, func(a, b entry) bool { return bytes.Equal(a.key, b.key) }) {
		if r := p.records[e.index]; r[0] == kindDelete {
			deletes = append(deletes, r)
		} else {
			rows = append(rows, r)
		}
	}
	return rows, deletes
}

func (r record) cell(place int) []byte {
	cells := r[skipCells(r, 1, place):]
	return cells[:cellBytes(cells)]
}

// arraysOf turns records into an array for each column, in the server's binary form.
func arraysOf(records []record, wires []wire) [][]byte {
	arrays := make([][]byte, len(wires))
	for i, w := range wires {
		const dimensions, mayHaveNulls, firstIndex = 1, 1, 1
		for _, word := range []uint32{dimensions, mayHaveNulls, wireOIDs[w].element, uint32(len(records)), firstIndex} {
			arrays[i] = bigEndian.AppendUint32(arrays[i], word)
		}
	}
	for n, r := range records {
		for i := 0; n == sampleRecords && i < len(arrays); i++ {
			arrays[i] = slices.Grow(arrays[i], min(withSlack(len(arrays[i])/n*len(records)), partBytes))
		}
		cells := r[1:]
		for i := range arrays {
			size := cellBytes(cells)
			arrays[i], cells = append(arrays[i], cells[:size]...), cells[size:]
		}
	}
	return arrays
}
