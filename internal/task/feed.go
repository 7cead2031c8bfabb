package task

import (
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/state"
)

// A Feed is one input of a function's step.
type Feed[K, T any] struct {
	// Work handles a batch. Unless the feed is a table's, it is called within a bundle.
	Work    func(*Keyed[K, T]) error
	IsTable bool
	// Held is where the records wait, if they are in event order or the step has tables.
	Held *state.Table[Stamped[T]]
	// InEventOrder says which. Late, which may be nil, then takes the late records.
	InEventOrder bool
	Late         *Port
	// Together says that the function would rather have many records at once.
	Together bool
}

// Open returns what takes the feed's batches.
func (f Feed[K, T]) Open(s *Step) func(*Keyed[K, T]) error {
	work := f.Work
	f.Work = func(b *Keyed[K, T]) error {
		for i := 0; s.Task.Turn.Careful && i < len(b.Routes); i++ {
			s.noteLast(b.Routed(i), &b.Metas[i])
		}
		return work(b)
	}
	direct := f.Work
	if !f.IsTable {
		direct = func(b *Keyed[K, T]) error { return s.Bundle(func() error { return f.Work(b) }) }
	}
	if f.Held == nil {
		return direct
	}
	var gate *Gate[T]
	if f.InEventOrder {
		gate = OpenGate[T](s.Base, f.Late)
	}
	held := OpenHeld(s.Base, *f.Held, gate)
	s.addInput(Due{Next: held.Next, Do: f.releasing(s, held)}, f.IsTable)
	return func(b *Keyed[K, T]) error {
		if !f.InEventOrder && s.tablesAreLoaded() && held.Next() == instant.End {
			return direct(b)
		}
		return Hold(held, b)
	}
}

func (f Feed[K, T]) releasing(s *Step, held *Held[T]) func() error {
	var batch Keyed[K, T]
	return func() error {
		batch.Reset()
		// A record may set a timer that must fire before the next, and another input may have the next.
		for more := true; more; {
			routed, record := held.Release()
			if !s.Task.Skips(&record.Meta) { // it may have been stored before the run was told
				batch.AddRouted(routed, record.Value, &record.Meta)
			} else if err := s.Task.Skip(s.Node, &record.Meta, &record.Value); err != nil {
				return err
			}
			more = f.Together && len(s.OnTime) == 1 && len(batch.Values) < BatchRecords && s.due(s.Input()) != nil && s.Task.Spend()
		}
		s.Hook = ""
		return f.Work(&batch)
	}
}

// addInput lists an input's held records. At one time a table's come first, and timers, which are
// due a nanosecond sooner for their time, last.
func (s *Step) addInput(due Due, isTable bool) {
	at := s.heldTables
	if s.held++; isTable {
		s.heldTables++
	} else {
		at = s.held - 1
	}
	s.OnTime = append(s.OnTime[:at:at], append([]Due{due}, s.OnTime[at:]...)...)
}

// tablesAreLoaded passes over as-of tables. Their watermarks already keep records waiting, and to wait
// for more would put their whole history in state.
func (s *Step) tablesAreLoaded() bool {
	for i, input := range s.Node.Inputs {
		if input.IsTable && input.Untimed && !s.inputs[i].Loaded {
			return false
		}
	}
	return true
}
