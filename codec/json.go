package codec

import "github.com/go-json-experiment/json"

var jsonOptions = json.JoinOptions(json.MatchCaseInsensitiveNames(true), json.Deterministic(true))

// JSON returns a codec that writes each value as one line of JSON.
func JSON[T any]() Codec[T] { return jsonCodec[T]{} }

type jsonCodec[T any] struct{}

func (jsonCodec[T]) Encode(dst []byte, v *T) ([]byte, error) {
	b, err := json.Marshal(v, jsonOptions)
	if err != nil {
		return dst, err
	}
	return append(dst, b...), nil
}

func (jsonCodec[T]) Decode(data []byte, v *T) error { return json.Unmarshal(data, v, jsonOptions) }
