package cluster

// Names are those of a pipeline's group and of its own topics.
type Names struct {
	Group string
	// Shuffle and State have a partition for each share of the tasks.
	Shuffle, State       string
	Control, DeadLetters string
}

// NamesOf returns the names that go with a pipeline's ID.
func NamesOf(id string) Names {
	return Names{Group: id, Shuffle: id + ".shuffle", State: id + ".state", Control: id + ".control", DeadLetters: id + ".dead-letters"}
}

// The notes on the group's offsets in the shuffle topic, which say what each share is doing.
// A share has an offset there from its first commit on.
const (
	// NoteIdle says that it has done all that it has read, and NoteBusy that calls or timers are left.
	NoteIdle     = "idle"
	NoteBusy     = "busy"
	NoteComplete = "complete"
)
