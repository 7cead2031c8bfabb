// Package file reads and writes records as the lines of files and streams.
//
// # Reading
//
// A record is a line, and its offset is the line's number, counted from 1. A UTF-8 byte-order mark,
// CRLF line endings, blank lines and a missing final newline make no difference to the records.
// UTF-16 is converted if it starts with a byte-order mark; all other bytes pass as they are. A line
// over [connect.MaxRecordBytes] becomes a dead letter, and reading goes on, unless 2 GiB pass with no
// end of a record.
//
// A position holds a fingerprint of the first 512 bytes and of the last 512 that were read. So a
// file may grow between runs, but one that was truncated or replaced is refused. An edit between
// those two stretches that keeps the length is not noticed.
//
// # Writing
//
// A [Sink] only ever adds to its file. After a crash it compares what lies beyond its position with
// the replayed output and writes what is missing, so each record is there exactly once and a program
// that follows the file sees nothing taken back. Until that replay, the file may end in part of a
// line, or hold zero bytes where a power loss tore it. Its position has a checksum of the first 256 MiB
// too, so an edit there is refused even if it keeps the length.
//
// # Other framings
//
// The sources are [connect.FramedSource] and the sinks [connect.FramedSink], which is how a run
// gives them rows under a header, or binary frames, in place of lines. All of the above holds for
// those too, except that binary input is never converted.
//
// # Streams
//
// Standard input and output, pipes and devices cannot be read again or compared, so they give no
// such promise across a crash. [Replayable] tells them from files.
package file
