package yson

import "bytes"

// A reader walks the structure of one record. It knows nothing of Go types.
type reader struct {
	data  []byte
	pos   int
	depth int
	token token // the last one scanned
}

// skipSpace reports whether anything is left.
func (r *reader) skipSpace() bool {
	for ; r.pos < len(r.data); r.pos++ {
		if !isSpace(r.data[r.pos]) {
			return true
		}
	}
	return false
}

// take consumes symbol if it comes next.
func (r *reader) take(symbol byte) bool {
	if r.skipSpace() && r.data[r.pos] == symbol {
		r.pos++
		return true
	}
	return false
}

func (r *reader) cutShort() *fault { return faultAt(len(r.data), "unexpected end of record") }

func (r *reader) unexpected(want string) *fault {
	if r.pos == len(r.data) {
		return r.cutShort()
	}
	return faultAt(r.pos, "got %q, want %s", string(r.data[r.pos:r.pos+1]), want)
}

// startValue scans the first token of a value, after any attributes.
func (r *reader) startValue() *fault {
	if r.take('<') {
		if err := r.skipEntries('>'); err != nil {
			return err
		}
	}
	return r.scan()
}

// nextItem reports whether the list or map has an item of that index, and moves to it.
// Callers start at index 0, just after the opening bracket, and go on until there is none.
func (r *reader) nextItem(index int, closer byte) (bool, *fault) {
	if index == 0 {
		if r.depth++; r.depth > MaxDepth {
			return false, faultAt(r.pos-1, "nested more than %d deep", MaxDepth)
		}
	}
	separated := index == 0 || r.take(';')
	switch {
	case r.take(closer):
		r.depth--
		return false, nil
	case !separated:
		return false, r.unexpected(`";" or "` + string(closer) + `"`)
	}
	return true, nil
}

// nextEntry is nextItem for maps and attributes. It leaves the key in r.token, and moves to the value.
func (r *reader) nextEntry(index int, closer byte) (bool, *fault) {
	if more, err := r.nextItem(index, closer); !more {
		return false, err
	}
	if err := r.scan(); err != nil {
		return false, err
	}
	if r.token.kind != stringToken {
		return false, faultAt(r.token.offset, "got %s, want a key", r.token.describe())
	}
	if !r.take('=') {
		return false, r.unexpected(`"="`).inField(r.token.ownString())
	}
	return true, nil
}

func (r *reader) repeatedKey() *fault {
	return faultAt(r.token.offset, "the key appears twice").inField(r.token.ownString())
}

// skipValue is as strict as decoding, so whether a record is well formed does not depend on the Go type.
func (r *reader) skipValue() *fault {
	if err := r.startValue(); err != nil {
		return err
	}
	switch r.token.kind {
	case listToken:
		return r.skipItems()
	case mapToken:
		return r.skipEntries('}')
	default:
		return nil
	}
}

func (r *reader) skipItems() *fault {
	for i := 0; ; i++ {
		if more, err := r.nextItem(i, ']'); !more {
			return err
		}
		if err := r.skipValue(); err != nil {
			return err.inItem(i)
		}
	}
}

func (r *reader) skipEntries(closer byte) *fault {
	var seen keySet
	for i := 0; ; i++ {
		if more, err := r.nextEntry(i, closer); !more {
			return err
		}
		if err := r.skipEntry(r.token.view(), &seen); err != nil {
			return err
		}
	}
}

func (r *reader) skipEntry(key []byte, seen *keySet) *fault {
	if !seen.add(key) {
		return r.repeatedKey()
	}
	if err := r.skipValue(); err != nil {
		return err.inField(string(key))
	}
	return nil
}

// finish allows only the semicolon that ends an item of a list fragment.
func (r *reader) finish() *fault {
	r.take(';')
	if r.skipSpace() {
		return faultAt(r.pos, "data after the value")
	}
	return nil
}

// A keySet finds repeats among skipped keys: with no allocation for a few, and in linear time for many.
type keySet struct {
	first [32][]byte
	count int
	rest  map[string]struct{}
}

// add reports whether key is new.
func (s *keySet) add(key []byte) bool {
	for _, earlier := range s.first[:s.count] {
		if bytes.Equal(earlier, key) {
			return false
		}
	}
	if s.count < len(s.first) {
		s.first[s.count] = key
		s.count++
		return true
	}
	if s.rest == nil {
		s.rest = map[string]struct{}{}
	}
	before := len(s.rest)
	s.rest[viewAsString(key)] = struct{}{}
	return len(s.rest) > before
}
