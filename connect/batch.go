package connect

import (
	"errors"
	"time"
)

// BatchBytes is the size at which a reader should stop adding records to a batch.
const BatchBytes = 512 << 10

// ErrTooLarge marks a record that is over a size limit.
var ErrTooLarge = errors.New("too large")

// A Batch holds consecutive records of one partition. The runtime reuses its memory, so a reader
// keeps no reference to it.
//
// Most readers call [Batch.Add]. One that reads in blocks can read straight into Data and append
// to Items, which saves a copy.
type Batch struct {
	Data  []byte
	Items []Item
	// Details describes the items that are more than a value, in the order of their indexes.
	Details []Detail
	// Header, unless nil, is the row that names the columns of these records, as in a CSV file.
	// Batches share it, so nobody may change it.
	Header []byte

	// Watermark, unless zero, promises that the records after this batch have no earlier event
	// time. A batch with no records may carry one.
	Watermark time.Time
	// Progress says how far the reader has come, in the unit of [Partition.Size].
	Progress int64
	// Behind says that a batch is empty only because records are still on their way, as over a
	// network. The partition is then not caught up, and so neither loaded nor idle.
	Behind bool
}

// An Item is a record whose value is Data[Start:End].
type Item struct {
	Start, End uint32
	// Offset rises within a partition, and is the same each time the record is read.
	Offset int64
}

// A Detail adds to the item at Index.
type Detail struct {
	Index     int
	Key       []byte
	Time      time.Time
	Headers   []Header
	Tombstone bool
	// Problem makes the record a dead letter, whose content is the item's value.
	Problem error
}

// Add appends a record. It copies the value, and keeps the key and the headers.
func (b *Batch) Add(offset int64, r Record) {
	if r.Key != nil || r.Headers != nil || !r.Time.IsZero() || r.Tombstone {
		b.Details = append(b.Details, Detail{Index: len(b.Items), Key: r.Key, Time: r.Time, Headers: r.Headers, Tombstone: r.Tombstone})
	}
	b.AddValue(offset, r.Value)
}

// AddValue appends a record that is only a value, and copies it.
func (b *Batch) AddValue(offset int64, value []byte) {
	start := len(b.Data)
	b.Data = append(b.Data, value...)
	b.Items = append(b.Items, Item{Start: uint32(start), End: uint32(len(b.Data)), Offset: offset})
}

// AddBad appends a record that could not be read, with as much of its content as is worth showing.
func (b *Batch) AddBad(offset int64, content []byte, problem error) {
	b.Details = append(b.Details, Detail{Index: len(b.Items), Problem: problem})
	b.AddValue(offset, content)
}

// Value returns the value of the record at index i.
func (b *Batch) Value(i int) []byte {
	item := b.Items[i]
	return b.Data[item.Start:item.End:item.End]
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() {
	clear(b.Details)
	*b = Batch{Data: b.Data[:0], Items: b.Items[:0], Details: b.Details[:0]}
}
