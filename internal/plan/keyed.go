package plan

import (
	"strconv"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/task"
)

// NoKey is the key of a stream that has none.
type NoKey struct{}

// A Keyed stream knows how to find its records' keys. Whether and how they are shuffled is left to
// each step that takes it.
type Keyed[K, T any] struct {
	stream Stream[T]
	keyer  *task.Keyer[K, T]
	site   task.Caller
	codec  codec.Codec[T]
	// placed says that each record is already in the task that owns its key.
	placed bool
}

// KeyBy gives a stream keys.
func KeyBy[K, T any](site task.Caller, s Stream[T], key func(T) K) Keyed[K, T] {
	keyCodec, err := keys.For[K]()
	if err != nil {
		s.Plan().Problem(site, "%v", err)
	}
	if key == nil {
		s.Plan().Problem(site, "KeyBy is given a nil function")
	}
	return Keyed[K, T]{stream: s, keyer: &task.Keyer[K, T]{Func: key, Codec: keyCodec}, site: site}
}

// AsOne gives all of a stream's records the same key.
func AsOne[T any](site task.Caller, s Stream[T]) Keyed[NoKey, T] {
	return KeyBy(site, s, func(T) NoKey { return NoKey{} })
}

// Placed says that a keyed step's output has the keys that the step had.
func Placed[K, T any](s Stream[T], key func(T) K) Keyed[K, T] {
	k := KeyBy(s.port.Node.Site, s, key)
	k.placed = true
	return k
}

// Stream returns the stream without its keys.
func (k Keyed[K, T]) Stream() Stream[T] { return k.stream }

// Over returns the keyed stream with other records, which have the same keys and places.
func (k Keyed[K, T]) Over(s Stream[T]) Keyed[K, T] {
	k.stream = s
	return k
}

// Keyer returns what finds the keys.
func (k Keyed[K, T]) Keyer() *task.Keyer[K, T] { return k.keyer }

// WithCodec sets how the records are encoded in a shuffle or in state.
func (k Keyed[K, T]) WithCodec(c codec.Codec[T]) Keyed[K, T] {
	k.codec = c
	return k
}

// Codec returns how a step's records are encoded, and notes it if they cannot be.
func (k Keyed[K, T]) Codec(step *Step) codec.Codec[T] {
	c := k.codec
	if c == nil {
		c = codec.CBOR[T]()
	}
	step.Plan.CheckCodec(k.site, "the input of step", step.Node.Name, c)
	return c
}

// Feed adds the stream to a step's inputs, and returns the port at which its keyed batches arrive.
// A step with one input that is already in place needs no shuffle.
func (k Keyed[K, T]) Feed(step *Step, isOnly bool) *task.Port {
	step.Node.Keys = k.keyer.Codec.Layout
	k.stream = k.stream.distinctFrom(k.site, step.fedBy)
	step.fedBy = append(step.fedBy, k.stream.port)
	in := k.stream.port
	keying := &task.Node{Kind: "KeyBy", Site: k.site, Keys: step.Node.Keys, Inputs: []*task.Port{in}}
	if !k.placed || !isOnly {
		shuffle := &task.Shuffle[K, T]{Codec: k.Codec(step)}
		keying.Open = func(t *task.Task) (task.Operator, error) { return k.keyer.OpenShuffle(t, in, shuffle), nil }
		return Receive(step, keying, shuffle)
	}
	out := step.Plan.passage(step.Plan.add(keying))
	keying.Open = func(t *task.Task) (task.Operator, error) {
		k.keyer.OpenInPlace(t, in, out)
		return nil, nil
	}
	step.Node.Inputs = append(step.Node.Inputs, out)
	return out
}

// Receive adds a node that sends on a shuffle, and makes the shuffle an input of the step.
// It returns the port at which the batches arrive.
func Receive[K, T any](step *Step, sender *task.Node, shuffle *task.Shuffle[K, T]) *task.Port {
	p := step.Plan
	sending := p.add(sender)
	sending.sends = &shuffle.Edge
	name := step.Node.Name
	receiving := p.add(&task.Node{Kind: "step", Name: name, Site: step.Node.Site, ID: name + "/" + strconv.Itoa(len(step.Node.Inputs))})
	receiving.head, receiving.receives, receiving.sources = name, &shuffle.Edge, sending.sources
	out := p.output(receiving)
	receiving.Open = func(t *task.Task) (task.Operator, error) { return shuffle.OpenReceiver(t, out), nil }
	step.Node.Inputs = append(step.Node.Inputs, out)
	return out
}

// FeedUnkeyed makes the stream the input of a step that has no keys, and needs no shuffle.
func (s Stream[T]) FeedUnkeyed(step *Step) {
	step.Node.Inputs = append(step.Node.Inputs, s.port)
}
