package yson

import (
	"encoding"
	"math"
	"math/bits"
	"reflect"
	"time"
)

// store puts a scalar into v, or says why it does not belong there.
func (t *token) store(p *plan, v reflect.Value) *fault {
	switch t.kind {
	case boolToken:
		if p.form == boolForm {
			v.SetBool(t.bits != 0)
			return nil
		}
	case intToken, uintToken:
		return t.storeInteger(p, v)
	case doubleToken:
		if p.form == floatForm {
			return t.storeDouble(p, v)
		}
	case stringToken:
		return t.storeString(p, v)
	default:
	}
	return t.mismatch(p)
}

func (t *token) mismatch(p *plan) *fault {
	want := typeName(p.typ)
	if p.typ == reflect.TypeFor[time.Duration]() {
		want += " in nanoseconds"
	}
	return faultAt(t.offset, "got %s, want %s", t.describe(), want)
}

func (t *token) outOfRange(p *plan) *fault {
	return faultAt(t.offset, "%s is out of range for %s", t.describe(), typeName(p.typ))
}

func (t *token) storeInteger(p *plan, v reflect.Value) *fault {
	signed := int64(t.bits)
	negative := t.kind == intToken && signed < 0
	switch p.form {
	case intForm:
		if signed < 0 && !negative || v.OverflowInt(signed) {
			return t.outOfRange(p)
		}
		v.SetInt(signed)
	case uintForm:
		if negative || v.OverflowUint(t.bits) {
			return t.outOfRange(p)
		}
		v.SetUint(t.bits)
	case floatForm:
		magnitude, f := t.bits, float64(t.bits)
		if negative {
			magnitude, f = -t.bits, float64(signed)
		}
		if bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) > significandBits(v.Kind()) {
			return faultAt(t.offset, "%s would be rounded in %s", t.describe(), typeName(p.typ))
		}
		v.SetFloat(f)
	default:
		return t.mismatch(p)
	}
	return nil
}

func significandBits(float reflect.Kind) int {
	if float == reflect.Float32 {
		return 24
	}
	return 53
}

func (t *token) storeDouble(p *plan, v reflect.Value) *fault {
	f := t.double()
	v.SetFloat(f)
	// Judged after rounding, since the shortest text of the largest float32 is a little above it.
	if math.IsInf(v.Float(), 0) && !math.IsInf(f, 0) {
		return t.outOfRange(p)
	}
	return nil
}

func (t *token) storeString(p *plan, v reflect.Value) *fault {
	switch p.form {
	case stringForm:
		v.SetString(t.ownString())
	case bytesForm:
		return t.storeBytes(v)
	case timeForm:
		return t.storeTime(addressAs[*time.Time](v))
	case marshalerForm:
		// The copy keeps an unmarshaler that holds on to its text away from the reused input.
		if err := addressAs[encoding.TextUnmarshaler](v).UnmarshalText(t.ownBytes()); err != nil {
			return marshalerFault(t.offset, "decode", p.typ, err)
		}
	default:
		return t.mismatch(p)
	}
	return nil
}

func (t *token) storeBytes(v reflect.Value) *fault {
	if v.Kind() == reflect.Slice {
		v.SetBytes(t.ownBytes())
		return nil
	}
	text := t.view()
	if len(text) != v.Len() {
		return faultAt(t.offset, "want a string of exactly %d bytes", v.Len())
	}
	copy(v.Bytes(), text)
	return nil
}

func (t *token) storeTime(v *time.Time) *fault {
	text := t.view()
	if v.UnmarshalText(text) != nil || !hasWritableOffset(v) {
		return faultAt(t.offset, "got %q, want an RFC 3339 time", excerpt(text))
	}
	if v.Location() == time.Local { // the parser picks it if the offset fits, but it differs between workers
		_, offset := v.Zone()
		*v = v.In(time.FixedZone("", offset))
	}
	return nil
}
