package local

import (
	"slices"
	"testing"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/version"
	"github.com/weirstream/weir/spec"
)

const parcelShares = 3

// oneShuffle returns a pipeline with an edge on which two stages send.
func oneShuffle() (*plan.Bound, *task.Edge) {
	edge := &task.Edge{Name: "count/0", From: []*task.Stage{{Name: "left"}, {Name: "right"}}}
	return &plan.Bound{
		Plan: &plan.Plan{Shuffles: []plan.Shuffle{{Edge: edge}}}, Spec: &spec.Spec{Runtime: spec.Runtime{Tasks: parcelShares}},
	}, edge
}

func TestAParcelHasTheRecordsAndThenEachSendersLastMarker(t *testing.T) {
	pipeline, edge := oneShuffle()
	const left, right = 2, parcelShares + 2
	last, other := task.Progress{Watermark: -7, Idle: true, Ended: true}, task.Progress{Watermark: 5, Loaded: true}
	parcels := wrap(nil, 2, 0, parcelShares, []task.Message{
		{Edge: edge, Sender: left, Progress: task.Unstarted},
		{Edge: edge, Sender: right, Progress: other},
		{Edge: edge, Sender: left, Data: &task.Packed{Data: []byte("abc"), To: 3}},
		{Edge: edge, Sender: left, Progress: last},
	})
	p, err := unwrap(pipeline, parcels[0].Data)
	if err != nil || len(parcels) != 1 || p.size != 5 {
		t.Fatalf("%d parcels, of which the first is %+v, %v", len(parcels), p, err)
	}
	if m, size := p.messageAt(1, 9); size != 2 || m.Data.(*task.Packed).From != 1 {
		t.Errorf("from the second record on there are %d, in %+v", size, m.Data)
	}
	if want := []task.Message{{Edge: edge, Sender: right, Progress: other}, {Edge: edge, Sender: left, Progress: last}}; !slices.Equal(p.messages[1:], want) {
		t.Errorf("the markers are %+v", p.messages[1:])
	}
}

func TestADamagedMarkerIsNotTakenForAWatermark(t *testing.T) {
	pipeline, edge := oneShuffle()
	data := wrap(nil, 0, 1, parcelShares, []task.Message{{Edge: edge}})[0].Data
	data[len(data)-1] = 0x80 // a varint that does not end
	if p, err := unwrap(pipeline, data); err == nil {
		t.Errorf("it was read as %+v", p.messages)
	}
}

func FuzzAParcelIsRefusedOrCanBeReadToItsEnd(f *testing.F) {
	pipeline, edge := oneShuffle()
	whole := wrap(nil, 1, 0, parcelShares, []task.Message{
		{Edge: edge, Sender: 1, Data: &task.Packed{Data: []byte("records"), To: 5}},
		{Edge: edge, Sender: parcelShares + 1, Progress: task.Progress{Watermark: 1 << 60, Loaded: true}},
		{Edge: &task.Edge{Name: "gone/0", From: edge.From}, Sender: 1},
	})[0].Data
	for end := range len(whole) + 1 {
		f.Add(whole[:end], uint8(end))
	}
	f.Add([]byte{version.Format + 1, 0}, uint8(0))
	f.Add(slices.Concat([]byte{version.Format, parcelShares}, whole[2:]), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, limit uint8) {
		p, err := unwrap(pipeline, data)
		if err != nil {
			return
		}
		index := 0
		for index < p.size {
			m, size := p.messageAt(index, int(limit)+1)
			packed, _ := m.Data.(*task.Packed)
			switch index += size; {
			case size < 1 || size > int(limit)+1:
				t.Fatalf("a message of %d records", size)
			case packed != nil && (m.Edge == nil || packed.To-packed.From != size):
				t.Fatalf("%d records in %+v, on edge %v", size, packed, m.Edge)
			case packed == nil && m.Edge != nil && (m.Sender < 0 || m.Sender >= len(edge.From)*parcelShares):
				t.Fatalf("a marker from sender %d", m.Sender)
			}
		}
		if index != p.size || p.from < 0 || p.from >= parcelShares {
			t.Fatalf("read %d of %d, from share %d", index, p.size, p.from)
		}
	})
}
