package yson

import (
	"encoding"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// An encoder writes Go values by their plans. Each value it is given is addressable.
type encoder struct {
	writer
	depth int
}

func (e *encoder) value(p *plan, v reflect.Value) *fault {
	if p.nillable && v.IsNil() {
		e.symbol('#')
		return nil
	}
	switch p.form {
	case boolForm:
		e.bool(v.Bool())
	case intForm:
		e.int(v.Int())
	case uintForm:
		e.uint(v.Uint())
	case floatForm:
		e.double(v.Float())
	case stringForm:
		return e.string(v.String())
	case bytesForm:
		return e.bytes(v.Bytes())
	case timeForm:
		return e.time(addressAs[*time.Time](v))
	case marshalerForm:
		return e.marshaled(p, v)
	case pointerForm:
		return e.pointer(p, v.Elem())
	case anyForm:
		return e.dynamic(v.Elem())
	default:
		return e.nested(p, v)
	}
	return nil
}

func (e *encoder) time(t *time.Time) *fault {
	start := len(e.out)
	out, err := t.AppendText(e.out)
	if err != nil || !hasWritableOffset(t) {
		return faultAt(noOffset, "RFC 3339 cannot hold %s; keep to the years 0 to 9999, and convert the time to UTC",
			t.Format("2006-01-02T15:04:05Z07:00:00"))
	}
	e.out = out
	return e.quoteFrom(start)
}

// hasWritableOffset reports whether t's offset is whole minutes, and less than a day.
// Most named zones fail this for dates before about 1900.
func hasWritableOffset(t *time.Time) bool {
	const secondsPerDay = 24 * 60 * 60
	_, offset := t.Zone()
	return offset%60 == 0 && -secondsPerDay < offset && offset < secondsPerDay
}

func (e *encoder) marshaled(p *plan, v reflect.Value) *fault {
	start := len(e.out)
	out, err := appendMarshaled(e.out, p, v)
	if err != nil {
		return err
	}
	e.out = out
	return e.quoteFrom(start)
}

func appendMarshaled(dst []byte, p *plan, v reflect.Value) ([]byte, *fault) {
	var err error
	if p.appends {
		dst, err = addressAs[encoding.TextAppender](v).AppendText(dst)
	} else {
		var text []byte
		text, err = addressAs[encoding.TextMarshaler](v).MarshalText()
		dst = append(dst, text...)
	}
	if err != nil {
		return nil, marshalerFault(noOffset, "encode", p.typ, err)
	}
	return dst, nil
}

func (e *encoder) pointer(p *plan, target reflect.Value) *fault {
	start := len(e.out)
	if err := e.value(p.elem, target); err != nil {
		return err
	}
	if e.out[start] == '#' {
		return faultAt(noOffset, "a pointer to nil would come back nil")
	}
	return nil
}

// dynamic writes what an any holds.
func (e *encoder) dynamic(v reflect.Value) *fault {
	t := v.Type()
	held := planFor(t)
	if held.findings != nil {
		first, _, _ := strings.Cut(held.findings.Error(), "\n")
		return faultAt(noOffset, "cannot encode %s", strings.TrimPrefix(first, "yson: "))
	}
	if t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Interface {
		// This is the one way to make a cycle that never nests, and so never meets MaxDepth.
		return faultAt(noOffset, "an any cannot hold a pointer to an any")
	}
	variable := reflect.New(t).Elem()
	variable.Set(v)
	return e.value(held.root, variable)
}

func (e *encoder) nested(p *plan, v reflect.Value) (err *fault) {
	if e.depth++; e.depth > MaxDepth {
		return faultAt(noOffset, "a cycle, or nested more than %d deep", MaxDepth)
	}
	switch p.form {
	case listForm:
		err = e.items(p, v)
	case mapForm:
		err = e.entries(p, v)
	default:
		err = e.fields(p, v)
	}
	e.depth--
	return err
}

func (e *encoder) items(p *plan, v reflect.Value) *fault {
	e.symbol('[')
	for i := range v.Len() {
		if i > 0 {
			e.symbol(';')
		}
		if err := e.value(p.elem, v.Index(i)); err != nil {
			return err.inItem(i)
		}
	}
	e.symbol(']')
	return nil
}

func (e *encoder) fields(p *plan, v reflect.Value) *fault {
	e.symbol('{')
	start := len(e.out)
	for i := range p.fields {
		f := &p.fields[i]
		value, ok := f.toWrite(v)
		if !ok {
			continue
		}
		if len(e.out) > start {
			e.symbol(';')
		}
		if e.binary {
			e.out = append(e.out, f.binaryKey...)
		} else {
			e.out = append(e.out, f.textKey...)
		}
		if err := e.value(f.plan, value); err != nil {
			return err.inField(f.name)
		}
	}
	e.symbol('}')
	return nil
}

type entry struct {
	key   string
	value reflect.Value
}

func (e *encoder) entries(p *plan, v reflect.Value) *fault {
	entries, err := sortedEntries(p, v)
	if err != nil {
		return err
	}
	e.symbol('{')
	for i, entry := range entries {
		if i > 0 {
			if entry.key == entries[i-1].key { // a marshaler can give two keys one text
				return faultAt(noOffset, "the key appears twice").inField(entry.key)
			}
			e.symbol(';')
		}
		if err := e.string(entry.key); err != nil {
			return err
		}
		e.symbol('=')
		if err := e.value(p.elem, entry.value); err != nil {
			return err.inField(entry.key)
		}
	}
	e.symbol('}')
	return nil
}

func sortedEntries(p *plan, v reflect.Value) ([]entry, *fault) {
	entries := make([]entry, v.Len())
	key := reflect.New(p.key.typ).Elem()
	values := reflect.MakeSlice(reflect.SliceOf(p.elem.typ), v.Len(), v.Len()) // addressable, in one allocation
	for i, iter := 0, v.MapRange(); iter.Next(); i++ {
		key.SetIterKey(iter)
		text, err := keyText(p.key, key)
		if err != nil {
			return nil, err
		}
		entries[i] = entry{text, values.Index(i)}
		entries[i].value.SetIterValue(iter)
	}
	slices.SortFunc(entries, func(a, b entry) int { return strings.Compare(a.key, b.key) })
	return entries, nil
}

func keyText(p *plan, key reflect.Value) (string, *fault) {
	switch p.form {
	case intForm:
		return strconv.FormatInt(key.Int(), 10), nil
	case uintForm:
		return strconv.FormatUint(key.Uint(), 10), nil
	case marshalerForm:
		text, err := appendMarshaled(nil, p, key)
		return string(text), err
	default:
		return key.String(), nil
	}
}
