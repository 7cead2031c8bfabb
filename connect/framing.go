package connect

// A Framing says how records lie in a file or a stream of bytes. The zero Framing is lines.
type Framing struct {
	// Name is stored with each position, so that no file is resumed in another format.
	Name string
	// Binary says that the bytes are not text, so that none of them is taken for a byte-order mark.
	Binary bool
	// ByLine says that frames end with lines, and that an offset is the number of a record's first
	// line. Otherwise it is the record's own number. Both count from 1.
	ByLine bool
	// Header is what a sink writes once, before any record.
	Header []byte

	// Append adds a value's frame to a payload.
	Append func(payload, value []byte) []byte
	// NewSplitter returns a splitter for one reader, whose records may have up to limit bytes.
	NewSplitter func(limit int) Splitter

	// Look, unless nil, is shown ever more of an input's start until it is sure, which it must be
	// soon, and with atEnd set. It can refuse the input, or say that it has the Variant framing.
	Look    func(start []byte, atEnd bool) (Verdict, error)
	Variant *Framing
}

// A Verdict is what [Framing.Look] makes of an input's start.
type Verdict int

// The verdicts.
const (
	Unsure    Verdict = iota // more data is needed
	IsUsual                  // the input has the framing that looked
	IsVariant                // the input has that framing's variant
)

// A Splitter cuts bytes into frames. A reader that resumes gives a new one the value of the header
// frame, if there was one, and then goes on from the end of a record or of filler.
type Splitter interface {
	// Split returns the frame at the start of data. It must not ask for much more data than the
	// limit, and its frames must not depend on how much it is shown. With atEnd set nothing follows
	// data, so [NoFrame] says that the input ends well. An error is final.
	Split(data []byte, atEnd bool) (Frame, error)
}

// A Frame is the first Size bytes of what a [Splitter] was given.
type Frame struct {
	Kind FrameKind
	Size int
	// Value is the record, the header or the piece, without the bytes that frame it.
	Value []byte
}

// A FrameKind says what a frame holds.
type FrameKind int

// The kinds of frame.
const (
	NoFrame     FrameKind = iota // more data is needed
	RecordFrame                  // a record
	HeaderFrame                  // the [Batch.Header] of all records, which comes before them
	FillerFrame                  // nothing, such as a blank line
	PieceFrame                   // a piece of a record that is over the limit
	LastPiece                    // the end of that record
)

// A FramedSource reads bytes that have no record boundaries of their own.
type FramedSource interface {
	Source
	// Framed returns a source like this one, which asks for the framing of each partition.
	Framed(framingOf func(partition string) (Framing, error)) Source
}

// A FramedSink writes bytes that have no record boundaries of their own.
type FramedSink interface {
	Sink
	// Framed returns a sink like this one with another framing.
	Framed(Framing) Sink
}
