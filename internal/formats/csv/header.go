package csv

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// delimiters are those that a header may have. The first wins for a single column.
const delimiters = ",;\t|"

// A header is a row that is matched against a shape's columns.
type header struct {
	*cutter
	width int
	// cellOf holds the index of each column's cell, or -1.
	cellOf []int
	// named counts the columns that have a cell, and missing lists the required ones that do not.
	named   int
	missing []string
	// flaw says why the row cannot serve, although it names columns.
	flaw error
}

func (h *header) isComplete() bool { return h.named > 0 && len(h.missing) == 0 }

func (s *shape) headerRow(delimiter byte) (row []byte) {
	for _, c := range s.columns {
		row = append(appendCell(row, disarm(c.name), false), delimiter)
	}
	row[len(row)-1] = '\n'
	return row
}

// matchHeader reads the row at the start of data by the delimiter with which it names the most
// columns. It returns the row's size, or 0 if it needs more data to tell.
func (s *shape) matchHeader(data []byte, isAll bool) (best *header, bestSize int) {
	for i, delimiter := range []byte(delimiters) {
		if i > 0 && bytes.IndexByte(data, delimiter) < 0 {
			continue
		}
		c := newCutter(delimiter)
		size := c.rowSize(data, isAll)
		if size == 0 {
			return nil, 0
		}
		if h := s.match(c, data[:size]); best == nil || h.named > best.named {
			best, bestSize = h, size
		}
	}
	return best, bestSize
}

func (s *shape) match(c *cutter, row []byte) *header {
	cells, _ := c.cut(withoutEnding(row)) // a row that cannot be cut names nothing
	c.keepsCRLF = !bytes.HasSuffix(row, []byte("\r\n"))
	h := &header{cutter: c, width: len(cells), cellOf: slices.Repeat([]int{-1}, len(s.columns))}
	for cell, name := range cells {
		switch i := s.columnNamed(name); {
		case i >= 0 && h.cellOf[i] >= 0:
			h.flaw = fmt.Errorf("the header names the column %q twice; rename or remove one", s.columns[i].name)
		case i >= 0:
			h.cellOf[i] = cell
			h.named++
		}
	}
	for i, column := range s.columns {
		if h.cellOf[i] < 0 && !column.isOptional {
			h.missing = append(h.missing, column.name)
		}
	}
	return h
}

// columnNamed returns the index of the column that a cell names, or -1. The exact name comes first,
// for fields whose names differ only in letter case.
func (s *shape) columnNamed(cell string) int {
	name, alike := rearm(strings.TrimSpace(strings.TrimPrefix(cell, "\uFEFF"))), -1
	for i := range s.columns {
		if s.columns[i].name == name {
			return i
		} else if alike < 0 && strings.EqualFold(s.columns[i].name, name) {
			alike = i
		}
	}
	return alike
}

// noHeader explains the row that came nearest to being the header.
func (s *shape) noHeader(nearest *header, row []byte, line int) error {
	row = withoutEnding(row)
	switch {
	case !utf8.Valid(row) || bytes.IndexByte(row, 0) >= 0:
		return fmt.Errorf("csv: line %d is %w", line, errNotUTF8)
	case nearest.named > 0:
		return fmt.Errorf("csv: the header at line %d, %s, has no column %s; add or rename it, "+
			"or make its field in %s optional with omitempty or a pointer", line, shown(string(row)), quotedList(nearest.missing), s.typeName)
	}
	return fmt.Errorf("csv: no row at the start names the columns of %s (line %d is %s); add the header %q, "+
		"or set the source's codec if the file is not CSV", s.typeName, line, shown(string(row)), withoutEnding(s.headerRow(',')))
}

func quotedList(names []string) string { return `"` + strings.Join(names, `" or "`) + `"` }
