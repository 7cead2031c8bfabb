package task

import (
	"path"
	"runtime"
	"strconv"

	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/keys"
)

// A Stage is a part of a pipeline in which no record crosses a shuffle. Its nodes are fused: a
// batch passes through all of them in one chain of calls.
type Stage struct {
	// Name is that of the source or step at its head.
	Name string
	// Nodes has each node after its inputs.
	Nodes []*Node
	// Tasks is the number of its tasks, which the runtime chooses.
	Tasks int
}

// A Node is an operation on streams. One that follows a merge may stand in several stages.
type Node struct {
	// Kind is "step", "source", "sink" or the name of an operation, such as "Map".
	Kind string
	// Name is the user's, and is empty for an operation. Those are known by where they were made.
	Name string
	Site Caller
	// ID, unless empty, is the name under which checkpoints keep the node's progress.
	ID string
	// Salt sets the IDs of the node's outputs apart from those of other nodes.
	Salt uint64
	// Keys is the layout of the keys that the node works with, if any.
	Keys   *keys.Layout
	Inputs []*Port
	// Open makes the node's operator in a task, and connects it to its inputs.
	Open func(t *Task) (Operator, error)
}

// Describe says what messages call the node.
func (n *Node) Describe() string {
	if n.Name == "" {
		return n.Kind + " at " + n.Site.String()
	}
	return n.Kind + " " + strconv.Quote(n.Name)
}

// Title says what dead letters call the node.
func (n *Node) Title() string {
	if n.Name == "" {
		return n.Describe()
	}
	return n.Name
}

// A Caller is a place in the user's code. Finding its file and line waits until they are needed.
type Caller uintptr

// Calling returns the caller of the function that calls it.
func Calling() Caller {
	var pc [1]uintptr
	runtime.Callers(3, pc[:])
	return Caller(pc[0])
}

func (c Caller) String() string {
	if c == 0 {
		return "the spec"
	}
	frame, _ := runtime.CallersFrames([]uintptr{uintptr(c)}).Next()
	return site(frame)
}

func site(frame runtime.Frame) string { return path.Base(frame.File) + ":" + strconv.Itoa(frame.Line) }

// A Port is an output of a node.
type Port struct {
	Node *Node
	// Label tells a second output from the main one, which has none.
	Label string
	// IsTable says that the port feeds a step's table, and Untimed that it never holds time back.
	IsTable, Untimed bool
}

// An Edge brings batches and progress to a stage, from a source or across a shuffle.
type Edge struct {
	// Name, which a source's edge lacks, is that of the receiving step with the number of its input.
	Name string
	// From lists the stages that send on the edge. It is empty for a source's.
	From []*Stage
	To   *Stage
}

// Senders returns the number of tasks that send on the edge, up to those of the given stage.
func (e *Edge) Senders(before *Stage) int {
	n := 0
	for _, stage := range e.From {
		if stage == before {
			break
		}
		n += stage.Tasks
	}
	return n
}

// An Operator is called once in each of its task's runs, after the data has passed, with the
// progress of each of its inputs. It does what has fallen due, and returns its own progress.
// A nil operator passes on the least of its inputs'.
type Operator func(inputs []Progress) (Progress, error)

// Progress is what a stream has promised about the records that it has yet to give.
type Progress struct {
	// Watermark is a time that their marks will not be below.
	Watermark int64 `cbor:"1,keyasint"`
	// Idle says that the stream is caught up and has asked not to hold time back.
	Idle bool `cbor:"-"`
	// Loaded says that all that its sources held at the first start has passed.
	Loaded bool `cbor:"2,keyasint"`
	// Ended says that there are none, here or in any source of the pipeline.
	Ended bool `cbor:"3,keyasint"`
}

var (
	// Unstarted is the progress of a stream that has promised nothing.
	Unstarted = Progress{Watermark: instant.None}
	// absent is the progress of an input that another stage feeds.
	absent = Progress{Watermark: instant.End, Loaded: true, Ended: true}
)

// Least returns the progress of several streams together. An idle stream holds time back only if
// no stream with records to come is awake, and then time is that of the one that got furthest.
func Least(streams []Progress) Progress {
	least, furthestIdle := absent, instant.None
	for _, p := range streams {
		least.Loaded, least.Ended = least.Loaded && p.Loaded, least.Ended && p.Ended
		if p.Idle {
			least.Idle, furthestIdle = true, max(furthestIdle, p.Watermark)
		} else {
			least.Watermark = min(least.Watermark, p.Watermark)
		}
	}
	if least.Idle = least.Idle && least.Watermark == instant.End; least.Idle {
		least.Watermark = furthestIdle
	}
	return least
}
