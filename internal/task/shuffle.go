package task

import (
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/keys"
)

// A Shuffle carries keyed records from one stage to the tasks of another.
type Shuffle[K, T any] struct {
	*Edge
	Codec codec.Codec[T]
	// Broadcast sends each record to every task, rather than to the one that owns its key.
	Broadcast bool
}

// openInlet receives an edge's messages. Its progress is the least that any sender has promised.
func openInlet(t *Task, edge *Edge, senders int, receive func(data any) error) Operator {
	at, progress := t.Here(), make([]Progress, senders)
	for i := range progress {
		progress[i] = Unstarted
	}
	t.inlets[edge] = func(m Message) error {
		if t.at = at; m.Data == nil {
			progress[m.Sender] = m.Progress
			return nil
		}
		return receive(m.Data)
	}
	return func([]Progress) (Progress, error) { return Least(progress), nil }
}

// OpenReceiver gives the shuffle's records to a port.
func (s *Shuffle[K, T]) OpenReceiver(t *Task, out *Port) Operator {
	wire, batches := WireOf[Keyed[K, T]](t, out), poolOf[Keyed[K, T]]()
	return openInlet(t, s.Edge, s.Senders(nil), func(data any) error {
		b, isTyped := data.(*Keyed[K, T])
		if !isTyped {
			b = batches.get()
			if err := s.unpack(t, data.(*Packed), b); err != nil || len(b.Values) == 0 {
				return err
			}
		}
		if err := wire.Push(b); err != nil {
			return err // whose blame points into the batch
		}
		b.Reset()
		batches.put(b)
		return nil
	})
}

// A Sender is one task's end of a shuffle.
type Sender[K, T any] struct {
	task    *Task
	shuffle *Shuffle[K, T]
	node    *Node
	number  int
	// filling has a batch, or nil, for each receiving task, and packing the same for those that are remote.
	filling  []*Keyed[K, T]
	packing  []*packer
	promised Progress
	batches  pool[Keyed[K, T]]
	// encoded is the value in hand, and back what that decodes to in a strict run.
	encoded []byte
	back    T
	// mayBeTooLarge picks the values that are encoded only for their size.
	mayBeTooLarge func(*T) bool
}

// mostGrowth is more than a codec makes of a byte in memory, as JSON does of a control character.
const mostGrowth = 8

// OpenSender returns a task's end of the shuffle.
func (s *Shuffle[K, T]) OpenSender(t *Task) *Sender[K, T] {
	return &Sender[K, T]{
		packing: make([]*packer, len(t.Remote)),
		task:    t, shuffle: s, node: t.Here().Node, number: s.Senders(t.Stage) + t.Index,
		filling: make([]*Keyed[K, T], s.To.Tasks), promised: Unstarted, batches: poolOf[Keyed[K, T]](),
		mayBeTooLarge: deep.Heavier[T](connect.MaxRecordBytes / mostGrowth),
	}
}

// Send sends a record.
func (s *Sender[K, T]) Send(key K, routed []byte, value *T, meta *Meta) error {
	to, remote := keys.RouteOf(routed).Task(len(s.filling)), s.task.Remote
	if s.task.Env.Strict || remote != nil && (remote[to] || s.shuffle.Broadcast) || s.mayBeTooLarge(value) {
		var err error
		if value, err = s.encode(value, meta); value == nil {
			return err
		}
	}
	last := to
	if s.shuffle.Broadcast {
		to, last = 0, len(s.filling)-1
	}
	for ; to <= last; to++ {
		if remote != nil && remote[to] {
			s.packerFor(to).add(meta, routed, s.encoded)
		} else {
			s.batchFor(to).Add(key, routed, *value, meta)
		}
	}
	return nil
}

// encode returns the value to pass on, which in a strict run is the one that it decodes to, or nil
// if it gets no further.
func (s *Sender[K, T]) encode(value *T, meta *Meta) (back *T, err error) {
	if s.encoded, err = s.shuffle.Codec.Encode(s.encoded[:0], value); err == nil {
		err = checkSize("record", len(s.encoded), connect.MaxRecordBytes)
	}
	switch {
	case IsRetryable(err):
		return nil, err
	case err != nil:
		return nil, s.task.Reject(s.node, meta, reasonFor(err, deadletter.Unencodable), err, value)
	case !s.task.Env.Strict:
		return value, nil
	}
	var zero T
	back, s.back = &s.back, zero
	if err := DecodeBack(s.shuffle.Codec, s.encoded, value, back, deep.Inside); err != nil {
		return nil, err
	}
	return back, nil
}

func (s *Sender[K, T]) packerFor(to int) *packer {
	if p := s.packing[to]; p == nil || p.To >= BatchRecords || len(p.Data) >= packedBytes {
		s.dispatch(to)
		s.packing[to] = new(packer)
	}
	return s.packing[to]
}

func (s *Sender[K, T]) batchFor(to int) *Keyed[K, T] {
	b := s.filling[to]
	if b != nil && len(b.Values) < BatchRecords {
		return b
	}
	s.dispatch(to)
	s.filling[to] = s.batches.get()
	return s.filling[to]
}

func (s *Sender[K, T]) dispatch(to int) {
	m := Message{Edge: s.shuffle.Edge, To: to, Sender: s.number}
	switch {
	case s.filling[to] != nil:
		m.Data, s.filling[to] = s.filling[to], nil
	case to < len(s.packing) && s.packing[to] != nil:
		m.Data, s.packing[to] = &s.packing[to].Packed, nil
	default:
		return
	}
	s.task.outbox = append(s.task.outbox, m)
}

// Advance is the sender's [Operator]. Each receiver gets its records and then any new progress.
func (s *Sender[K, T]) Advance(inputs []Progress) (Progress, error) {
	progress := Least(inputs)
	for to := range s.filling {
		if s.dispatch(to); progress != s.promised {
			s.task.outbox = append(s.task.outbox, Message{Edge: s.shuffle.Edge, To: to, Sender: s.number, Progress: progress})
		}
	}
	s.promised = progress
	return progress, nil
}

// A Keyer finds the keys of records.
type Keyer[K, T any] struct {
	Func  func(T) K
	Codec keys.Codec[K]
	// OfOrigin, unless nil, takes the place of Func.
	OfOrigin func(Origin) K
}

// Unrouted appends a record's key to dst, for [keys.SetRoute] to complete. If that is over the limit, it
// makes a dead letter and returns dst as it was.
func (k *Keyer[K, T]) Unrouted(t *Task, dst []byte, value *T, meta *Meta) (key K, routed []byte, err error) {
	t.at.Meta = meta
	if k.OfOrigin == nil {
		key = k.Func(*value)
	} else {
		key = k.OfOrigin(t.Env.Origin(meta.Source, meta.Partition))
	}
	routed = k.Codec.AppendUnrouted(dst, &key)
	if size := len(routed) - len(dst) - keys.RouteBytes; size > keys.MaxBytes {
		return key, dst, t.Reject(t.at.Node, meta, deadletter.TooLarge, checkSize("key", size, keys.MaxBytes), value)
	}
	return key, routed, nil
}

// each calls visit with each record of a port, and its key.
func (k *Keyer[K, T]) each(t *Task, in *Port, visit func(K, []byte, *T, *Meta) error, after func() error) {
	const together = 16
	var scratch []byte
	at := t.Here()
	WireOf[Batch[T]](t, in).Connect(at, func(b *Batch[T]) (err error) {
		var typed [together]K
		var ends [together + 1]int
		for from := 0; from < len(b.Values); from += together {
			values, metas, all := b.Values[from:min(from+together, len(b.Values))], b.Metas[from:], scratch[:0]
			for i := range values {
				if typed[i], all, err = k.Unrouted(t, all, &values[i], &metas[i]); err != nil {
					return err
				}
				ends[i+1] = len(all)
			}
			for i := range values {
				if routed := all[ends[i]:ends[i+1]]; len(routed) > 0 {
					keys.SetRoute(routed)
				}
			}
			for i := 0; i < len(values) && err == nil; i++ {
				if at.Meta = &metas[i]; ends[i] < ends[i+1] {
					err = visit(typed[i], all[ends[i]:ends[i+1]], &values[i], &metas[i])
				}
			}
			if scratch = all; err != nil {
				return err
			}
		}
		return after()
	})
}

// OpenShuffle sends a port's records through a shuffle.
func (k *Keyer[K, T]) OpenShuffle(t *Task, in *Port, shuffle *Shuffle[K, T]) Operator {
	sender := shuffle.OpenSender(t)
	k.each(t, in, sender.Send, func() error { return nil })
	return sender.Advance
}

// OpenInPlace gives keys to records that are already in the task that owns them.
func (k *Keyer[K, T]) OpenInPlace(t *Task, in, out *Port) {
	var keyed Keyed[K, T]
	wire := WireOf[Keyed[K, T]](t, out)
	k.each(t, in, func(key K, routed []byte, value *T, meta *Meta) error {
		keyed.Add(key, routed, *value, meta)
		return nil
	}, func() error {
		if len(keyed.Values) == 0 {
			return nil
		}
		defer keyed.Reset()
		return wire.Push(&keyed)
	})
}
