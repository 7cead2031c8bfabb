// Package yson gives codecs for YSON, the data format of YTsaurus, for sources, sinks and state.
//
// [Text] and [Binary] differ in what they write. Each reads both forms, and takes a record with or
// without the semicolon that follows it in a file. [Split] cuts such a file into records.
//
// # Types
//
//	Go                        YSON
//	bool                      %true, %false
//	int, int8 … int64         int64: -5
//	uint, uint8 … uint64      uint64: 5u
//	float32, float64          double: 0.5, %nan, %inf, %-inf
//	string, []byte, [N]byte   string, of any bytes
//	time.Time                 string, RFC 3339 with nanoseconds
//	time.Duration             int64, in nanoseconds
//	text marshaler            string
//	slice, array              list: [1;2]
//	struct, map               map: {"a"=1;"b"=2}
//	nil                       entity: #
//
// YTsaurus itself reads at most 256 levels of nesting, fewer than [MaxDepth].
//
// A map's keys are strings or integers, and are written as strings, sorted by their bytes.
//
// A struct field is named by its yson tag, else its json tag, else its Go name. The tag "-" leaves it
// out. The option omitzero leaves out the zero value, and omitempty leaves out false, 0, "", nil and
// empty slices and maps. The fields of an embedded struct count as the outer struct's own. Those
// behind an embedded pointer are all written, whatever their options, unless it is nil.
//
// # Decoding
//
// Field names match without regard to case. Unknown fields and all attributes are passed over.
// A field that is missing or # stays zero. Anywhere else, be it the whole record, an item of a list
// or a value in a Go map, # needs a type that can be nil.
//
// An integer, with u or without, goes into any number type that holds it exactly. A double goes only
// into a float, and is rounded for a float32. An any receives nil, bool, int64, uint64, float64,
// string, []any or map[string]any.
//
// These are errors, which give the field and the byte offset: a value of the wrong type or out of
// range, a list or string that is not as long as its array, a key that appears twice, an unknown
// escape, nesting beyond [MaxDepth], and anything after the value.
//
// # What comes back
//
// What encodes also decodes, and equal values give equal bytes. Nil stays apart from empty, and -0
// from 0. Text marshalers are trusted to keep everything. The exceptions are:
//
//   - A time keeps its instant and its offset, but not its zone's name or its monotonic reading.
//   - A value in an any keeps its content but not its Go type: an int comes back as an int64, and
//     a struct as a map[string]any.
//   - An empty slice or map under omitempty comes back nil.
//   - Two pointers to one value come back as pointers to two equal values.
//   - Text has only one NaN.
//
// Encoding fails for a cycle, nesting beyond [MaxDepth], a pointer to nil, a string of 2 GiB or more
// in binary, and a time outside the years 0 to 9999 or with an offset that is not whole minutes.
//
// Check reports each part of a type that would be lost: unexported fields, fields that share a name,
// channels, functions, complex numbers, interfaces with methods, pointers to pointers, other kinds of
// map key, and half a pair of text marshalers. Such a type neither encodes nor decodes. Check also
// reports a field that only `json:"-"` leaves out, since state in [codec.CBOR] would have kept it:
// tag it `yson:"-"` to agree to the loss, or give it a yson name.
package yson
