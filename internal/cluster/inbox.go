package cluster

import (
	"errors"
	"fmt"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/broker"
)

// An inboxCursor reads the parcels that other shares have left for one.
type inboxCursor struct {
	broker.Cursor
	worker *Worker
	share  int
}

// Read takes parcels that are gone as a sign that the share has another holder, who has purged them.
// They are lost only if the checkpoint, once it is restored again, still wants them.
func (c inboxCursor) Read(before int64, visit func(int64, *connect.Record) bool) error {
	err := c.Cursor.Read(before, visit)
	if !errors.Is(err, broker.ErrOutOfRange) {
		return err
	}
	w, at := c.worker, c.Position()
	if last, wasMissed := w.missedAt[c.share]; wasMissed && last == at {
		return fmt.Errorf("offset %d is gone from partition %d of topic %s, which only Weir may trim: start over with the reset command or a new id", at, c.share, w.site.names.Shuffle)
	}
	w.missedAt[c.share] = at
	return fmt.Errorf("another worker seems to have read them, so %w", broker.ErrInDoubt)
}
