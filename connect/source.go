// Package connect is what a source or sink implements to join a pipeline to the outside world.
//
// Connectors move bytes. The pipeline's codecs turn those into values, on all cores, and the
// runtime stores each connector's position with every epoch, which is what makes a run resumable.
// Package [github.com/weirstream/weir/connect/file] is the connector for files.
package connect

import (
	"context"
	"errors"
	"time"
)

// MaxRecordBytes is the size of the largest record that a source may hand over. A reader reports
// a larger one with [ErrTooLarge], and should not hold it whole.
const MaxRecordBytes = 16 << 20

// ErrGone marks the error of a reader whose partition has been removed, and of a source that has
// no partitions. A run whose spec allows missing input goes on without them.
var ErrGone = errors.New("gone")

// A Source is a set of partitions, each an ordered sequence of records.
type Source interface {
	// Partitions lists what there is to read. While a source is followed it is asked again from
	// time to time, and may have gained partitions.
	Partitions(ctx context.Context) ([]Partition, error)

	// Open reads a partition from a position that one of its readers gave, or from its start if
	// position is nil. It fails if the partition is no longer the one that the position describes.
	// With follow set the partition may still grow, so the reader never ends.
	Open(ctx context.Context, partition string, position []byte, follow bool) (Reader, error)
}

// A Watermarked source sets [Batch.Watermark], so its event time moves without a max_delay.
type Watermarked interface {
	Source
	SetsWatermarks()
}

// A Partition describes one ordered part of a source.
type Partition struct {
	// Name identifies the partition from run to run.
	Name string
	// Size is the value that [Batch.Progress] has at the partition's present end, or 0 if unknown.
	Size int64
	// File says that Name is a file's and that offsets are line numbers.
	File bool
	// Sequential says that opening at a position is slow or impossible. The runtime then keeps
	// the records of the open epoch in memory, and retries from those.
	Sequential bool
	// Start, unless nil, is the position to open it at if it has never been read.
	Start []byte
}

// A Reader reads one partition. Its methods are never called concurrently.
type Reader interface {
	// Read fills the empty batch with the next records, at most limit of them and about
	// [BatchBytes] at most. It does not wait for records to come: an empty batch and a nil error
	// mean that the reader has caught up. At the end it returns [io.EOF], perhaps with records.
	Read(ctx context.Context, batch *Batch, limit int) error

	// Position says where the next Read starts. The caller keeps the bytes.
	Position() []byte

	Close() error
}

// A Header is a named value that travels with a record.
type Header struct {
	Key   string
	Value []byte
}

// A Record is one encoded record with all that a connector may know of it. Only Value is required.
type Record struct {
	Key     []byte
	Value   []byte
	Time    time.Time
	Headers []Header
	// Tombstone says that the record deletes its key. A connector that has such records ignores Value.
	Tombstone bool
	// Partition is the one that the pipeline chose in a [Partitioned] sink, or AnyPartition.
	// Sources leave it alone.
	Partition int
}

// AnyPartition leaves it to a sink to place a record.
const AnyPartition = -1
