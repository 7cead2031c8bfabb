// Package span holds traces as plain values, so that the core can make and store them with no
// tracing library, and export only those of epochs that commit.
package span

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"syscall"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/pack"
)

// A TraceID and an ID are those of W3C Trace Context. Neither is zero.
type (
	TraceID [16]byte
	ID      [8]byte
)

func (id TraceID) String() string { return hex.EncodeToString(id[:]) }
func (id ID) String() string      { return hex.EncodeToString(id[:]) }

// NewTraceID returns a random ID, for work outside the core.
func NewTraceID() (id TraceID) {
	_, _ = rand.Read(id[:]) // it cannot fail
	return id
}

// NewID is the same for a span.
func NewID() ID { return ID(new(NewTraceID())[:8]) }

// FlowKey names the flow ID in baggage and among a span's attributes.
const FlowKey = "flow.id"

// A Ref names a span.
type Ref struct {
	Trace TraceID
	ID    ID
}

// RefBytes is the size of an encoded Ref.
const RefBytes = 24

// Append appends the encoded Ref.
func (r Ref) Append(dst []byte) []byte { return append(append(dst, r.Trace[:]...), r.ID[:]...) }

// RefOf decodes the Ref at the start of data.
func RefOf(data []byte) Ref { return Ref{TraceID(data), ID(data[16:])} }

// A Context is what passes from a span to its children.
type Context struct {
	Ref
	IsSampled bool
	Flow      string
	// Baggage, which lacks the flow ID, and State are as their W3C headers spell them.
	Baggage, State string
}

// Encode returns the form in which an envelope holds the context.
func (c *Context) Encode() []byte {
	data := append(c.Append(make([]byte, 0, RefBytes+8+len(c.Flow)+len(c.Baggage)+len(c.State))), 0)
	if c.IsSampled {
		data[RefBytes] = 1
	}
	return pack.AppendString(pack.AppendString(pack.AppendString(data, c.Flow), c.Baggage), c.State)
}

// IsSampled reads that field of an encoded context, which may be empty.
func IsSampled(encoded []byte) bool { return len(encoded) > RefBytes && encoded[RefBytes] == 1 }

// Decode returns false for what is no context.
func Decode(encoded []byte) (c Context, ok bool) {
	if len(encoded) <= RefBytes {
		return c, false
	}
	from := pack.Reader{Rest: encoded[RefBytes+1:]}
	c = Context{RefOf(encoded), IsSampled(encoded), string(from.Bytes()), string(from.Bytes()), string(from.Bytes())}
	return c, from.Err == nil
}

// LogAttrs returns the arguments that tie a log line to the span.
func (c *Context) LogAttrs() []any {
	return []any{"trace_id", c.Trace.String(), "span_id", c.ID.String(), "flow_id", c.Flow}
}

// UUID spells 16 random bytes as a UUID of version 4.
func UUID(random [16]byte) string {
	random[6], random[8] = random[6]&0x0F|0x40, random[8]&0x3F|0x80
	text := hex.AppendEncode(make([]byte, 0, 36), random[:4])
	for _, part := range [...][]byte{random[4:6], random[6:8], random[8:10], random[10:]} {
		text = hex.AppendEncode(append(text, '-'), part)
	}
	return string(text)
}

// A Kind has the number that OTLP gives it.
type Kind int32

// The kinds.
const (
	Internal Kind = 1
	Client   Kind = 3
	Producer Kind = 4
	Consumer Kind = 5
)

// A Span is one that has been sampled.
type Span struct {
	Context
	// Parent is zero in a root.
	Parent ID
	Name   string
	Kind   Kind
	// Start and End are in Unix nanoseconds.
	Start, End int64
	Attrs      []Attr
	Links      []Ref
	// Error, unless empty, says how the work failed.
	Error string
}

// Cause says how work failed without the error's text, which may quote a record, or a URL with a secret.
func Cause(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno.Error()
	}
	for _, plain := range [...]error{context.DeadlineExceeded, context.Canceled} {
		if errors.Is(err, plain) {
			return plain.Error()
		}
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return fmt.Sprintf("%T", err)
}

// An Attr has a value that is a string, a bool, an int64 or a float64.
type Attr struct {
	Key   string
	Value any
}

// A Sampler chooses the traces to keep, by OpenTelemetry's rule for ratios.
type Sampler struct {
	// Below is the ratio times 1<<63.
	Below uint64
	// IgnoresParents decides anew for a trace that comes in with a decision.
	IgnoresParents bool
}

// NewSampler keeps a part of all traces, from 0 to 1.
func NewSampler(ratio float64) Sampler { return Sampler{Below: uint64(ratio * (1 << 63))} }

// Keeps decides by the low half of a trace ID.
func (s Sampler) Keeps(low uint64) bool { return low>>1 < s.Below }

// Low returns the low half.
func (id TraceID) Low() uint64 { return binary.BigEndian.Uint64(id[8:]) }

// A Tracer is all that the engine needs of the outside to trace. Any goroutine may use it.
type Tracer struct {
	Sampler
	// Now is the clock, in Unix nanoseconds. It is read only for spans that are sampled.
	Now func() int64
	// Export takes finished spans, keeps the slice, and never waits.
	Export func([]Span)

	// Extract reads headers. Where they name no span, only the flow and the baggage may be set.
	Extract func([]connect.Header) (c Context, isDecided bool)
	// Inject returns the headers with the context in place of any that they had.
	Inject func(Context, []connect.Header) []connect.Header
	// Attach returns a context.Context in which the span is current.
	Attach func(context.Context, Context) context.Context
}
