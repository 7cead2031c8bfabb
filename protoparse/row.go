package protoparse

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirstream/weir/codec"
)

// The two ways in which a column can hold nothing.
var (
	ErrMissing = errors.New("missing")
	ErrNull    = errors.New("null")
)

// A Row is a record with named columns, each kept as JSON. The JSON codec decodes it from any object,
// and it survives a shuffle. A column of bytes is base64 text.
type Row map[string]json.RawMessage

// IsJSONOnly keeps a spec from choosing another codec for rows, which would misread their columns.
func (Row) IsJSONOnly() {}

// RowOf returns a row with one column of bytes.
func RowOf(column string, data []byte) Row {
	return Row{column: json.RawMessage(`"` + base64.StdEncoding.EncodeToString(data) + `"`)}
}

var textCodec = codec.JSON[string]()

// Bytes returns the bytes in a column, whose name may be in another letter case. As in protobuf's own
// JSON, the base64 may be standard or URL-safe, and padded or not.
func (r Row) Bytes(column string) ([]byte, error) {
	cell, err := r.cell(column)
	if err != nil {
		return nil, err
	}
	var text string
	if err := textCodec.Decode(cell, &text); err != nil {
		return nil, fmt.Errorf("column %q is not base64 text: %w", column, err)
	}
	padded, encoding := base64.StdEncoding, base64.RawStdEncoding
	if strings.ContainsAny(text, "-_") {
		padded, encoding = base64.URLEncoding, base64.RawURLEncoding
	}
	if strings.Contains(text, "=") {
		encoding = padded
	}
	data, err := encoding.DecodeString(text)
	if err != nil {
		return nil, fmt.Errorf("column %q is not base64 text: %w", column, err)
	}
	return data, nil
}

func (r Row) cell(column string) (json.RawMessage, error) {
	cell, found := r[column]
	if !found {
		names := slices.Sorted(maps.Keys(r))
		alike := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.EqualFold(name, column) })
		switch len(alike) {
		case 0:
			return nil, fmt.Errorf("column %q is %w: the row has %.200s", column, ErrMissing, fmt.Sprintf("%q", names))
		case 1:
			cell = r[alike[0]]
		default:
			return nil, fmt.Errorf("column %q could be any of %q; name one exactly", column, alike)
		}
	}
	if len(cell) == 0 || string(cell) == "null" {
		return nil, fmt.Errorf("column %q is %w", column, ErrNull)
	}
	return cell, nil
}
