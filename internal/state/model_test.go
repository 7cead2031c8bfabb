package state

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/internal/store"
)

// A model is what a space should hold, in plain maps.
type model struct {
	values   map[string]aged
	elements map[[2]string]aged
	timers   map[timerID]int
}

type aged struct {
	value   int
	expires int64
}

type timerID struct {
	at        int64
	key, name string
}

func (m model) clone() model {
	return model{maps.Clone(m.values), maps.Clone(m.elements), maps.Clone(m.timers)}
}

// A trial does random things to a space and to a model of it, with seals, late commits, evictions
// and crashes in between.
type trial struct {
	*testing.T
	random *rand.Rand
	keys   []string
	// spread is how many subkeys and times there are to choose from.
	spread int
	ttl    time.Duration
	now    int64

	disk   store.Memory
	sealed *store.Changes
	space  *Space
	values *Values[int]
	maps   *Maps[int]
	queue  *Queue[int]

	want, wantSealed, wantCommitted model
}

var stringKeys, _ = keys.For[string]()

func (t *trial) open() {
	table := func(name string, ttl time.Duration) Table[int] {
		return Table[int]{Name: Name{"step", name}, Keys: stringKeys.Layout, Format: Format[int]{Codec: codec.CBOR[int](), TTL: ttl}}
	}
	t.space, t.sealed, t.want = NewSpace(t.disk.View(), 0, 1), nil, t.wantCommitted.clone()
	t.values, t.maps = OpenValues(t.space, table("values", t.ttl)), OpenMaps(t.space, table("maps", t.ttl))
	t.queue = OpenQueue(t.space, table("queue", 0))
	t.expire()
}

func (t *trial) expire() {
	t.space.Now = t.now
	t.space.Expire(1<<30, nil)
	isGone := func(a aged) bool { return t.ttl != 0 && a.expires <= t.now }
	maps.DeleteFunc(t.want.values, func(_ string, a aged) bool { return isGone(a) })
	maps.DeleteFunc(t.want.elements, func(_ [2]string, a aged) bool { return isGone(a) })
}

// land writes the sealed epoch to the store, which a view may show before its space is told.
func (t *trial) land() {
	if t.sealed != nil {
		if err := t.disk.Commit([]*store.Changes{t.sealed}); err != nil {
			t.Fatal(err)
		}
		t.wantCommitted = t.wantSealed
	}
}

func (t *trial) commit() {
	t.land()
	t.space.Committed(t.disk.View())
	t.sealed = nil
}

func (t *trial) seal() {
	t.commit()
	t.sealed, t.wantSealed = new(store.Changes), t.want.clone()
	t.space.Seal(t.sealed)
}

func (t *trial) expect(what string, got *int, want int, isThere bool) {
	if (got != nil) != isThere || got != nil && *got != want {
		t.Fatalf("%s: got %v, want %d, %v", what, got, want, isThere)
	}
}

func (t *trial) subkey() string { return fmt.Sprintf("%04d", t.random.IntN(t.spread)) }

func (t *trial) useValue(key string, routed []byte) {
	switch old, isThere := t.want.values[key]; t.random.IntN(4) {
	case 0:
		t.expect("a value", t.values.Get(routed), old.value, isThere)
	case 1:
		t.values.Clear(routed)
		delete(t.want.values, key)
	default:
		*t.values.Mut(routed) += 3
		t.want.values[key] = aged{old.value + 3, t.now + int64(t.ttl)}
	}
}

func (t *trial) useElement(key string, routed []byte) {
	sub := t.subkey()
	switch old, isThere := t.want.elements[[2]string{key, sub}]; t.random.IntN(6) {
	case 0:
		t.expect("an element", t.maps.Get(routed, []byte(sub)), old.value, isThere)
	case 1:
		if t.maps.Delete(routed, []byte(sub)) != isThere {
			t.Fatalf("deleting an element did not say %v", isThere)
		}
		delete(t.want.elements, [2]string{key, sub})
	default:
		*t.maps.Mut(routed, []byte(sub)) += 5
		t.want.elements[[2]string{key, sub}] = aged{old.value + 5, t.now + int64(t.ttl)}
	}
}

func (t *trial) subkeysOf(key string) (subs []string) {
	for id := range t.want.elements {
		if id[0] == key {
			subs = append(subs, id[1])
		}
	}
	slices.Sort(subs)
	return subs
}

// scan changes the map as it goes, and must see what then lies ahead.
func (t *trial) scan(key string, routed []byte) {
	if got, want := t.maps.Len(routed), len(t.subkeysOf(key)); got != want {
		t.Fatalf("a map has %d elements, want %d", got, want)
	}
	from, subs := t.subkey(), t.subkeysOf(key)
	ahead := func() []string {
		i, _ := slices.BinarySearch(subs, from)
		return subs[i:]
	}
	t.maps.Scan(routed, []byte(from), func(sub []byte, value *int) bool {
		if next := ahead(); len(next) == 0 || next[0] != string(sub) || t.want.elements[[2]string{key, next[0]}].value != *value {
			t.Fatalf("a scan from %s gave %s = %d", from, sub, *value)
		}
		if from = string(sub) + "\x00"; t.random.IntN(40) == 0 {
			t.useElement(key, routed)
			subs = t.subkeysOf(key)
		}
		return true
	})
	if len(ahead()) > 0 {
		t.Fatalf("a scan ended before %v", ahead())
	}
}

func (t *trial) useTimer(key string, routed []byte) {
	id := timerID{int64(t.random.IntN(t.spread)) - 5, key, []string{"", "a", "b"}[t.random.IntN(3)]}
	switch old, isThere := t.want.timers[id]; t.random.IntN(5) {
	case 0:
		if value, found := t.queue.Cancel(id.at, routed, []byte(id.name)); found != isThere || value != old {
			t.Fatalf("cancelling gave %d, %v, want %d, %v", value, found, old, isThere)
		}
		delete(t.want.timers, id)
	default:
		value, isNew := t.queue.Mut(id.at, routed, []byte(id.name))
		if t.expect("a timer", value, old, true); isNew == isThere {
			t.Fatalf("a timer is new: %v", isNew)
		}
		*value, t.want.timers[id] = old+1, old+1
	}
}

func (t *trial) popTimers(n int) {
	ids := slices.SortedFunc(maps.Keys(t.want.timers), func(a, b timerID) int { return cmp.Compare(a.at, b.at) })
	for _, earliest := range ids[:min(n, len(ids))] {
		if next := t.queue.Next(); next != earliest.at {
			t.Fatalf("the next timer is at %d, want %d", next, earliest.at)
		}
		at, stored, value := t.queue.Pop()
		id := timerID{at: at}
		id.name = string(stringKeys.Decode(stored[keys.RouteBytes:], &id.key))
		if _, isLeft := t.want.timers[timerID{at, id.key, ""}]; isLeft && id.name != "" {
			t.Fatalf("timer %v came before one with an earlier name", id)
		}
		if want := t.want.timers[id]; want != value {
			t.Fatalf("timer %v has %d, want %d", id, value, want)
		}
		delete(t.want.timers, id)
	}
	if len(t.want.timers) == 0 && t.queue.Next() != instant.End {
		t.Fatalf("a timer is left, at %d", t.queue.Next())
	}
}

func (t *trial) act() {
	key := t.keys[t.random.IntN(len(t.keys))]
	routed, _ := stringKeys.AppendRouted(nil, &key)
	if t.random.IntN(t.spread/4+4) > 0 {
		[]func(string, []byte){t.useValue, t.useElement, t.useTimer}[t.random.IntN(3)](key, routed)
		return
	}
	switch t.random.IntN(12) {
	case 0, 1:
		t.seal()
	case 2:
		t.land()
	case 3:
		t.commit()
	case 4, 5:
		all, _ := t.space.Bytes()
		if t.space.Trim(t.random.Int64N(all + 1)); t.random.IntN(2) == 0 {
			t.space.Shrink()
		}
	case 6:
		t.open()
	case 7:
		t.now += t.random.Int64N(20)
		t.expire()
	case 8:
		t.popTimers(t.random.IntN(t.spread / 2))
	default:
		t.scan(key, routed)
	}
	t.space.Recycle()
}

func TestASpaceBehavesAsPlainMapsDo(t *testing.T) {
	for seed := range uint64(60) {
		tr := &trial{T: t, random: rand.New(rand.NewPCG(seed, 1)), spread: 8, now: 1, ttl: time.Duration(seed % 2 * 100)}
		acts, keyCount := 3000, 1+tr.random.IntN(40)
		if seed%10 < 2 { // maps too large to load whole, and timers that fill several pages
			tr.spread, acts, keyCount = 1500, 60_000, 2
		}
		for i := range keyCount {
			tr.keys = append(tr.keys, strings.Repeat("k", i%3*20)+fmt.Sprint(i))
		}
		tr.wantCommitted = model{map[string]aged{}, map[[2]string]aged{}, map[timerID]int{}}
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			tr.T = t
			tr.open()
			for range acts {
				tr.act()
			}
			tr.emptyOut()
		})
	}
}

// The trials above have too few keys, and too many crashes, to fill the cold cache.
func TestASpaceThatIsOverItsBudgetBehavesAsPlainMapsDo(t *testing.T) {
	for seed := range uint64(4) {
		tr := &trial{T: t, random: rand.New(rand.NewPCG(seed, 2)), spread: 8, now: 1, ttl: time.Duration(seed % 2 * 100)}
		for i := range 600 {
			tr.keys = append(tr.keys, strings.Repeat("k", i%3*70)+fmt.Sprint(i))
		}
		tr.wantCommitted = model{map[string]aged{}, map[[2]string]aged{}, map[timerID]int{}}
		tr.open()
		var hits, splits, merges, shrinks int
		for range 150 {
			for range 100 {
				key := tr.keys[tr.random.IntN(len(tr.keys))]
				routed, _ := stringKeys.AppendRouted(nil, &key)
				filled := tr.values.cold.filled
				if tr.useValue(key, routed); tr.values.cold.filled < filled {
					hits++
				}
				if tr.random.IntN(4) == 0 {
					tr.useElement(key, routed)
					tr.useTimer(key, routed)
				}
			}
			tr.now += tr.random.Int64N(10)
			tr.expire()
			tr.popTimers(20)
			buckets := tr.values.cold.buckets
			if tr.space.Trim(20_000 + tr.random.Int64N(200_000)); tr.values.cold.buckets > max(buckets, 1) {
				splits++
			} else if tr.values.cold.buckets < buckets {
				merges++
			}
			if tr.values.spare() > 0 && len(tr.values.buried) > 0 && len(tr.values.changed) > 0 {
				shrinks++
			}
			tr.space.Shrink()
			tr.seal()
		}
		if min(hits, splits, merges, shrinks) < 10 {
			t.Errorf("seed %d had only %d hits, %d splits, %d merges and %d shrinks", seed, hits, splits, merges, shrinks)
		}
		tr.emptyOut()
	}
}

// emptyOut checks that nothing is left in the store or the cache once everything is removed.
func (t *trial) emptyOut() {
	t.popTimers(1 << 30)
	for _, key := range t.keys {
		routed, _ := stringKeys.AppendRouted(nil, &key)
		t.values.Clear(routed)
		t.maps.Clear(routed)
	}
	t.seal()
	t.commit()
	if err := t.disk.View().Scan(nil, []byte{0xFF, 0xFF, 0xFF, 0xFF}, func(key, _ []byte) bool {
		t.Fatalf("the store still has %x", key)
		return false
	}); err != nil {
		t.Fatal(err)
	}
	if !t.space.Trim(0) {
		t.Fatal("the cache cannot be emptied")
	}
}

func TestMissesAfterARestartReadTheRestOfTheStateIn(t *testing.T) {
	const keyCount = 10_000
	disk, def := storedNumbers(t, keyCount)
	values := OpenValues(NewSpace(disk.View(), 0, 1), def)
	for i := range keyCount {
		routed, _ := stringKeys.AppendRouted(nil, new(fmt.Sprint(i)))
		if i%2 == 0 {
			values.Clear(routed)
		}
		if got := values.Get(routed); (got == nil) != (i%2 == 0) || got != nil && *got != i {
			t.Fatalf("key %d has %v", i, got)
		}
	}
	if !values.complete || values.misses > keyCount/8 {
		t.Errorf("the cache is complete: %v, after %d misses", values.complete, values.misses)
	}
}

func storedNumbers(t *testing.T, n int) (*store.Memory, Table[int]) {
	disk := new(store.Memory)
	def := Table[int]{Name: Name{"step", "state"}, Keys: stringKeys.Layout, Format: Format[int]{Codec: codec.CBOR[int]()}}
	space, changes := NewSpace(disk.View(), 0, 1), new(store.Changes)
	values := OpenValues(space, def)
	for i := range n {
		routed, _ := stringKeys.AppendRouted(nil, new(fmt.Sprint(i)))
		*values.Mut(routed) = i
	}
	space.Seal(changes)
	if err := disk.Commit([]*store.Changes{changes}); err != nil {
		t.Fatal(err)
	}
	return disk, def
}
