package local

import (
	"fmt"
	"math"
	"slices"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A link is a share's end of the shuffles of a cluster.
//
// What it sends to another share waits in a queue, and at the seal is wrapped in parcels for the
// log. But two shares in one engine commit together. So once the receiver has read every parcel
// that the sender has ever sealed for it, which keeps their order, messages pass directly.
type link struct {
	pipeline *plan.Bound
	// sent and received count parcels, by the other share.
	sent, received []uint64
	// markers holds the latest from each sender, since a task that is opened has seen none.
	markers map[*task.Edge][]task.Progress
	// remote says, by share, that messages go through queues.
	remote []bool
	queues [][]task.Message

	cursor broker.Cursor
	// kept holds the parcels from the last seal on, to be read again after a rollback. The next thing
	// to read is the one with index skip in kept[next].
	kept       []*parcel
	next, skip int
	heldBytes  int

	hasChanged bool
	// wasBusy is what the last commit said of the share.
	wasBusy bool
}

// A linkRecord is what a manifest holds of a link.
type linkRecord struct {
	// The next thing to read is the one with index Skip in the first parcel from Offset on.
	Offset         int64
	Skip           int
	Sent, Received []uint64
	Markers        []markersRecord
}

// A markersRecord holds the markers that one stage has sent on one edge, by share.
type markersRecord struct {
	Edge, Stage string
	Markers     []byte
}

func newLink(pipeline *plan.Bound, from linkRecord, open func(offset int64) broker.Cursor) *link {
	shares := pipeline.Spec.Runtime.Tasks
	l := &link{
		pipeline: pipeline, markers: map[*task.Edge][]task.Progress{}, cursor: open(from.Offset),
		remote: make([]bool, shares), queues: make([][]task.Message, shares), wasBusy: true,
	}
	l.rewind(from)
	return l
}

func (l *link) close() { l.cursor.Close() }

func (l *link) rewind(to linkRecord) {
	shares := len(l.remote)
	l.sent, l.received = make([]uint64, shares), make([]uint64, shares)
	copy(l.sent, to.Sent)
	copy(l.received, to.Received)
	for _, shuffle := range l.pipeline.Shuffles {
		l.markers[shuffle.Edge] = slices.Repeat([]task.Progress{task.Unstarted}, len(shuffle.From)*shares)
	}
	for _, stored := range to.Markers {
		if edge, stage := findSender(l.pipeline, stored.Edge, stored.Stage); stage >= 0 {
			readMarkers(stored.Markers, l.markers[edge][stage*shares:][:shares])
		}
	}
	clear(l.queues)
	l.next, l.skip, l.heldBytes, l.hasChanged = 0, to.Skip, 0, false
}

// findSender returns an edge, or nil, and the place of a stage among those that send on it, or -1.
func findSender(pipeline *plan.Bound, edge, stage string) (*task.Edge, int) {
	for _, shuffle := range pipeline.Shuffles {
		if shuffle.Name == edge {
			return shuffle.Edge, slices.IndexFunc(shuffle.From, func(s *task.Stage) bool { return s.Name == stage })
		}
	}
	return nil, -1
}

// position is the offset of the parcel that is to be read next.
func (l *link) position() int64 {
	if l.next < len(l.kept) {
		return l.kept[l.next].offset
	}
	return l.cursor.Position()
}

// seal wraps what is queued, and forgets the parcels that have been read.
func (l *link) seal(from int) (parcels []Parcel, record linkRecord) {
	shares := len(l.remote)
	for to, queue := range l.queues {
		before := len(parcels)
		parcels = wrap(parcels, from, to, shares, queue)
		l.sent[to] += uint64(len(parcels) - before)
	}
	record = linkRecord{Offset: l.position(), Skip: l.skip, Sent: slices.Clone(l.sent), Received: slices.Clone(l.received)}
	for _, shuffle := range l.pipeline.Shuffles {
		for i, stage := range shuffle.From {
			stored := markersRecord{Edge: shuffle.Name, Stage: stage.Name}
			for _, marker := range l.markers[shuffle.Edge][i*shares:][:shares] {
				stored.Markers = appendMarker(stored.Markers, marker)
			}
			record.Markers = append(record.Markers, stored)
		}
	}
	clear(l.queues)
	l.kept, l.next, l.heldBytes, l.hasChanged = slices.Delete(l.kept, 0, l.next), 0, 0, false
	return parcels, record
}

func (e *Engine) remindOfMarkers(s *share) {
	for _, shuffle := range e.Pipeline.Shuffles {
		for sender, marker := range s.link.markers[shuffle.Edge] {
			if marker != task.Unstarted {
				e.tasksOf(s, shuffle.To)[0].Deliver(task.Message{Edge: shuffle.Edge, Sender: sender, Progress: marker})
			}
		}
	}
}

// send moves a message from one of a share's tasks along.
func (e *Engine) send(from *share, m task.Message) {
	switch l := from.link; {
	case l == nil:
		e.tasksOf(from, m.Edge.To)[m.To].Deliver(m)
	case l.remote[m.To]:
		if l.queues[m.To], l.hasChanged = append(l.queues[m.To], m), true; m.Data != nil {
			l.heldBytes += len(m.Data.(*task.Packed).Data)
		}
	default:
		e.receive(e.held[m.To], m)
	}
}

func (e *Engine) receive(s *share, m task.Message) {
	if m.Data == nil {
		last := &s.link.markers[m.Edge][m.Sender]
		if *last == m.Progress {
			return
		}
		*last, s.link.hasChanged = m.Progress, true
	}
	e.tasksOf(s, m.Edge.To)[0].Deliver(m)
}

// reroute decides which shares reach each other directly.
func (e *Engine) reroute() {
	for _, from := range e.shares {
		l := from.link
		for index, to := range e.held {
			if l.remote[index] = to == nil || to.link.received[from.index] != l.sent[index]; !l.remote[index] {
				for _, m := range l.queues[index] {
					e.receive(to, m)
				}
				l.queues[index] = nil
			}
		}
	}
	e.mayReroute = false
}

// readParcels gives the tasks what other shares have sent them, as far as the pace and the epoch's
// room allow. It reports whether there is more.
func (e *Engine) readParcels(room int) (isBehind bool, err error) {
	for i := range e.shares {
		// Starting from another share each time keeps small epochs from starving any.
		s := e.shares[(i+int(e.rounds.count%uint64(len(e.shares))))%len(e.shares)]
		limit := min(max(e.rounds.pace.records*chunksPerTask*e.width()/len(e.shares), 1), room)
		records, err := e.readLink(s, limit)
		if err != nil {
			return false, fmt.Errorf("cannot read the records shuffled to task %d: %w", s.index, err)
		}
		room, e.epoch.records, isBehind = room-records, e.epoch.records+records, isBehind || records == limit
	}
	e.rounds.pace.filled = e.rounds.pace.filled || isBehind
	return isBehind, nil
}

func (e *Engine) readLink(s *share, limit int) (records int, err error) {
	l := s.link
	for records < limit {
		if l.next == len(l.kept) {
			if err := l.fetch(); err != nil || l.next == len(l.kept) {
				l.hasChanged = l.hasChanged || l.position() != s.manifest.Link.Offset
				return records, err
			}
		}
		p := l.kept[l.next]
		m, size := p.messageAt(l.skip, min(limit-records, e.rounds.pace.records))
		if m.Data != nil {
			records += size
		}
		if m.Edge != nil {
			e.receive(s, m)
		}
		if l.skip, l.hasChanged = l.skip+size, true; l.skip >= p.size {
			l.received[p.from]++
			l.next, l.skip, l.heldBytes, e.mayReroute = l.next+1, 0, l.heldBytes+p.bytes, true
		}
	}
	return records, nil
}

// fetch adds a parcel to those that are kept, if one has arrived.
func (l *link) fetch() (err error) {
	readErr := l.cursor.Read(math.MaxInt64, func(offset int64, record *connect.Record) bool {
		var p *parcel
		if p, err = unwrap(l.pipeline, record.Value); err == nil {
			p.offset, l.kept = offset, append(l.kept, p)
		}
		return false
	})
	if readErr != nil {
		return readErr
	}
	return err
}
