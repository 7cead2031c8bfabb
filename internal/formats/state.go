package formats

import (
	"fmt"
	"strings"

	"github.com/weirstream/weir/codec"
)

// ForState is [Named] for a codec of state, whose entries each stand alone.
func ForState[T any](name string) (codec.Codec[T], error) {
	if strings.EqualFold(name, "csv") || strings.EqualFold(name, "tsv") {
		return nil, fmt.Errorf("%s needs a header, and so is for files alone", name)
	}
	return Named[T](name)
}
