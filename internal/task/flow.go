package task

import (
	"bytes"
	"strings"

	"github.com/weirstream/weir/deadletter"
)

// Flow adds to a map the records that have left each port since the last call.
func (t *Task) Flow(into map[*Port]int64) {
	for port, wire := range t.wires {
		into[port] += wire.(interface{ takeCount() int64 }).takeCount()
	}
}

func (w *Wire[B]) takeCount() (n int64) {
	n, w.pushed = w.pushed, 0
	return n
}

// sample keeps the start of an epoch's first few dead letters, so that a flood of them costs nothing here.
func (t *Tally) sample(letter *deadletter.Letter) {
	const letters, contentBytes = 8, 1 << 10
	if len(t.Letters) == letters {
		return
	}
	short := *letter
	if len(short.Content) > contentBytes {
		setContent(&short, []byte(short.Content[:contentBytes+1]), contentBytes)
	}
	short.Cut = short.Cut || len(short.Binary) > contentBytes
	short.Content, short.Binary = strings.Clone(short.Content), bytes.Clone(short.Binary[:min(len(short.Binary), contentBytes)])
	t.Letters = append(t.Letters, short)
}
