package connect

import "context"

// A Sink receives a pipeline's output through the outbox: an epoch's records are framed into
// payloads, stored with the epoch, and published only once it has committed.
//
// After a crash the runtime opens the sink at the position it had before the last epoch and
// publishes that epoch's payloads again. A sink is exactly once if it can tell from the position
// how much of them it already holds.
type Sink interface {
	// Frame appends r to a payload, in whatever form Publish wants. It is called concurrently, and
	// keeps nothing of r. An error makes the record a dead letter.
	Frame(payload []byte, r *Record) ([]byte, error)

	// Open starts writing at a position that one of the sink's writers gave, or for the first time
	// if position is nil.
	Open(ctx context.Context, position []byte) (Writer, error)
}

// A Partitioned sink has a fixed number of partitions. Any other sink counts as having one.
type Partitioned interface {
	Sink
	Partitions() int
}

// A Writer publishes committed output. Its methods are never called concurrently.
type Writer interface {
	// Publish makes one epoch's payloads visible and durable, in order. Each holds whole records.
	// A replay has the same records in the same order, but may cut the payloads elsewhere.
	// The writer must not change or keep them. After an error that is weir.Retryable, as after one
	// from Open, the call is made again for as long as it takes.
	Publish(ctx context.Context, payloads [][]byte) error

	// Position says how much has been published. It is never nil, and the caller keeps the bytes.
	Position() []byte

	Close() error
}

// Discard is a sink that drops its records. The runtime does not even encode them.
var Discard Sink = discard{}

type discard struct{}

func (discard) Frame(payload []byte, _ *Record) ([]byte, error) { return payload, nil }
func (discard) Open(context.Context, []byte) (Writer, error)    { return discard{}, nil }
func (discard) Publish(context.Context, [][]byte) error         { return nil }
func (discard) Position() []byte                                { return []byte{} }
func (discard) Close() error                                    { return nil }
