package weir

import (
	"fmt"
	"reflect"
	"time"

	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// A Table holds, for each key, the last record of a stream: the one with the greatest event time,
// and then source partition and offset, whatever the order in which they arrive.
//
// [Join] and [LeftJoin] look records up in it, and so can any keyed function that lists it in
// [Uses]. Each such step keeps the rows in its own state, under the table's name. The step's other
// records wait, in state, until the table is loaded: until its sources have been read to where they
// ended when the pipeline first started. After that a look-up sees the writes that have arrived,
// and the table never holds event time back.
type Table[K comparable, V any] struct {
	name   string
	writes plan.Keyed[K, V]

	isDelete          func(V) bool
	forgetDeletes     time.Duration
	asOf, isBroadcast bool
}

// NewTable returns the table that a stream writes.
func NewTable[K comparable, V any](name string, writes KeyedStream[K, V]) *Table[K, V] {
	return &Table[K, V]{name: name, writes: plan.Keyed[K, V](writes)}
}

// DeleteIf returns a table like t in which a record for which isDelete is true removes its row.
// The table remembers where in the order each delete stood, so that an earlier write which arrives
// after it cannot bring the row back.
func (t Table[K, V]) DeleteIf(isDelete func(V) bool) *Table[K, V] {
	t.isDelete = isDelete
	return &t
}

// ForgetDeletes returns a table like t that remembers a delete only for so long, by the clock.
func (t Table[K, V]) ForgetDeletes(after time.Duration) *Table[K, V] {
	t.forgetDeletes = after
	return &t
}

// AsOf returns a table like t that is read as of each record's event time, with the writes of that
// very time applied, so that the result does not depend on timing.
//
// It holds event time back and puts the step's inputs [KeyedStream.InEventOrder], so they wait for
// its watermark and not for it to be loaded. A write, like any of those records, is late if its time
// is before its mark. So all that it retains is each key's row as of the watermark, and the writes
// that are ahead of it.
func (t Table[K, V]) AsOf() *Table[K, V] {
	t.asOf = true
	return &t
}

// Broadcast returns a table like t, for small data, whose writes go to every task. A function with
// any keys can then [Table.Lookup] any row, and a join need not shuffle its stream by key.
func (t Table[K, V]) Broadcast() *Table[K, V] {
	t.isBroadcast = true
	return &t
}

func (t *Table[K, V]) describe() string { return fmt.Sprintf("table %q", t.name) }

func (t *Table[K, V]) rewire(w *wiring) {
	w.isAlone, w.hasTables, w.hasAsOf = w.isAlone && t.isBroadcast, true, w.hasAsOf || t.asOf
}

type openTable[K, V any] struct {
	rows    *task.Rows[V]
	keys    keys.Codec[K]
	scratch []byte
}

// warmTable is a table that has the step's own keys.
type warmTable[V any] struct{ *task.Rows[V] }

func (t *Table[K, V]) declare(step *plan.Step) {
	if !t.check(step) {
		return
	}
	port, keyCodec := t.writes.FeedTable(step, t.isBroadcast, t.asOf), t.writes.Keyer().Codec
	step.Function.Inputs = append(step.Function.Inputs, reflect.TypeFor[V]())
	connect := addFeed(step, t.writes, port, task.Feed[K, V]{IsTable: true, InEventOrder: t.asOf}, false)

	rows := ownKeys(step, keyCodec.Layout, t.isBroadcast, plan.DeclareStamped(step, t.name, "a table", t.writes.OwnCodec()))
	var deletes *state.Table[task.Stamped[struct{}]]
	if t.isDelete != nil && !t.asOf {
		deletes = new(ownKeys(step, keyCodec.Layout, t.isBroadcast, plan.DeclareStamped(step, "@deletes-"+t.name, "deletes", state.Nothing.Codec)))
		if deletes.Format.TTL = t.forgetDeletes; t.forgetDeletes > 0 {
			step.Traits |= task.ByClock
		}
	}
	step.Binders = append(step.Binders, func(s *task.Step) {
		open := task.OpenRows(s.Task, rows, deletes, t.isDelete)
		if s.Bind(t, &openTable[K, V]{rows: open, keys: keyCodec}); !t.isBroadcast {
			s.Bind(nil, warmTable[V]{open})
		}
		connect(s, func(b *task.Keyed[K, V]) error {
			if !t.asOf {
				s.NoteWrite()
			}
			task.Write(open, s.Place, b)
			return nil
		})
	})
}

// ownKeys gives the state that was declared last the keys of its table, in place of its step's.
func ownKeys[V any](step *plan.Step, layout *keys.Layout, isBroadcast bool, table state.Table[V]) state.Table[V] {
	table.Keys, table.Replicated, step.States[len(step.States)-1].Keys = layout, isBroadcast, layout.Shape()
	return table
}

func (t *Table[K, V]) check(step *plan.Step) bool {
	step.Plan.CheckName(step.Node.Site, "table", t.name)
	t.writes.Unordered()
	switch {
	case step.Node.Keys == nil:
		step.Problem("uses %s, but its input has no keys: give it some with weir.KeyBy or weir.KeyByPartition", t.describe())
	case !t.isBroadcast && step.Node.Keys.Type() != reflect.TypeFor[K]():
		step.Problem("has keys of type %v, and uses %s, whose keys are %v: give both the same, or Broadcast the table",
			step.Node.Keys.Type(), t.describe(), reflect.TypeFor[K]())
	case t.isBroadcast && (t.asOf || t.forgetDeletes != 0):
		step.Problem("uses %s, which is broadcast and so can have neither AsOf nor ForgetDeletes", t.describe())
	case t.forgetDeletes < 0:
		step.Problem("uses %s, which forgets deletes after a negative time", t.describe())
	default:
		return true
	}
	t.writes.Stream().Discard() // so that this is the only complaint
	return false
}

// Get returns the row of the key in hand, and whether there is one. It must not be changed.
func (t *Table[K, V]) Get(c KeyScope) (V, bool) {
	s := c.keyedStep()
	if t.isBroadcast && s.Node.Keys.Type() != reflect.TypeFor[K]() {
		task.Abort(task.Fatal(task.Blameless(fmt.Errorf("its keys are not those of %s: use Lookup", t.describe()))))
	}
	return valueOf(bound[*openTable[K, V]](s, t).rows.Get(s.Key))
}

// Lookup returns any row of a broadcast table, and whether there is one. It must not be changed.
func (t *Table[K, V]) Lookup(c KeyScope, key K) (V, bool) {
	if !t.isBroadcast {
		task.Abort(task.Fatal(task.Blameless(fmt.Errorf("%s is not broadcast, so a task has only its own keys' rows: use Get", t.describe()))))
	}
	open := bound[*openTable[K, V]](c.keyedStep(), t)
	open.scratch, _ = open.keys.AppendRouted(open.scratch[:0], &key)
	return valueOf(open.rows.Get(open.scratch))
}

// Join adds a step that gives join of each record and its key's row. A record with no row gives nothing.
func Join[K comparable, T, V, O any](name string, in KeyedStream[K, T], table *Table[K, V], join func(record T, row V) O) Stream[O] {
	if join == nil {
		return joinTable[K, T, V, O](task.Calling(), name, in, table, false, nil)
	}
	return joinTable(task.Calling(), name, in, table, false, func(record T, row V, _ bool) O { return join(record, row) })
}

// LeftJoin is [Join], except that a record with no row is joined to a zero row, with found false.
func LeftJoin[K comparable, T, V, O any](name string, in KeyedStream[K, T], table *Table[K, V], join func(record T, row V, found bool) O) Stream[O] {
	return joinTable(task.Calling(), name, in, table, true, join)
}

func joinTable[K comparable, T, V, O any](
	site task.Caller, name string, in KeyedStream[K, T], table *Table[K, V], isLeft bool, join func(T, V, bool) O,
) Stream[O] {
	keyed := plan.Keyed[K, T](in)
	if join == nil {
		keyed.Stream().Plan().Problem(site, "step %q is given a nil function", name)
	}
	if table == nil || !table.isBroadcast || keyed.IsPlaced() || keyed.IsInEventOrder() || keyed.Keyer().OfOrigin != nil {
		return addFunc(site, name, in, func(c *Context[K, O], record T) error {
			if row, found := table.Get(c); found || isLeft {
				c.Emit(join(record, row, found))
			}
			return nil
		}, Uses(table))
	}
	keyOf := keyed.Keyer().Func
	inPlace := KeyedStream[Partition, T](plan.ByPartition(site, keyed.Stream()).WithCodec(keyed.OwnCodec()))
	return addFunc(site, name, inPlace, func(c *Context[Partition, O], record T) error {
		if row, found := table.Lookup(c, keyOf(record)); found || isLeft {
			c.Emit(join(record, row, found))
		}
		return nil
	}, Uses(table))
}
