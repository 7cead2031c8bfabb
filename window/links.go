package window

import (
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/span"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

const (
	// mostLinks is how many sampled inputs a result's span links to.
	mostLinks = 8
	// A session can last for ever.
	mostLinksOfKey = 1024
)

// links keeps the spans of some of the records in open windows, in a map sorted by their times.
// It stands beside the windows, so that they pay nothing for it. It is nil unless the run traces.
type links struct {
	spans *state.Maps[struct{}]
	sub   []byte
}

// linksIn returns the encoded spans that a record or a part brings.
func linksIn(meta *task.Meta) []byte {
	if meta.IsSampled() {
		return meta.Extra.Trace[:span.RefBytes]
	} else if meta.Extra != nil {
		return meta.Extra.Links
	}
	return nil
}

func (l *links) add(routed []byte, c cutter, at int64, encoded []byte) {
	slice := c.sliceOf(at)
	room := min(mostLinks-len(l.within(routed, slice, slice+c.slice)), mostLinksOfKey-l.spans.Len(routed))
	for ; room > 0 && len(encoded) >= span.RefBytes; room, encoded = room-1, encoded[span.RefBytes:] {
		l.sub = append(state.AppendTime(l.sub[:0], at), encoded[:span.RefBytes]...)
		l.spans.Mut(routed, l.sub)
	}
}

func (l *links) within(routed []byte, from, to int64) (found []span.Ref) {
	if l == nil {
		return nil
	}
	l.sub = state.AppendTime(l.sub[:0], from)
	l.spans.Scan(routed, l.sub, func(sub []byte, _ *struct{}) bool {
		if state.TimeOf(sub) >= to {
			return false
		}
		found = append(found, span.RefOf(sub[state.TimeBytes:]))
		return len(found) < mostLinks
	})
	return found
}

// dropBefore forgets the records that no open window holds.
func (l *links) dropBefore(routed []byte, at int64) {
	if l == nil {
		return
	}
	l.sub = state.AppendTime(l.sub[:0], instant.None)
	l.spans.Scan(routed, l.sub, func(sub []byte, _ *struct{}) bool { return state.TimeOf(sub) < at && l.spans.Delete(routed, sub) })
}
