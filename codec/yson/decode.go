package yson

import (
	"reflect"
	"strconv"
)

// A decoder fills Go values by their plans. Each value it is given is addressable and zero.
type decoder struct{ reader }

func (d *decoder) value(p *plan, v reflect.Value) *fault {
	if err := d.startValue(); err != nil {
		return err
	}
	return d.fill(p, v)
}

// fill reads the value that d.token starts.
func (d *decoder) fill(p *plan, v reflect.Value) *fault {
	switch kind := d.token.kind; {
	case kind == entityToken && p.nillable:
		return nil
	case p.form == pointerForm:
		v.Set(reflect.New(p.elem.typ))
		return d.fill(p.elem, v.Elem())
	case p.form == anyForm:
		return d.fillAny(v)
	case kind == mapToken && p.form == structForm:
		return d.fields(p, v)
	case kind == mapToken && p.form == mapForm:
		return d.entries(p, v)
	case kind == listToken && p.form == listForm && p.nillable:
		return d.slice(p, v)
	case kind == listToken && p.form == listForm:
		return d.array(p, v)
	}
	return d.token.store(p, v)
}

func (d *decoder) fields(p *plan, v reflect.Value) *fault {
	var unknown keySet
	var onStack [128]bool
	filled := onStack[:]
	if len(p.fields) > len(filled) {
		filled = make([]bool, len(p.fields))
	}
	likely := 0 // fields mostly come in the order of the struct
	for n := 0; ; n++ {
		if more, err := d.nextEntry(n, '}'); !more {
			return err
		}
		key, i := d.token.view(), likely
		if i == len(p.fields) || p.fields[i].name != string(key) {
			i = p.fieldIndex(viewAsString(key))
		}
		var err *fault
		switch {
		case i < 0:
			err = d.skipEntry(key, &unknown)
		case filled[i]:
			err = d.repeatedKey()
		default:
			filled[i], likely = true, i+1
			if err = d.field(&p.fields[i], v); err != nil {
				err = err.inField(string(key))
			}
		}
		if err != nil {
			return err
		}
	}
}

func (d *decoder) field(f *field, owner reflect.Value) *fault {
	if err := d.startValue(); err != nil {
		return err
	}
	v := f.toFill(owner)
	if d.token.kind == entityToken { // how YTsaurus writes a column with no value
		return nil
	}
	return d.fill(f.plan, v)
}

func (d *decoder) slice(p *plan, v reflect.Value) *fault {
	for i := 0; ; i++ {
		if more, err := d.nextItem(i, ']'); !more {
			if i == 0 {
				v.Set(reflect.MakeSlice(p.typ, 0, 0))
			}
			return err
		}
		v.Grow(1)
		v.SetLen(i + 1)
		if err := d.value(p.elem, v.Index(i)); err != nil {
			return err.inItem(i)
		}
	}
}

func (d *decoder) array(p *plan, v reflect.Value) *fault {
	start := d.token.offset
	for i := 0; ; i++ {
		more, err := d.nextItem(i, ']')
		switch {
		case err != nil:
			return err
		case more != (i < v.Len()):
			return faultAt(start, "want a list of exactly %d items", v.Len())
		case !more:
			return nil
		}
		if err := d.value(p.elem, v.Index(i)); err != nil {
			return err.inItem(i)
		}
	}
}

func (d *decoder) entries(p *plan, v reflect.Value) *fault {
	v.Set(reflect.MakeMap(p.typ))
	key, value := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for i := 0; ; i++ {
		if more, err := d.nextEntry(i, '}'); !more {
			return err
		}
		name := d.token
		key.SetZero()
		value.SetZero()
		err := name.storeKey(p.key, key)
		if err == nil {
			err = d.value(p.elem, value)
		}
		if err != nil {
			return err.inField(name.ownString())
		}
		if v.SetMapIndex(key, value); v.Len() == i {
			d.token = name
			return d.repeatedKey()
		}
	}
}

func (t *token) storeKey(p *plan, key reflect.Value) *fault {
	var err error
	number := token{offset: t.offset}
	switch p.form {
	case intForm:
		var n int64
		n, err = strconv.ParseInt(viewAsString(t.view()), 10, 64)
		number.kind, number.bits = intToken, uint64(n)
	case uintForm:
		number.kind = uintToken
		number.bits, err = strconv.ParseUint(viewAsString(t.view()), 10, 64)
	default:
		return t.store(p, key)
	}
	if err != nil {
		return faultAt(t.offset, "want a key of type %s", typeName(p.typ))
	}
	return number.store(p, key)
}

func (d *decoder) fillAny(v reflect.Value) *fault {
	held, err := d.generic()
	if err == nil {
		v.Set(reflect.ValueOf(held)) // not nil, since fill has dealt with #
	}
	return err
}

func (d *decoder) genericValue() (any, *fault) {
	if err := d.startValue(); err != nil {
		return nil, err
	}
	return d.generic()
}

// generic reads the value that d.token starts, in the type that an any receives.
func (d *decoder) generic() (any, *fault) {
	switch t := &d.token; t.kind {
	case boolToken:
		return t.bits != 0, nil
	case intToken:
		return int64(t.bits), nil
	case uintToken:
		return t.bits, nil
	case doubleToken:
		return t.double(), nil
	case stringToken:
		return t.ownString(), nil
	case listToken:
		return d.genericList()
	case mapToken:
		return d.genericMap()
	default:
		return nil, nil
	}
}

func (d *decoder) genericList() ([]any, *fault) {
	list := []any{}
	for {
		if more, err := d.nextItem(len(list), ']'); !more {
			return list, err
		}
		item, err := d.genericValue()
		if err != nil {
			return nil, err.inItem(len(list))
		}
		list = append(list, item)
	}
}

func (d *decoder) genericMap() (map[string]any, *fault) {
	entries := map[string]any{}
	for {
		if more, err := d.nextEntry(len(entries), '}'); !more {
			return entries, err
		}
		key := d.token.ownString()
		if _, repeated := entries[key]; repeated {
			return nil, d.repeatedKey()
		}
		value, err := d.genericValue()
		if err != nil {
			return nil, err.inField(key)
		}
		entries[key] = value
	}
}
