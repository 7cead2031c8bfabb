// Package deadletter describes the records that a pipeline could not use.
//
// Nothing is dropped unless user code drops it. Every other record that cannot go on is written,
// exactly once and as JSON, to the built-in sink named by [Sink].
package deadletter

// Sink is the name of the built-in sink, which is bound like any other.
const Sink = "dead-letters"

// MaxContentBytes is how much of a record a letter holds.
const MaxContentBytes = 1 << 20

// A Reason is the kind of trouble that a record met.
type Reason string

// The reasons.
const (
	Undecodable Reason = "undecodable" // the source's codec could not read it
	Unencodable Reason = "unencodable" // the sink or its codec could not write it
	TooLarge    Reason = "too-large"   // it, its key or its sum is over a limit
	BadTime     Reason = "bad-time"    // its event time is missing, out of range or too far ahead
	Late        Reason = "late"        // its time had been closed
	Rejected    Reason = "rejected"    // user code rejected it
	CallFailed  Reason = "call-failed" // its call to another system used up its attempts
	Skipped     Reason = "skipped"     // the run was told to skip it
)

// A Letter is a record that could not go on.
type Letter struct {
	Reason Reason `json:"reason"`
	// Error gives the particulars.
	Error string `json:"error"`
	// Step is where the record stopped. It is empty if the record never left its source.
	Step string `json:"step,omitzero"`

	// Source is where the record, or the one that caused it, was read. Its place there is a File
	// and a Line, or a Partition and an Offset. A window's result has none of these.
	Source    string `json:"source,omitzero"`
	File      string `json:"file,omitzero"`
	Line      int64  `json:"line,omitzero"`
	Partition string `json:"partition,omitzero"`
	Offset    *int64 `json:"offset,omitzero"`
	ID        string `json:"id"`

	// Content is the record as its source gave it, or past the source its value as JSON.
	// Bytes that are not UTF-8 are in Binary instead.
	Content string `json:"content,omitzero"`
	Binary  []byte `json:"content_base64,omitzero"`
	// Cut says that the content is only the start of the record.
	Cut bool `json:"cut,omitzero"`
}
