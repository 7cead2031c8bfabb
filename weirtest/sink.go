package weirtest

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/murmur"
	"github.com/weirstream/weir/internal/task"
)

// A sink is a test's output. It goes through the outbox like any other, but its payloads are only
// indexes into what it has been shown.
type sink struct {
	name       string
	partitions int
	isLossy    bool

	// tapped holds every record that a task wrote, whether or not its epoch committed.
	tapped  []*written
	spare   []written
	encoded arena
	// published holds those that are visible, of which the test has taken so many.
	published []*written
	taken     int
	// fetch, unless nil, returns what a pipeline that runs elsewhere has published since its last call.
	fetch func() []*written
}

type written struct {
	// value points to what the record decodes to. It is nil, as from is, for one written elsewhere.
	value     any
	encoded   []byte
	key       string
	partition int
	meta      task.Meta
	from      *task.Task
	by        *task.Node
	// own is nil if the record has only what its envelope says, as most do.
	own *ownDetail
}

type ownDetail struct {
	time        time.Time
	headers     []connect.Header
	isTombstone bool
}

func (w *written) detail() ownDetail {
	if w.own != nil {
		return *w.own
	}
	return ownDetail{time: instant.Time(w.meta.Time)}
}

func (s *sink) Partitions() int  { return s.partitions }
func (s *sink) AllowsLoss() bool { return s.isLossy }

func (*sink) Frame([]byte, *connect.Record) ([]byte, error) {
	return nil, errors.New("a test's sink takes records only through its tap")
}

func (s *sink) Tap(payload []byte, from *task.Task, by *task.Node, r *connect.Record, meta *task.Meta, decoded any) []byte {
	if len(s.spare) == 0 {
		s.spare = make([]written, min(max(len(s.tapped)/4, 16), 1024))
	}
	w := &s.spare[0]
	s.spare = s.spare[1:]
	*w = written{value: decoded, encoded: s.encoded.copyOf(r.Value), key: string(r.Key), partition: r.Partition, meta: *meta, from: from, by: by}
	if r.Headers != nil || r.Tombstone || !r.Time.Equal(instant.Time(meta.Time)) {
		w.own = &ownDetail{r.Time, slices.Clone(r.Headers), r.Tombstone}
		for i, h := range r.Headers { // a sink may keep nothing of a record
			w.own.headers[i].Value = bytes.Clone(h.Value)
		}
	}
	switch {
	case r.Partition != connect.AnyPartition:
	case r.Key != nil:
		w.partition = murmur.Partition(r.Key, s.partitions)
	default:
		w.partition = 0
		if meta.Source != 0 {
			sourcePartition, _ := strconv.Atoi(from.Env.Origin(meta.Source, meta.Partition).Partition)
			w.partition = sourcePartition % s.partitions
		}
	}
	s.tapped = append(s.tapped, w)
	return binary.LittleEndian.AppendUint32(payload, uint32(len(s.tapped)-1))
}

func (s *sink) Open(_ context.Context, position []byte) (connect.Writer, error) {
	published, _ := binary.Uvarint(position)
	if position == nil {
		published = uint64(len(s.published))
	}
	return &writer{sink: s, position: int(published)}, nil
}

type writer struct {
	*sink
	position int
}

func (w *writer) Position() []byte { return binary.AppendUvarint(nil, uint64(w.position)) }
func (*writer) Close() error       { return nil }

func (w *writer) Publish(_ context.Context, payloads [][]byte) error {
	var byTask [][]*written
	for _, payload := range payloads {
		for ; len(payload) > 0; payload = payload[4:] {
			record := w.tapped[binary.LittleEndian.Uint32(payload)]
			if w.position++; w.position <= len(w.published) {
				continue // it is being published again
			}
			i := slices.IndexFunc(byTask, func(records []*written) bool { return records[0].from == record.from })
			if i < 0 {
				i, byTask = len(byTask), append(byTask, make([]*written, 0, len(payload)/4))
			}
			byTask[i] = append(byTask[i], record)
		}
	}
	w.published = slices.Grow(w.published, max(w.position-len(w.published), 0))
	w.interleave(byTask)
	return nil
}

// interleave publishes the tasks' records, each task's in its own order. Between tasks any order
// would be right, so it takes the one that a reader expects: that of their causes.
func (w *writer) interleave(byTask [][]*written) {
	for len(byTask) > 0 {
		first := 0
		for i := 1; i < len(byTask); i++ {
			if compareCauses(&byTask[i][0].meta, &byTask[first][0].meta) < 0 {
				first = i
			}
		}
		w.published = append(w.published, byTask[first][0])
		if byTask[first] = byTask[first][1:]; len(byTask[first]) == 0 {
			byTask = slices.Delete(byTask, first, first+1)
		}
	}
}

func compareCauses(a, b *task.Meta) int {
	return cmp.Or(cmp.Compare(a.Mark, b.Mark), task.CompareOrigins(a, b))
}

func (s *sink) unread() []*written {
	if s.fetch != nil {
		s.published = append(s.published, s.fetch()...)
	}
	return s.published[s.taken:]
}

func (s *sink) take() []*written {
	records := s.unread()
	s.taken = len(s.published)
	return records
}
