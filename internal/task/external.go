package task

import (
	"reflect"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/state"
)

// external gives a connector the typed keys of external state, and frames its changes as output.
type external[V any] struct {
	task  *Task
	table connect.Table
	keys  *keys.Layout
	out   *Output
	// key points to the key in hand.
	key reflect.Value
}

// OpenExternal returns the table behind a state. Its changes are written when the task is sealed.
func OpenExternal[V any](t *Task, name string, table connect.Table, layout *keys.Layout) state.Rows[V] {
	return &external[V]{task: t, table: table, keys: layout, out: t.output(name), key: reflect.New(layout.Type())}
}

func (r *external[V]) Load(routed [][]byte, into func(int) *V) error {
	wanted := reflect.MakeSlice(reflect.SliceOf(r.keys.Type()), len(routed), len(routed))
	for i, key := range routed {
		r.keys.DecodeInto(key[keys.RouteBytes:], wanted.Index(i).Addr())
	}
	return r.table.Load(r.task.Env.Context, wanted.Interface(), func(i int) any { return into(i) })
}

func (r *external[V]) Change(routed []byte, row *V) error {
	var given any
	if row != nil {
		given = row
	}
	r.keys.DecodeInto(routed[keys.RouteBytes:], r.key)
	payload, err := r.table.Change(r.out.Payload, r.key.Interface(), given)
	if err == nil {
		r.out.Payload, r.out.Records = payload, r.out.Records+1
	}
	return err
}
