package state

import "slices"

// RoutedKeys gives those of a batch's records.
type RoutedKeys interface{ Routed(i int) []byte }

// Prefetch reads the values that a batch lacks in the store's order, which saves opening each of the
// store's files again for each. It does so only while most records do look their keys up.
func (v *Values[V]) Prefetch(routes []uint32, keys RoutedKeys) {
	if v.Rows != nil {
		v.prefetchRows(routes, keys)
		return
	}
	const worthSorting = 64
	isUsed := v.lookups > v.prefetched/2
	if v.lookups, v.prefetched = 0, len(routes); v.complete || !isUsed || len(routes) < worthSorting {
		return
	}
	missing := v.missing[:0]
	for i, route := range routes {
		if i%WarmBatch == 0 {
			v.Warm(routes[i:min(i+WarmBatch, len(routes))])
		}
		if v.Find(route, keys.Routed(i)) == NoSlot {
			missing = append(missing, uint64(route)<<32|uint64(i))
		}
	}
	slices.Sort(missing)
	for n, word := range missing {
		if n%WarmBatch == 0 {
			for _, ahead := range missing[n:min(n+WarmBatch, len(missing))] {
				v.warmBeyond(uint32(ahead >> 32))
			}
		}
		v.lookup(keys.Routed(int(uint32(word))))
	}
	v.lookups, v.missing = 0, missing
}

// Prefetch is [Values.Prefetch] for the maps' lengths.
func (m *Maps[V]) Prefetch(routes []uint32, keys RoutedKeys) { m.heads.Prefetch(routes, keys) }
