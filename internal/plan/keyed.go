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
	placed       bool
	inEventOrder bool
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

// ByPartition gives each record its source partition as its key.
func ByPartition[T any](site task.Caller, s Stream[T]) Keyed[task.PartitionKey, T] {
	k := KeyBy(site, s, func(T) task.PartitionKey { return task.PartitionKey{} })
	k.keyer.OfOrigin = task.Origin.Key
	if from := s.Plan().ports[s.port].node; len(from.heads) == 1 && !from.isPastStep {
		for _, source := range s.plan.Sources {
			if from.heads[0] == "source/"+source.Name {
				source.Pinned, source.PinnedByKey, k.placed = true, true, true
			}
		}
	}
	return k
}

// InEventOrder asks the step that takes the stream to sort it.
func (k Keyed[K, T]) InEventOrder() Keyed[K, T] {
	k.inEventOrder = true
	return k
}

// IsInEventOrder reports whether the stream is to be sorted.
func (k Keyed[K, T]) IsInEventOrder() bool { return k.inEventOrder }

// IsPlaced reports whether a step with no other input can take the stream without a shuffle.
func (k Keyed[K, T]) IsPlaced() bool { return k.placed }

// OwnCodec returns the codec that the stream was given, or nil.
func (k Keyed[K, T]) OwnCodec() codec.Codec[T] { return k.codec }

// Unordered returns the stream without its keys, for what cannot sort it.
func (k Keyed[K, T]) Unordered() Stream[T] {
	if k.inEventOrder {
		k.stream.Plan().Problem(k.site, "a stream that is put InEventOrder must go to a function, which gets it so: "+
			"to sort it for anything else, pass it through weir.ProcessFunc")
	}
	return k.stream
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

// After returns the keyed form of the output of a step that took the stream and kept its keys.
func (k Keyed[K, T]) After(out Stream[T]) Keyed[K, T] {
	k.stream, k.placed, k.inEventOrder = out, true, false
	return k
}

// Keyer returns what finds the keys.
func (k Keyed[K, T]) Keyer() *task.Keyer[K, T] { return k.keyer }

// WithCodec sets how the records are encoded in a shuffle or in state.
func (k Keyed[K, T]) WithCodec(c codec.Codec[T]) Keyed[K, T] {
	k.codec = c
	return k
}

// Codec returns how the records are encoded.
func (k Keyed[K, T]) Codec() codec.Codec[T] {
	if k.codec == nil {
		return codec.CBOR[T]()
	}
	return k.codec
}

// Feed adds the stream to a step's inputs, and returns the port at which its keyed batches arrive.
// A step with one input that is already in place needs no shuffle.
func (k Keyed[K, T]) Feed(step *Step, isOnly bool) *task.Port {
	step.Node.Keys = k.keyer.Codec.Layout
	k.stream = k.stream.distinctFrom(k.site, step.fedBy)
	step.fedBy = append(step.fedBy, k.stream.port)
	if !k.placed || !isOnly {
		return k.shuffle(step, false)
	}
	in := k.stream.port
	keying := &task.Node{Kind: "KeyBy", Site: k.site, Keys: step.Node.Keys, Inputs: []*task.Port{in}}
	out := step.Plan.passage(step.Plan.add(keying))
	keying.Open = func(t *task.Task) (task.Operator, error) {
		k.keyer.OpenInPlace(t, in, out)
		return nil, nil
	}
	step.Node.Inputs = append(step.Node.Inputs, out)
	return out
}

// FeedTable is Feed for the writes of a table, and follows the step's other inputs.
func (k Keyed[K, T]) FeedTable(step *Step, broadcast, isTimed bool) *task.Port {
	out := k.shuffle(step, broadcast)
	out.IsTable, out.Untimed = true, !isTimed
	receiving := step.Plan.ports[out].node
	for _, source := range receiving.sources {
		source.FeedsTable = source.FeedsTable || !isTimed // one that is read as of a time waits only for that
	}
	if !isTimed {
		receiving.sources, receiving.clocked = nil, ""
	}
	return out
}

func (k Keyed[K, T]) shuffle(step *Step, broadcast bool) *task.Port {
	in, shuffle := k.stream.port, &task.Shuffle[K, T]{Edge: new(task.Edge), Codec: k.Codec(), Broadcast: broadcast}
	step.Plan.CheckCodec(k.site, "the input of step", step.Node.Name, shuffle.Codec)
	return Receive(step, &task.Node{
		Kind: "KeyBy", Site: k.site, Keys: k.keyer.Codec.Layout, Inputs: []*task.Port{in},
		Open: func(t *task.Task) (task.Operator, error) { return k.keyer.OpenShuffle(t, in, shuffle), nil },
	}, Shuffle{Edge: shuffle.Edge, Layout: func() Layout { return LayoutOf(0, shuffle.Codec) }}, shuffle.OpenReceiver)
}

// A Shuffle is an edge between stages.
type Shuffle struct {
	*task.Edge
	// Layout says, once the plan is bound, how its records are encoded.
	Layout func() Layout
	// Sender is the node that sends on it, and Step the one that it feeds.
	Sender *task.Node
	Step   *Step
}

// Receive adds a node that sends on a shuffle, and makes that an input of the step.
// It returns the port at which the batches arrive.
func Receive(step *Step, sender *task.Node, shuffle Shuffle, open func(*task.Task, *task.Port) task.Operator) *task.Port {
	p, name, edge := step.Plan, step.Node.Name, shuffle.Edge
	edge.Name, shuffle.Sender, shuffle.Step = name+"/"+strconv.Itoa(len(step.Node.Inputs)), sender, step
	p.Shuffles = append(p.Shuffles, shuffle)
	sending := p.add(sender)
	sending.sends = edge
	receiving := p.add(&task.Node{Kind: "step", Name: name, Site: step.Node.Site, ID: edge.Name})
	receiving.head, receiving.receives, receiving.sources, receiving.clocked = name, edge, sending.sources, sending.clocked
	if len(step.Node.Inputs) > 0 { // the first input may have been in place, in another step's stage
		if first := p.ports[step.Node.Inputs[0]]; first != nil && len(first.node.heads) > 0 {
			receiving.head = first.node.heads[0]
		}
	}
	receiving.heads = []string{receiving.head}
	out := p.output(receiving)
	receiving.Open = func(t *task.Task) (task.Operator, error) { return open(t, out), nil }
	step.Node.Inputs = append(step.Node.Inputs, out)
	return out
}

// FeedUnkeyed makes the stream the input of a step that has no keys, and needs no shuffle.
func (s Stream[T]) FeedUnkeyed(step *Step) {
	step.Node.Inputs = append(step.Node.Inputs, s.port)
}
