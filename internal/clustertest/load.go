package clustertest

import (
	"fmt"

	"github.com/weirstream/weir/weirtest"
)

// Load returns n events, dealt out in turn to some users and to some partitions, and the counts that
// a counting pipeline makes of them.
func Load(n, users, partitions int) (events []weirtest.Record[Event], counts []Count) {
	for i := range n {
		user := fmt.Sprint("user-", i%users)
		events = append(events, weirtest.Record[Event]{Value: Event{User: user}, Partition: i % partitions})
		counts = append(counts, Count{user, int64(i/users + 1), 1})
	}
	return events, counts
}

// UserOf is the key within which counts are in order.
func UserOf(c Count) any { return c.User }
