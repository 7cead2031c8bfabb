package app

import (
	"errors"
	"fmt"

	"github.com/weirstream/weir/deadletter"
)

// checkOverlaps refuses bindings that would spoil each other.
func (s *setup) checkOverlaps() error {
	var errs []error
	for i, in := range s.inputs {
		for _, earlier := range s.inputs[:i] {
			if in.sharesStreamWith(earlier) {
				errs = append(errs, fmt.Errorf("sources %q and %q both read %s, and each would get only a part of it: "+
					"bind one of them to a file", earlier.name, in.name, in.where))
				break
			}
		}
	}
	for i, out := range s.outputs {
		if err := s.overlapOf(out, s.outputs[:i]); err != nil {
			errs = append(errs, fmt.Errorf("sink %q: %w: %s", out.name, err, s.howToMove(out)))
		}
	}
	return errors.Join(errs...)
}

func (s *setup) overlapOf(out output, earlier []output) error {
	if out.kind == kindOpaque || out.place.isDevice() {
		return nil
	}
	for _, in := range s.inputs {
		if in.place.is(out.place) {
			return fmt.Errorf("%s is also the input of source %q", out.where, in.name)
		}
		if in.isGlob() && out.place.isMatchedBy(in.where) {
			return fmt.Errorf("%s would be read back, because source %q reads %s", out.where, in.name, in.where)
		}
	}
	for _, other := range earlier {
		// Streams take whole lines in turn, so they can share. A file sink must know all of its file.
		if out.place.is(other.place) && (out.kind == kindFile || other.kind == kindFile) {
			return fmt.Errorf("%s is also the output of sink %q", out.where, other.name)
		}
	}
	if s.State == "" {
		return nil
	}
	switch store := locate(s.storePath()); {
	case out.place.isWithin(store):
		return fmt.Errorf("%s is inside %s, which belongs to the store", out.where, s.storePath())
	case store.isWithin(out.place):
		return fmt.Errorf("%s is needed as a folder for --state", out.where)
	}
	return nil
}

func (s *setup) howToMove(out output) string {
	if out.name == deadletter.Sink {
		return "choose another file with --sink " + deadletter.Sink + "=FILE"
	}
	return "choose another file"
}

// isGlob follows the file connector, for which the name of an existing file is never a pattern.
func (in input) isGlob() bool { return in.kind == kindFile && !in.place.exists() && isGlob(in.where) }

func (in input) sharesStreamWith(other input) bool {
	if in.kind == kindSpecial && other.kind == kindSpecial {
		return in.place.is(other.place) && !in.place.isDevice()
	}
	return in.kind == kindStandard && other.kind == kindStandard
}
