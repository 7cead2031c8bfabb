package task

import (
	"reflect"
	"sync"
)

// pools has a pool for each type of batch. They are shared by all pipelines, because a test is over
// long before a pool of its own would be of use. They hold spare memory, and nothing else.
var pools sync.Map

// A pool holds empty values of type B.
type pool[B any] struct{ spare *sync.Pool }

func poolOf[B any]() pool[B] {
	spare, ok := pools.Load(reflect.TypeFor[B]())
	if !ok {
		spare, _ = pools.LoadOrStore(reflect.TypeFor[B](), &sync.Pool{New: func() any { return new(B) }})
	}
	return pool[B]{spare.(*sync.Pool)}
}

func (p pool[B]) get() *B  { return p.spare.Get().(*B) }
func (p pool[B]) put(b *B) { p.spare.Put(b) }
