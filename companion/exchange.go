package companion

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/companion/internal/flowpb"
	"github.com/weirstream/weir/internal/task"
)

// fullRequestBytes is the size at which a request takes no more records. gRPC's own limit is 2 GiB.
const fullRequestBytes = 4 << 20

// An exchange is one call to Python.
type exchange[K, I, O any] struct {
	*function[K, I, O]
	work    work[K, O]
	request flowpb.BatchRequest
	// sent has the request's part for each of the step's states.
	sent []*flowpb.State
	// byID and byKey give places in the work: a key's is that of its last record.
	byID  map[string]parent
	byKey map[string]int
}

type parent struct {
	index int
	key   []byte
	time  time.Time
}

// exchange sends Python the work from one index up to another, or less if that is large, and applies
// the answer. It returns where it stopped. If the call itself fails, nothing has changed.
func (f *function[K, I, O]) exchange(w work[K, O], from, to int) (reached int, err error) {
	x := &exchange[K, I, O]{function: f, work: w, byID: make(map[string]parent, to-from), byKey: map[string]int{}}
	if reached, err = x.fill(from, to); err != nil {
		return reached, err
	}
	c := w.at(from)
	results, err := f.pool.Call(c.Context(), c.Logger(), f.job, &x.request)
	if err != nil {
		return reached, err
	}
	for _, group := range results.GetGroups() {
		if err := x.applyGroup(group); err != nil {
			return reached, err
		}
	}
	if err := x.applyStates(internal, results.GetInternalStates()); err != nil {
		return reached, err
	}
	return reached, x.applyStates(external, results.GetExternalStates())
}

func (x *exchange[K, I, O]) fill(from, to int) (reached int, err error) {
	r := &x.request
	r.JobId, r.Computation = x.jobID, &x.computation
	lists := [...]*[]*flowpb.State{internal: &r.InternalStates, external: &r.ExternalStates, joined: &r.JoinedStates}
	for i := range x.states {
		s := &x.states[i]
		x.sent = append(x.sent, &flowpb.State{Name: &s.name, Schema: s.schema})
		*lists[s.kind] = append(*lists[s.kind], x.sent[i])
	}
	now, size, hasTime := seconds(x.work.at(from).Now()), 0, false
	for reached = from; reached < to && size < fullRequestBytes; reached++ {
		c := x.work.at(reached)
		added, err := x.add(c, reached, now)
		if err != nil {
			return reached, err
		}
		size, hasTime = size+added, hasTime || !c.Time().IsZero()
	}
	// Reading the watermark exempts a step from a simulation's check of order, so it is not read for
	// records that have no event time.
	var watermark time.Time
	if hasTime || len(r.Messages) == 0 {
		watermark = x.work.at(from).Watermark()
	}
	for i := range x.inputs.streams {
		r.Watermarks = append(r.Watermarks, &flowpb.Watermark{Stream: &x.inputs.streams[i].name, Time: seconds(watermark)})
	}
	return reached, nil
}

// add puts what is in hand in the request, with its key's state if that is not there yet.
func (x *exchange[K, I, O]) add(c *weir.Context[K, O], index int, now *uint64) (size int, err error) {
	key, err := x.keys.Encode(make([]byte, 0, 24), new(c.Key()))
	if err != nil {
		return 0, fmt.Errorf("the key cannot be sent to Python: %w", err)
	}
	id := c.ID()
	x.byID[id] = parent{index, key, c.Time()}
	if size, err = x.work.add(index, &x.request, envelope{&id, key, now, seconds(c.Time())}); err != nil {
		return 0, err
	}
	_, isSent := x.byKey[string(key)]
	x.byKey[string(key)] = index
	for i := 0; i < len(x.states) && !isSent && err == nil; i++ {
		var added int
		added, err = x.states[i].addEntry(x.sent[i], c, key)
		size += added
	}
	return size + len(id) + len(key), err
}

// misuse marks a mistake in the function, which is no one record's fault.
func misuse(format string, args ...any) error {
	return task.Fatal(task.Blameless(fmt.Errorf(format, args...)))
}

// parentOf returns the parent with the earliest event time, which is the first of them in a tie.
func (x *exchange[K, I, O]) parentOf(group *flowpb.Group) (earliest parent, err error) {
	for i, id := range group.ParentIds {
		p, ok := x.byID[string(id)]
		switch {
		case !ok:
			return p, misuse("set_parent_ids is given %q, which is no message_id of the batch", id)
		case i > 0 && len(group.Timers) > 0 && !bytes.Equal(p.key, earliest.key):
			return p, misuse("a timer needs one key, and its parents have several: add it to what set_parent_ids returns for one key's messages")
		case i == 0 || p.time.Before(earliest.time):
			earliest = p
		}
	}
	if earliest.key == nil {
		return earliest, misuse("an output has no parent")
	}
	return earliest, nil
}

func (x *exchange[K, I, O]) applyGroup(group *flowpb.Group) error {
	p, err := x.parentOf(group)
	if err != nil {
		return err
	}
	c := x.work.at(p.index)
	for i, message := range group.Messages {
		if i < len(group.Distribute) && !group.Distribute[i] {
			continue
		}
		number := message.GetStreamNumber()
		if number < 1 || number > int64(len(x.outputs)) {
			return errors.New("a message is for a stream that is not one of the step's outputs")
		}
		if err := x.outputs[number-1].emit(c, message.Row); err != nil {
			return err
		}
		if at := message.GetEventTime(); at != 0 && at != *seconds(p.time) && !x.ignoresEventTimes {
			return misuse("a message is given an event time that is not its parent's, and later steps would go by the parent's: " +
				"name its own parent with set_parent_ids, or set the time in weir.Read, or give the step companion.IgnoreEventTimes")
		}
	}
	for _, timer := range group.Timers {
		c.SetTimer(x.timerOf(timer))
	}
	return nil
}

func (s *settings) timerOf(given *flowpb.NewTimer) weir.Timer {
	timer := weir.Timer{Name: cmp.Or(string(given.Stream), timerStream), At: timeOf(given.GetTriggerTime())}
	timer.Clock = slices.Contains(s.clockTimers, timer.Name)
	if at := given.GetEventTime(); at != 0 {
		timer.EventTime = timeOf(at)
	}
	return timer
}

func (x *exchange[K, I, O]) applyStates(kind stateKind, changed []*flowpb.State) error {
	for _, given := range changed {
		s := x.stateOf(kind, given.GetName())
		if s == nil {
			return misuse("state %q is written, and the step does not declare it", given.GetName())
		}
		for _, entry := range given.Entries {
			index, ok := x.byKey[string(entry.Key)]
			if !ok {
				return misuse("state %q is written for a key that no message of the batch has", s.name)
			}
			if err := s.change(x.work.at(index), entry); err != nil {
				return err
			}
		}
	}
	return nil
}
