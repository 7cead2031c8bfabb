package protomsg

import (
	"reflect"
	"strings"
)

// Explain says what could not be done to a type of message, in words that are the same in every build.
func Explain(verb string, t reflect.Type, err error) error {
	// The library follows its prefix with one of two kinds of space, so that nobody matches its errors.
	cause := strings.TrimSpace(strings.TrimPrefix(err.Error(), "proto:"))
	return &explained{"protobuf: cannot " + verb + " " + strings.TrimPrefix(t.String(), "*") + ": " + cause, err}
}

type explained struct {
	message string
	cause   error
}

func (e *explained) Error() string { return e.message }
func (e *explained) Unwrap() error { return e.cause }
