package connect

import (
	"context"
	"errors"
)

// ErrOvertaken marks the error of a [Shared] sink's writer that finds the sink ahead of its position.
var ErrOvertaken = errors.New("the sink has output from a later run of this state")

// An Owner is a writer of a [Shared] sink. Each has a position of its own.
type Owner struct {
	Pipeline string
	// Incarnation sets this state of the pipeline apart from any that was reset.
	Incarnation uint64
	Sink        string
	// Share is the number of a share of the tasks on Kafka, and 0 in a single process.
	Share int
}

// A Shared sink can be written by many workers at once, so a pipeline on Kafka may use it.
//
// Two writers of one owner may overlap, when a worker that was given up wakes again. Both are given
// the same payloads at the same position, and only the first to publish them may have any effect.
//
// Publish fails with [ErrOvertaken] if the sink holds more from the owner than this writer has been given,
// and is called with no payloads after OpenFor so that it can tell. A worker whose share has gone to another
// then gives it up and goes on. Otherwise the state is an older copy, and the run stops.
type Shared interface {
	Sink
	// OpenFor is called in place of Open.
	OpenFor(ctx context.Context, owner Owner, position []byte) (Writer, error)
}

// An Encoding sink has a form of its own for values, which takes the place of the pipeline's codec.
type Encoding interface {
	Sink
	// Encode appends what Frame will be given as a record's Value. It is given a pointer to the value,
	// and is called concurrently. An error makes the record a dead letter.
	Encode(dst []byte, value any) ([]byte, error)
}

// A Table holds external state: a row for each key, which other programs can read. Its changes are
// published as a sink's records are, and one epoch has at most one for each key. Frame is not called.
//
// Change and Load are called concurrently.
type Table interface {
	Shared
	// Change appends to a payload that a key has a new row, or none if row is nil. Both are pointers.
	Change(payload []byte, key, row any) ([]byte, error)
	// Load reads the rows of a slice of distinct keys. For each that it finds it calls into with the
	// key's index, and fills in the row that the result points to. It sees all that has been published.
	Load(ctx context.Context, keys any, into func(index int) any) error
}
