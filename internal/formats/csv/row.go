package csv

import (
	"bufio"
	"bytes"
	stdcsv "encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
)

const quote = '"'

// maxCells bounds the memory of a row, in which a cell of one byte takes nearly a hundred.
const maxCells = 1 << 16

var (
	errUnclosedQuote = errors.New(`a quote is not closed at the end of its cell; close it, and write a quote inside a cell as ""`)
	errManyCells     = fmt.Errorf("the row has over %d cells; check its delimiters and line endings", maxCells)
	errBareQuote     = errors.New(`a cell has a quote inside but none around it; put it in quotes, and write the inner one as ""`)
)

// A cutter cuts rows into cells, and drops the spaces that lie outside quotes.
type cutter struct {
	delimiter byte
	// keepsCRLF says that the file's lines end in LF, so that a CRLF inside a cell is a part of it.
	keepsCRLF bool
	// quoted says which cells of the last row were in quotes. It is empty if none was.
	quoted []bool

	tidied []byte
	input  bytes.Reader
	buffer *bufio.Reader
	reader *stdcsv.Reader
}

func newCutter(delimiter byte) *cutter {
	c := &cutter{delimiter: delimiter}
	c.buffer = bufio.NewReader(&c.input)
	c.reader = stdcsv.NewReader(c.buffer)
	c.reader.Comma, c.reader.FieldsPerRecord, c.reader.ReuseRecord = rune(delimiter), -1, true
	return c
}

// cut returns the cells of one row, in a slice that the next call reuses.
func (c *cutter) cut(row []byte) ([]string, error) {
	// Where no cell starts with a quote, as in most TSV, a quote can only mean itself.
	c.quoted, c.reader.LazyQuotes = c.quoted[:0], !quotesACell(row, c.delimiter)
	if !c.reader.LazyQuotes {
		row = c.tidy(row)
	}
	if len(c.quoted) > maxCells || c.reader.LazyQuotes && len(row) >= maxCells && bytes.Count(row, []byte{c.delimiter}) >= maxCells {
		return nil, errManyCells
	}
	c.input.Reset(row)
	c.buffer.Reset(&c.input)
	cells, err := c.reader.Read()
	switch {
	case err == io.EOF:
		return nil, errors.New("the row is empty")
	case errors.Is(err, stdcsv.ErrBareQuote):
		return nil, errBareQuote
	case err != nil:
		return nil, errUnclosedQuote
	case c.buffer.Buffered()+c.input.Len() > 0:
		return nil, errors.New("the record holds more than one row")
	}
	for i, cell := range cells {
		if !c.isQuoted(i) {
			cells[i] = strings.TrimSpace(cell)
		}
	}
	return cells, nil
}

func (c *cutter) isQuoted(cell int) bool { return cell < len(c.quoted) && c.quoted[cell] }

// tidy notes which cells are quoted, and makes up for two habits of encoding/csv: it refuses spaces
// around a quoted cell, and drops the CR of every CRLF.
func (c *cutter) tidy(row []byte) []byte {
	out, cellStart, inQuotes := c.tidied[:0], 0, false
	c.quoted = append(c.quoted, false)
	for i, b := range row {
		switch {
		case b == quote:
			inQuotes, c.quoted[len(c.quoted)-1] = !inQuotes, true
		case inQuotes:
			if b == '\n' && row[i-1] == '\r' && c.keepsCRLF {
				out = append(out, '\r')
			}
		case b == c.delimiter:
			out, c.quoted = bytes.TrimRight(out, " "), append(c.quoted, false)
			cellStart = len(out) + 1
		case b == ' ' && len(out) == cellStart:
			continue
		}
		out = append(out, b)
	}
	c.tidied = out
	return bytes.TrimRight(out, " ")
}

// quotesACell reports whether some cell of a row starts with a quote.
func quotesACell(row []byte, delimiter byte) bool {
	for from := 0; ; from++ {
		i := bytes.IndexByte(row[from:], quote)
		if i < 0 {
			return false
		}
		from += i
		if before := bytes.TrimRight(row[:from], " "); len(before) == 0 || before[len(before)-1] == delimiter {
			return true
		}
	}
}

// rowSize returns the size of the row at the start of data, with the end of its last line, or 0 if
// it needs more data to tell. With isAll set, no more will come.
//
// A row goes on past its first line only if that leaves a quote open and the lines up to the closing
// one make a sound row. Otherwise the first line is a bad row by itself, and takes no others with it.
func (c *cutter) rowSize(data []byte, isAll bool) int {
	first := lineSize(data, isAll)
	if !hasOddQuotes(data[:first]) || !quotesACell(data[:first], c.delimiter) {
		return first
	}
	if _, err := c.cut(withoutEnding(data[:first])); err != errUnclosedQuote {
		return first
	}
	for size := first; ; {
		next := lineSize(data[size:], isAll)
		switch size += next; {
		case next == 0 && isAll:
			return first
		case next == 0:
			return 0
		case !hasOddQuotes(data[size-next : size]):
			continue
		}
		if _, err := c.cut(withoutEnding(data[:size])); err != nil {
			return first
		}
		return size
	}
}

func lineSize(data []byte, isAll bool) int {
	size := bytes.IndexByte(data, '\n') + 1
	if size == 0 && isAll {
		return len(data)
	}
	return size
}

func hasOddQuotes(line []byte) bool { return bytes.Count(line, []byte{quote})%2 == 1 }

func withoutEnding(row []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(row, []byte("\n")), []byte("\r"))
}

// isBlank knows the empty rows of spreadsheets, which keep their delimiters.
func isBlank(row []byte, delimiter byte) bool {
	for _, b := range row {
		if b != delimiter && b != ' ' && (b < '\t' || b > '\r') {
			return false
		}
	}
	return true
}

// shown quotes a part of the input for a message.
func shown(text string) string {
	const most = 60
	if cut := fmt.Sprintf("%.*s", most, text); len(cut) < len(text) {
		return fmt.Sprintf("%q…", cut)
	}
	return fmt.Sprintf("%q", text)
}
