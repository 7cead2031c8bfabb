package local

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/pack"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/version"
)

// A Parcel is messages from one share to another, as one record of the log.
//
// It is the format and the sender's index, and then for each message the names of its edge and of
// the sender's stage, the number of its records, and those, or if there are none a marker.
type Parcel struct {
	To   int
	Data []byte
}

// parcelBytes is the size that a parcel stays within, unless it is one message.
const parcelBytes = 512 << 10

// MaxParcelBytes has room for the largest record with its key and headers, after some small ones.
const MaxParcelBytes = 2*connect.MaxRecordBytes + 1<<20

// wrap appends the parcels for a queue. Only each sender's last marker goes, after all the records.
func wrap(parcels []Parcel, from, to, shares int, queue []task.Message) []Parcel {
	first := len(parcels)
	add := func(m task.Message, records int, body []byte) {
		if len(parcels) == first || len(parcels[len(parcels)-1].Data)+len(body) > parcelBytes {
			parcels = append(parcels, Parcel{to, binary.AppendUvarint([]byte{version.Format}, uint64(from))})
		}
		data := &parcels[len(parcels)-1].Data
		*data = pack.AppendString(pack.AppendString(*data, m.Edge.Name), m.Edge.From[m.Sender/shares].Name)
		*data = pack.AppendBytes(binary.AppendUvarint(*data, uint64(records)), body)
	}
	var markers []task.Message
	for _, m := range queue {
		if packed, ok := m.Data.(*task.Packed); ok {
			add(m, packed.To, packed.Data)
			continue
		}
		markers = append(slices.DeleteFunc(markers, func(old task.Message) bool { return old.Edge == m.Edge && old.Sender == m.Sender }), m)
	}
	for _, m := range markers {
		add(m, 0, appendMarker(nil, m.Progress))
	}
	return parcels
}

const (
	isIdle = 1 << iota
	isLoaded
	isEnded
)

func appendMarker(dst []byte, p task.Progress) []byte {
	flags := byte(0)
	for flag, isSet := range [...]bool{isIdle: p.Idle, isLoaded: p.Loaded, isEnded: p.Ended} {
		if isSet {
			flags |= byte(flag)
		}
	}
	return binary.AppendVarint(append(dst, flags), p.Watermark)
}

func readMarker(r *pack.Reader) task.Progress {
	flags := r.Uvarint()
	return task.Progress{Watermark: r.Varint(), Idle: flags&isIdle != 0, Loaded: flags&isLoaded != 0, Ended: flags&isEnded != 0}
}

func readMarkers(data []byte, into []task.Progress) {
	r := pack.Reader{Rest: data}
	for i := 0; i < len(into) && len(r.Rest) > 0; i++ {
		into[i] = readMarker(&r)
	}
}

// A parcel is one that is being read. Each of its records and markers has an index.
type parcel struct {
	offset      int64
	from        int
	messages    []task.Message
	size, bytes int
}

// EachMessage visits the messages in a parcel's bytes. It returns the index of the share that sent them.
func EachMessage(data []byte, visit func(edge, stage string, records int, body []byte)) (from int, err error) {
	r := pack.Reader{Rest: data}
	if err := version.Check("a record of the shuffle topic", r.Uvarint()); err != nil {
		return 0, cmp.Or(r.Err, err)
	}
	from = int(min(r.Uvarint(), 1<<16))
	for len(r.Rest) > 0 {
		edge, stage, records, body := r.Bytes(), r.Bytes(), r.Uvarint(), r.Bytes()
		if r.Err != nil || records > uint64(len(body)) {
			return 0, pack.ErrDamaged
		}
		visit(string(edge), string(stage), int(records), body)
	}
	return from, r.Err
}

func unwrap(pipeline *plan.Bound, data []byte) (*parcel, error) {
	p, shares := &parcel{bytes: len(data)}, pipeline.Spec.Runtime.Tasks
	var problem error
	from, err := EachMessage(data, func(name, stageName string, records int, body []byte) {
		edge, stage := findSender(pipeline, name, stageName)
		m := task.Message{Edge: edge, Sender: stage * shares}
		switch {
		case records > 0 && edge == nil:
			problem = fmt.Errorf("some are for input %s, which the pipeline no longer has: run the one that had it with --until caught-up first", name)
		case records > 0:
			m.Data = &task.Packed{Data: body, To: records}
		case stage < 0: // an earlier graph's marker says nothing of this one
			m.Edge = nil
		default:
			r := pack.Reader{Rest: body}
			m.Progress = readMarker(&r)
			problem = cmp.Or(problem, r.Err)
		}
		p.messages, p.size = append(p.messages, m), p.size+max(records, 1)
	})
	if err == nil && (from >= shares || p.size == 0) {
		err = pack.ErrDamaged
	}
	if err != nil {
		return nil, err
	}
	p.from = from
	for i := range p.messages {
		p.messages[i].Sender += from
	}
	return p, problem
}

// messageAt returns the marker with an index, or up to so many records from that one on, and their number.
func (p *parcel) messageAt(index, limit int) (m task.Message, size int) {
	for _, m := range p.messages {
		packed, _ := m.Data.(*task.Packed)
		switch {
		case packed == nil && index == 0:
			return m, 1
		case packed == nil:
			index--
		case index < packed.To:
			size = min(limit, packed.To-index)
			m.Data = &task.Packed{Data: packed.Data, From: index, To: index + size}
			return m, size
		default:
			index -= packed.To
		}
	}
	return m, 1
}
