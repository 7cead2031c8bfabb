package csv

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jszwec/csvutil"
)

var (
	errNotUTF8      = errors.New("not UTF-8, so the file has another encoding; save it as UTF-8, or as UTF-16 with a byte-order mark")
	errSecondHeader = errors.New("csv: the row is a second header, but the rows after it are still read by the first; " +
		"give joined files one by one, with a glob")
)

// A Decoder reads the rows under one header. It is for one goroutine.
type Decoder[T any] struct {
	*shape
	*header
	options Options
	// quotesFirst says that the header's first cell is in quotes.
	quotesFirst bool
	// present lists the columns that the header has, and record holds their cells for filler.
	present []int
	record  handover
	filler  *csvutil.Decoder
}

// A handover is the reader of a csvutil.Decoder, and gives it the row in hand.
type handover []string

func (h *handover) Read() ([]string, error) { return *h, nil }

// DecoderFor returns a decoder of the rows under a header, which comes with the end of its line.
func (c *Codec[T]) DecoderFor(headerRow []byte) (_ *Decoder[T], err error) {
	if c.unfit != nil {
		return nil, c.unfit
	}
	h, size := c.matchHeader(headerRow, true)
	switch {
	case size == 0:
		return nil, errors.New("csv: the header is empty")
	case !h.isComplete():
		return nil, c.noHeader(h, headerRow, 1)
	case h.flaw != nil:
		return nil, fmt.Errorf("csv: %w", h.flaw)
	}
	d := &Decoder[T]{shape: c.shape, header: h, options: c.options, quotesFirst: h.isQuoted(0)}
	var names []string
	for i, column := range c.columns {
		if h.cellOf[i] >= 0 {
			d.present, names = append(d.present, i), append(names, column.name)
		}
	}
	d.record = make(handover, len(names))
	if d.filler, err = csvutil.NewDecoder(&d.record, names...); err != nil {
		return nil, err
	}
	d.filler.Tag = nameTag
	d.filler.WithUnmarshalers(csvutil.UnmarshalFunc(c.options.readTime))
	return d, nil
}

// Decode fills *v, which is zero, from a row.
func (d *Decoder[T]) Decode(row []byte, v *T) error {
	cells, err := d.cut(row)
	switch {
	case err != nil:
		return fmt.Errorf("csv: %w", err)
	case len(cells) != d.width:
		return d.ragged(row, len(cells))
	case d.isHeader(cells):
		if slices.ContainsFunc(d.present, func(i int) bool { return d.columnNamed(cells[d.cellOf[i]]) != i }) {
			return reorderedHeader{}
		}
		return errSecondHeader
	}
	for at, i := range d.present {
		if d.record[at], err = d.normalize(&d.columns[i], cells[d.cellOf[i]]); err != nil {
			return cellError(d.columns[i].name, err)
		}
	}
	if err := d.filler.Decode(v); err != nil {
		return explainFill(err)
	}
	d.settlePointers(cells, v)
	return nil
}

func (d *Decoder[T]) ragged(row []byte, cells int) error {
	advice := "add the missing ones, if only as empty cells"
	if lines := bytes.Count(row, []byte("\n")) + 1; lines > 1 {
		advice = fmt.Sprintf("it takes in %d lines, so check its quotes", lines)
	} else if cells > d.width {
		advice = fmt.Sprintf("put quotes around any cell that holds %q", d.delimiter)
		if d.delimiter == ',' {
			advice += ", such as a number with a decimal comma"
		}
	}
	return fmt.Errorf("csv: the row has %d cells, and the header has %d; %s", cells, d.width, advice)
}

// A reorderedHeader stops the run, since every row after it would be read into the wrong fields.
type reorderedHeader struct{}

func (reorderedHeader) SpoilsTheRest() {}

func (reorderedHeader) Error() string {
	return "csv: the row is a second header, with the columns in another order; give each table a file of its own"
}

// isHeader finds the header of a file that was appended to this one. A record that only looks like
// one is written with its first cell in quotes.
func (d *Decoder[T]) isHeader(cells []string) bool {
	if d.named < 2 || d.isQuoted(0) != d.quotesFirst {
		return false
	}
	return !slices.ContainsFunc(d.present, func(i int) bool { return d.columnNamed(cells[d.cellOf[i]]) < 0 })
}

// normalize spells a cell as csvutil reads it.
func (d *Decoder[T]) normalize(c *column, cell string) (string, error) {
	if c.kind == textCell {
		if !utf8.ValidString(cell) {
			return "", fmt.Errorf("%s is %w", shown(cell), errNotUTF8)
		}
		return rearm(cell), nil
	}
	switch cell = strings.TrimSpace(cell); {
	case cell == "" && c.isPointer:
		return "", nil
	case cell == "":
		return c.kind.placeholder(), nil
	case c.kind == boolCell:
		return normalizeBool(cell)
	case c.kind == timeCell:
		return cell, nil
	}
	return d.options.normalizeNumber(cell, c.kind)
}

// settlePointers tells the two kinds of empty cell apart, which csvutil cannot: one in quotes is
// empty text, and one without is nothing.
func (d *Decoder[T]) settlePointers(cells []string, v *T) {
	isUsed := make([]bool, len(d.embedded))
	for _, i := range d.present {
		c, cell := &d.columns[i], d.cellOf[i]
		isEmptyText := cells[cell] == "" && d.isQuoted(cell) && c.kind == textCell
		if isEmptyText && c.isPointer {
			field := fieldOf(v, c.index)
			field.Set(reflect.New(field.Type().Elem()))
		}
		for _, pointer := range c.behind {
			isUsed[pointer] = isUsed[pointer] || isEmptyText || cells[cell] != ""
		}
	}
	for pointer, index := range slices.Backward(d.embedded) {
		if field := fieldOf(v, index); field.IsValid() && !isUsed[pointer] {
			field.SetZero()
		}
	}
}

func explainFill(err error) error {
	failed, ok := errors.AsType[*csvutil.DecodeError](err)
	if !ok {
		return fmt.Errorf("csv: %w", err)
	}
	if mismatch, ok := failed.Err.(*csvutil.UnmarshalTypeError); ok {
		return cellError(failed.Field, fmt.Errorf("%s does not fit in %s", shown(mismatch.Value), mismatch.Type))
	}
	return cellError(failed.Field, failed.Err)
}

func cellError(column string, err error) error { return fmt.Errorf("csv: column %q: %w", column, err) }
