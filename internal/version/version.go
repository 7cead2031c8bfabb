// Package version has the one number that covers all that Weir stores, in a folder or on Kafka.
package version

import (
	"errors"
	"fmt"
)

// Format is the version that this release writes. It only moves up: docs/stored-formats.md says when.
const Format = 1

// ErrNewer says that a later release has written something.
var ErrNewer = errors.New("a newer release of Weir wrote it")

// Check fails unless this release can read a format. what names the thing that has it.
func Check(what string, format uint64) error {
	switch {
	case format > Format:
		return fmt.Errorf("%s has format %d, and this program reads only up to format %d: %w. "+
			"It is left as it is: use a program that is built with that release or a later one", what, format, Format, ErrNewer)
	case format == 0:
		return fmt.Errorf("%s has format 0, which no release of Weir writes: it is damaged, or something else wrote it", what)
	}
	return nil
}
