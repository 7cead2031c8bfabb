package task

import "slices"

// A Checkpoint holds the progress of a task's nodes, by their IDs.
type Checkpoint struct {
	Nodes []NodeProgress
	// Sequence is the last number that the task gave out.
	Sequence int64
}

// NodeProgress is one entry of a checkpoint.
type NodeProgress struct {
	ID       string   `cbor:"1,keyasint"`
	Progress Progress `cbor:"2,keyasint"`
	Saved    Saved    `cbor:"3,keyasint,omitempty"`
}

// Saved is what a step keeps for a whole task.
type Saved struct {
	// LastTick is the clock time of the last OnTick, and LastPass how far the visitor's last pass is.
	LastTick int64 `cbor:"1,keyasint,omitempty"`
	LastPass int64 `cbor:"2,keyasint,omitempty"`
}

// Merged returns where each of another number of tasks goes on from. Keys have moved between them,
// so each starts from the least that any had promised.
func Merged(all []Checkpoint) Checkpoint {
	least := Checkpoint{Nodes: slices.Clone(all[0].Nodes)}
	for _, c := range all {
		least.Sequence = max(least.Sequence, c.Sequence)
		for i, node := range c.Nodes {
			p := &least.Nodes[i].Progress
			*p = Progress{Watermark: min(p.Watermark, node.Progress.Watermark), Loaded: p.Loaded && node.Progress.Loaded}
		}
	}
	return least
}
