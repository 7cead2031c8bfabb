package cluster

import (
	"sync"
	"sync/atomic"
)

// An admission is a worker's standing with the layout in the control topic.
type admission struct {
	// isRecorded says that the topic had the worker's layout when it last looked.
	isRecorded atomic.Bool
	// tenures counts those that have begun, and admitted those that had when the layout was last checked.
	tenures  atomic.Uint64
	mu       sync.Mutex
	admitted uint64
}

func (w *Worker) note() []byte {
	note := workerNote{Fingerprint: w.site.layout.Fingerprint, IsRecorded: w.admission.isRecorded.Load(), Stored: w.Disk.Shares()}
	encoded, _ := noteCodec.Encode(nil, &note) // it has nothing that could fail
	return encoded
}

// admit records the worker's layout before it restores a share, by when no worker of another has any.
// A check from before the lease will not do, since those may have had a turn in between.
func (w *Worker) admit(t *tenure) error {
	a := &w.admission
	a.mu.Lock()
	defer a.mu.Unlock()
	if t.number <= a.admitted {
		return nil
	}
	begun := a.tenures.Load()
	found, err := w.site.succeed(t.ctx)
	if err == nil && found.next != nil {
		err = put(t.ctx, w.site.control, layoutKey, found.next)
	}
	if err == nil {
		a.admitted = begun
		a.isRecorded.Store(true)
	}
	return err
}
