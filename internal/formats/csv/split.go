package csv

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weirstream/weir/connect"
)

// The header must come within these, so that the wrong file is refused soon.
const (
	maxTitleRows   = 100
	maxHeaderBytes = 1 << 20
)

var errCREndings = errors.New("csv: the lines end in CR alone, as on old Macs; save the file with LF or CRLF")

// A splitter finds a file's header, and then cuts its rows.
type splitter struct {
	*shape
	limit  int
	header *header
	// isPassing says that the line in hand is over the limit.
	isPassing bool
}

func (s *splitter) Split(data []byte, atEnd bool) (connect.Frame, error) {
	switch {
	case s.header == nil:
		return s.findHeader(data, atEnd)
	case s.isPassing:
		return s.pass(data, atEnd), nil
	}
	size := s.header.rowSize(window(data, s.limit+len("\r\n"), atEnd))
	if size == 0 {
		return connect.Frame{}, nil
	}
	row := withoutEnding(data[:size])
	if len(row) > s.limit {
		// Of several lines only the first is given up, since it may be no more than an unclosed quote.
		size = lineSize(data[:size], true)
		if row = withoutEnding(data[:size]); len(row) > s.limit {
			s.isPassing = true
			return s.pass(data, atEnd), nil
		}
	}
	switch {
	case !isBlank(row, s.header.delimiter):
		return connect.Frame{Kind: connect.RecordFrame, Size: size, Value: row}, nil
	case data[size-1] == '\n':
		return connect.Frame{Kind: connect.FillerFrame, Size: size}, nil
	}
	return connect.Frame{}, nil // it may yet turn out to be the start of a row
}

// window returns so much of data at most, and whether that is all that there will be to look at.
func window(data []byte, most int, atEnd bool) ([]byte, bool) {
	return data[:min(len(data), most)], atEnd || len(data) >= most
}

func (s *splitter) pass(data []byte, atEnd bool) connect.Frame {
	size := lineSize(data, atEnd)
	switch {
	case size > 0 || atEnd:
		s.isPassing = false
		return connect.Frame{Kind: connect.LastPiece, Size: size, Value: withoutEnding(data[:size])}
	case len(data) > 0:
		return connect.Frame{Kind: connect.PieceFrame, Size: len(data), Value: data}
	}
	return connect.Frame{}
}

// findHeader takes the header and all above it as one frame, so that no position lies among titles.
func (s *splitter) findHeader(data []byte, atEnd bool) (connect.Frame, error) {
	data, isAll := window(data, maxHeaderBytes, atEnd)
	var refusal error
	start, mostNamed := 0, -1
	for line, titles := 1, 0; start < len(data); line++ {
		first := lineSize(data[start:], isAll)
		if first == 0 {
			return connect.Frame{}, nil
		}
		if !isBlank(data[start:start+first], ',') {
			if endsInCR(data[start : start+first]) {
				return connect.Frame{}, errCREndings
			}
			h, size := s.matchHeader(data[start:], isAll)
			row := data[start : start+size]
			switch {
			case size == 0:
				return connect.Frame{}, nil
			case h.isComplete() && h.flaw != nil:
				return connect.Frame{}, fmt.Errorf("csv: line %d: %w", line, h.flaw)
			case h.isComplete() && start+size < maxHeaderBytes:
				s.header = h
				return connect.Frame{Kind: connect.HeaderFrame, Size: start + size, Value: row}, nil
			case h.isComplete():
				return connect.Frame{}, fmt.Errorf("csv: the header at line %d does not end within the first %d bytes; "+
					"remove titles or columns", line, maxHeaderBytes)
			case h.named > len(s.columns)/2: // this is no title, and a followed file should not wait for a better one
				return connect.Frame{}, s.noHeader(h, row, line)
			case h.named > mostNamed:
				mostNamed, refusal = h.named, s.noHeader(h, row, line)
			}
			if titles++; titles > maxTitleRows {
				return connect.Frame{}, refusal
			}
		}
		start += first
	}
	switch {
	case !isAll:
		return connect.Frame{}, nil
	case refusal == nil && start == maxHeaderBytes:
		return connect.Frame{}, fmt.Errorf("csv: the first %d bytes are blank; remove them", start)
	}
	return connect.Frame{}, refusal
}

// endsInCR reports whether a line is several that end in CR, which would all be taken for the header.
func endsInCR(line []byte) bool {
	before, after, _ := bytes.Cut(line, []byte("\r"))
	return !hasOddQuotes(before) && len(bytes.Trim(after, "\r\n\x00")) > 0
}
