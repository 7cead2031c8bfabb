package plan

import (
	"slices"

	"github.com/weirstream/weir/internal/task"
)

// A gate is a node at which a step turns away the late records of a stream.
type gate struct {
	input *task.Port
	node  *task.Node
}

// AddGate notes that a node, which is the step's own or sends to it, turns away a stream's late records.
// It returns what finds the port that they go to, which is nil if they are dead letters.
func AddGate[T any](s *Step, node *task.Node, of Stream[T]) func() *task.Port {
	s.NeedsTime = true
	g := gate{of.port, node}
	if !slices.Contains(s.gates, g) {
		s.gates = append(s.gates, g)
	}
	return func() *task.Port { return s.SidePort(g) }
}

// Late returns the stream of the records of an input that a step turns away.
func Late[T any](site task.Caller, s *Step, of Stream[T]) Stream[T] {
	var streams []Stream[T]
	for i := 0; s != nil && i < len(s.gates); i++ {
		if g := s.gates[i]; g.input == of.port {
			late, _ := SecondOutput[T](s, g.node, g, "late")
			streams = append(streams, late)
		}
	}
	if len(streams) == 0 {
		of.Plan().Problem(site, "Late takes the output of a step that works on event time, and one of that step's inputs, both just as they were")
		return Nowhere[T](of.Plan())
	}
	if len(streams) == 1 {
		return streams[0]
	}
	return Merge(site, streams)
}
