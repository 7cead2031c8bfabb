// Package codec turns values into bytes and back, for sources, sinks, shuffles and state.
//
// JSON, CBOR and YSON pass over the fields that a struct lacks. But at a source, a record that has
// fields, and none of the struct's, is a dead letter.
package codec

// A Codec encodes and decodes values of type T. It is used from several goroutines at once.
//
// An error means that the record is bad, and makes it a dead letter. A failure that may pass,
// such as an unreachable schema registry, is marked with weir.Retryable and is tried again.
type Codec[T any] interface {
	// Encode appends the encoding of *v to dst. It neither changes nor keeps *v.
	Encode(dst []byte, v *T) ([]byte, error)
	// Decode fills *v, which is zero. The value must not share memory with data, which is reused.
	Decode(data []byte, v *T) error
}

// A Checker is a codec that can tell ahead of time that it cannot carry its type.
// Its error is reported with the pipeline's other wiring errors.
type Checker interface {
	Check() error
}

// A Binary codec may write any bytes, so its records cannot be lines. In a file or a stream each of
// them follows its length as a varint, as Java's writeDelimitedTo writes protobuf messages.
type Binary interface {
	Binary()
}

// A Named codec says what format it writes, as a spec would name it. State that was stored under
// one name is refused under another.
type Named interface {
	Name() string
}
