package yson

import (
	"fmt"
	"reflect"
	"testing"
)

// The type is made at run time, which the generic constructors cannot take.
func TestAWideStructIsFilledOncePerField(t *testing.T) {
	fields := make([]reflect.StructField, 200)
	for i := range fields {
		fields[i] = reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.TypeFor[int]()}
	}
	wide := reflect.New(reflect.StructOf(fields)).Elem()

	d := decoder{reader{data: []byte("{F199=7;f199=8}")}}
	err := d.value(planFor(wide.Type()).root, wide)
	if got := wide.Field(199).Int(); got != 7 || err == nil || err.what != "the key appears twice" {
		t.Errorf("got %d and error %v, want 7 and a repeated key", got, err)
	}
}
