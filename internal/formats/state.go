package formats

import (
	"fmt"

	"github.com/weirstream/weir/codec"
)

// ForState is [Named] for a codec of state, whose entries each stand alone.
func ForState[T any](name string) (codec.Codec[T], error) {
	if IsTable(name) {
		return nil, fmt.Errorf("%s needs a header, and so is for files alone", name)
	}
	return Named[T](name)
}
