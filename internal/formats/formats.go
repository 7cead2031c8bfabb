// Package formats finds the codec that a spec names, for a type that the pipeline gives.
package formats

import (
	"fmt"
	"strings"

	"github.com/weirstream/weir/codec"
)

// Named returns the codec with a name, or says why T cannot have it.
func Named[T any](name string) (codec.Codec[T], error) {
	switch strings.ToLower(name) {
	case "json":
		return codec.JSON[T](), nil
	case "cbor":
		return codec.CBOR[T](), nil
	}
	return nil, fmt.Errorf("there is no codec %q: use json or cbor", name)
}
