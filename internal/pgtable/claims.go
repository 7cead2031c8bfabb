package pgtable

import (
	"fmt"
	"slices"
	"sync"
)

// Claims keeps each external state of a pipeline alone in its table, however the URLs spell it.
// The zero value is ready to use.
type Claims struct {
	mu    sync.Mutex
	taken []claim
}

type claim struct {
	*relation
	user    string
	isState bool
}

// Among makes the table's check fail if it is that of another in claims, and either holds state.
// user is what messages call this one.
func (t *target) Among(claims *Claims, user string) {
	t.claim = func(r *relation) error { return claims.take(claim{r, user, t.role == asState}) }
}

func (cs *Claims) take(c claim) error {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.taken = slices.DeleteFunc(cs.taken, func(other claim) bool { return other.user == c.user })
	for _, other := range cs.taken {
		if (c.isState || other.isState) && c.overlaps(other.relation) {
			return fmt.Errorf("the table is also written by %s, and state must have its table to itself: choose another", other.user)
		}
	}
	cs.taken = append(cs.taken, c)
	return nil
}

func (r *relation) overlaps(other *relation) bool {
	return r.database == other.database && slices.ContainsFunc(r.parts, func(oid int64) bool { return slices.Contains(other.parts, oid) })
}
