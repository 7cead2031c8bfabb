package task

import "github.com/weirstream/weir/deadletter"

// OpenMap passes on f of each record. The result is the same record, and keeps its ID.
func OpenMap[T, U any](t *Task, in, out *Port, f func(T) U) {
	at, wire := t.Here(), WireOf[Batch[U]](t, out)
	var mapped Batch[U]
	WireOf[Batch[T]](t, in).Connect(at, func(b *Batch[T]) error {
		values := mapped.Values[:0]
		for i := range b.Values {
			at.Meta = &b.Metas[i]
			t.CheckTime()
			values = append(values, f(b.Values[i]))
		}
		mapped = Batch[U]{values, b.Metas}
		return wire.Push(&mapped)
	})
}

// OpenFilter passes on the records that f keeps. It copies them a run at a time, or if it keeps
// them all, not at all.
func OpenFilter[T any](t *Task, in, out *Port, f func(T) bool) {
	at, kept := t.Here(), NewEmitter[T](t, out)
	WireOf[Batch[T]](t, in).Connect(at, func(b *Batch[T]) error {
		run := 0
		for i := range b.Values {
			t.CheckTime()
			if at.Meta = &b.Metas[i]; f(b.Values[i]) {
				continue
			}
			if run < i {
				kept.addRun(b, run, i)
			}
			run = i + 1
		}
		if run == 0 {
			return kept.wire.Push(b)
		}
		if run < len(b.Values) {
			kept.addRun(b, run, len(b.Values))
		}
		return kept.Flush(1)
	})
}

// OpenCheck passes on the records that f accepts, and makes dead letters of the others.
func OpenCheck[T any](t *Task, in, out *Port, f func(T) error) {
	at := t.Here()
	OpenFilter(t, in, out, func(value T) bool {
		why := f(value)
		err := why
		if why != nil && !IsRetryable(why) {
			err = t.Reject(at.Node, at.Meta, deadletter.Rejected, why, value)
		}
		if err != nil {
			Abort(err)
		}
		return why == nil
	})
}

// OpenFlatMap passes on each element of f of each record.
func OpenFlatMap[T, U any](t *Task, in, out *Port, f func(T) []U) {
	at, made := t.Here(), NewEmitter[U](t, out)
	WireOf[Batch[T]](t, in).Connect(at, func(b *Batch[T]) error {
		for i := range b.Values {
			at.Meta = &b.Metas[i]
			t.CheckTime()
			for index, value := range f(b.Values[i]) {
				made.AddChild(value, at.Meta, at.Node.Salt, uint32(index))
				if err := made.Flush(BatchRecords); err != nil {
					return err
				}
			}
		}
		return made.Flush(1)
	})
}

// OpenMerge passes on the records of several ports.
func OpenMerge[T any](t *Task, ins []*Port, out *Port) {
	wire := WireOf[Batch[T]](t, out)
	for _, in := range ins {
		WireOf[Batch[T]](t, in).Connect(t.Here(), wire.Push)
	}
}

// OpenRename gives each record a new ID, where it may meet itself again after a fork.
func OpenRename[T any](t *Task, in, out *Port) {
	at, renamed := t.Here(), NewEmitter[T](t, out)
	WireOf[Batch[T]](t, in).Connect(at, func(b *Batch[T]) error {
		for i := range b.Values {
			renamed.AddChild(b.Values[i], &b.Metas[i], at.Node.Salt, 0)
		}
		return renamed.Flush(1)
	})
}
