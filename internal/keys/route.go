package keys

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// A Route is the high half of the XXH3 hash of a key's encoding. Its first byte is the key's group,
// and a task owns a range of groups. State is stored under the route and then the encoding, which
// together are a routed key, so each task's state is one range of the store.
type Route uint32

const (
	// RouteBytes is the length of an encoded Route.
	RouteBytes = 4
	// Groups is the number of key groups, and so the most tasks that a stage can have.
	Groups = 256
)

// RouteOf returns the route of a routed key.
func RouteOf(routed []byte) Route { return Route(binary.BigEndian.Uint32(routed)) }

// RouteFor returns the route of a key's encoding.
func RouteFor(encoded []byte) Route { return Route(xxh3.Hash(encoded) >> 32) }

// Task returns which of a stage's tasks owns the route.
func (r Route) Task(tasks int) int { return int(r>>24) * tasks / Groups }

// FirstGroup returns the first group of a task, or Groups for the task after the last.
func FirstGroup(task, tasks int) int { return (task*Groups + tasks - 1) / tasks }

// AppendRouted appends the route and the encoding of *key to dst.
func (c Codec[K]) AppendRouted(dst []byte, key *K) ([]byte, Route) {
	return c.appendRouted(dst, unsafe.Pointer(key))
}

func (l *Layout) appendRouted(dst []byte, key unsafe.Pointer) ([]byte, Route) {
	start := len(dst)
	dst = l.append(append(dst, 0, 0, 0, 0), key)
	return dst, SetRoute(dst[start:])
}

// AppendUnrouted is AppendRouted, but leaves the route for [SetRoute]. Hashing bytes that have just been
// written stalls the processor, so it pays to encode many keys first.
func (c Codec[K]) AppendUnrouted(dst []byte, key *K) []byte {
	return c.append(append(dst, 0, 0, 0, 0), unsafe.Pointer(key))
}

// SetRoute completes a routed key.
func SetRoute(routed []byte) Route {
	route := RouteFor(routed[RouteBytes:])
	binary.BigEndian.PutUint32(routed, uint32(route))
	return route
}

// RoutedValue returns the routed form of a key that is not known to have the layout's type.
// It takes an integer of any type that fits.
func (l *Layout) RoutedValue(key any) ([]byte, error) {
	given, typed := reflect.ValueOf(key), reflect.New(l.typ)
	isInteger := func(v reflect.Value) bool { return v.CanInt() || v.CanUint() }
	fits := given.IsValid() && given.CanConvert(l.typ) && (given.Kind() == l.typ.Kind() || isInteger(given) && isInteger(typed.Elem()))
	if fits {
		typed.Elem().Set(given.Convert(l.typ))
		fits = !isInteger(given) || fmt.Sprintf("%d", key) == fmt.Sprintf("%d", typed.Elem().Interface())
	}
	if !fits {
		return nil, fmt.Errorf("its keys are %v, and %#v is not one", l.typ, key)
	}
	routed, _ := l.appendRouted(nil, typed.UnsafePointer())
	return routed, nil
}

// Type returns the type of the keys.
func (l *Layout) Type() reflect.Type { return l.typ }

// Split cuts bytes that start with a routed key after that key.
func (l *Layout) Split(src []byte) (routed, rest []byte) {
	n := RouteBytes + l.Len(src[RouteBytes:])
	return src[:n], src[n:]
}

// Text shows the routed key at the start of src in a message.
func (l *Layout) Text(src []byte) string { return Text(l.Value(src[RouteBytes:])) }

// Text shows a key in a message.
func Text(key any) string {
	if s, ok := key.(string); ok {
		return fmt.Sprintf("%.200q", s)
	}
	return fmt.Sprintf("%.200s", fmt.Sprintf("%+v", key))
}

// DecodeInto decodes a key through a pointer to the layout's type.
func (l *Layout) DecodeInto(src []byte, key reflect.Value) { l.decode(src, key.UnsafePointer()) }
