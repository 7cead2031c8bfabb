package csv

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jszwec/csvutil"
)

// nameTag is the struct tag that names the columns.
const nameTag = "json"

type cellKind int

const (
	textCell cellKind = iota
	integerCell
	floatCell
	boolCell
	timeCell
)

// A column is one field of a flat struct.
type column struct {
	name  string
	index []int
	kind  cellKind
	// isPointer says that an empty cell means nil, and isOptional that a file may lack the column.
	isPointer, isOptional bool
	// behind lists the embedded pointers that lead to the field, as indexes into shape.embedded.
	behind []int
}

// A shape is the columns of a type.
type shape struct {
	typeName string
	columns  []column
	// embedded holds the index of each embedded pointer to a struct, outer ones first.
	embedded [][]int
	unfit    error
}

var shapes sync.Map

func shapeOf(t reflect.Type) *shape {
	known, ok := shapes.Load(t)
	if !ok {
		s := &shape{typeName: t.String()}
		if err := s.survey(t); err != nil {
			s.unfit = fmt.Errorf("csv: %s is not a flat struct: %w", t, err)
		}
		known, _ = shapes.LoadOrStore(t, s)
	}
	return known.(*shape)
}

// survey takes the columns and their order from csvutil, and adds what that does not tell of them.
func (s *shape) survey(t reflect.Type) error {
	if t = pointee(t); t.Kind() != reflect.Struct {
		return errors.New("only a struct's fields can name columns")
	}
	found := map[string]column{}
	if err := s.visit(t, column{}, found, []reflect.Type{t}); err != nil {
		return err
	}
	names, err := csvutil.Header(reflect.New(t).Interface(), nameTag)
	for _, name := range names {
		s.columns = append(s.columns, found[name])
	}
	for name := range found {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no one field has the name %q; give each field a json name of its own", name)
		}
	}
	if len(names) == 0 {
		return errors.New("it has no exported field")
	}
	return err
}

func (s *shape) visit(t reflect.Type, parent column, found map[string]column, enclosing []reflect.Type) error {
	for f := range t.Fields() {
		tag := f.Tag.Get(nameTag)
		name, rest, _ := strings.Cut(tag, ",")
		options, inner := strings.Split(rest, ","), pointee(f.Type)
		c := column{name: name, index: slices.Concat(parent.index, f.Index), behind: parent.behind, isPointer: inner != f.Type}
		isEmbedded := inner.Kind() == reflect.Struct && (f.Anonymous && tag == "" || name == "" && slices.Contains(options, "inline"))
		switch {
		case tag == "-" || !f.IsExported() && !isEmbedded:
			continue
		case isEmbedded && (marshalsText(inner) || slices.Contains(enclosing, inner) || c.isPointer && !f.IsExported()):
			return fmt.Errorf("the embedded %s cannot be flattened; make it a named field, or tag it `json:\"-\"`", f.Type)
		case isEmbedded:
			if c.isPointer {
				c.behind, s.embedded = slices.Concat(c.behind, []int{len(s.embedded)}), append(s.embedded, c.index)
			}
			if err := s.visit(inner, c, found, append(enclosing, inner)); err != nil {
				return err
			}
			continue
		case name == "":
			c.name = f.Name
		}
		var fits bool
		if c.kind, fits = kindOf(inner); !fits {
			return fmt.Errorf("field %s has type %s, which does not fit in a cell; "+
				"give that MarshalText and UnmarshalText, or tag the field `json:\"-\"`", f.Name, f.Type)
		}
		c.isOptional = c.isPointer || len(c.behind) > 0 || slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
		if other, taken := found[c.name]; taken && len(other.index) == len(c.index) {
			return fmt.Errorf("two fields have the name %q; give each a json name of its own", c.name)
		} else if !taken || len(c.index) < len(other.index) {
			found[c.name] = c
		}
	}
	return nil
}

func kindOf(t reflect.Type) (kind cellKind, fits bool) {
	zero := reflect.Zero(t)
	_, writesJSON := reflect.PointerTo(t).MethodByName("MarshalJSON")
	_, readsJSON := reflect.PointerTo(t).MethodByName("UnmarshalJSON")
	switch {
	case t == reflect.TypeFor[time.Time]():
		return timeCell, true
	case marshalsText(t):
		return textCell, true
	case writesJSON || readsJSON: // its kind may say nothing of how it is spelled
		return 0, false
	case zero.CanInt() || zero.CanUint() && t.Kind() != reflect.Uintptr:
		return integerCell, true
	case zero.CanFloat():
		return floatCell, true
	case t.Kind() == reflect.Bool:
		return boolCell, true
	}
	return textCell, t.Kind() == reflect.String || t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8
}

// marshalsText passes a type that works one way only, since a source never encodes and a sink never decodes.
func marshalsText(t reflect.Type) bool {
	switch reflect.New(t).Interface().(type) {
	case encoding.TextMarshaler, encoding.TextUnmarshaler, csvutil.Marshaler, csvutil.Unmarshaler:
		return true
	}
	return false
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// fieldOf returns a field of the struct that v points to, or the zero Value if a nil pointer is in the way.
func fieldOf(v any, index []int) reflect.Value {
	field, _ := reflect.Indirect(reflect.ValueOf(v).Elem()).FieldByIndexErr(index)
	return field
}

// placeholder is how a cell spells the zero value of a kind that has no empty spelling.
func (k cellKind) placeholder() string {
	switch k {
	case integerCell, floatCell:
		return "0"
	case boolCell:
		return "false"
	}
	return ""
}
