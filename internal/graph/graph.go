// Package graph is a pipeline as people draw it: sources, steps and sinks, with the operations
// between them written on the arrows.
package graph

import (
	"slices"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Graph has each node after those that feed it.
type Graph struct {
	Nodes []Node
	Edges []Edge
}

// A Node is a source, a step or a sink, which is what its Kind says.
type Node struct {
	Kind, Name string
	// In and Out are the ports by which its records come and go.
	In, Out []*task.Port
}

// An Edge joins two nodes, which it gives by their indexes.
type Edge struct {
	From, To int
	// Output names a step's second output.
	Output string
	// Operations are the kinds of those that the records go through, in order.
	Operations         []string
	IsShuffle, IsTable bool
}

// Of returns the graph of a plan that is wired.
func Of(p *plan.Plan) *Graph {
	g, b := new(Graph), newBuilder(p)
	for _, n := range p.Nodes() {
		if n.Kind != "source" && n.Kind != "sink" && !n.IsStep() {
			continue
		}
		to := g.index(n) // several streams may go to one sink
		for _, input := range n.Inputs {
			port, isShuffle := b.entrance(input)
			g.Nodes[to].In = append(g.Nodes[to].In, port)
			for _, path := range b.pathsTo(port) {
				from := g.index(path.start.Node)
				if !slices.Contains(g.Nodes[from].Out, path.start) {
					g.Nodes[from].Out = append(g.Nodes[from].Out, path.start)
				}
				g.Edges = append(g.Edges, Edge{from, to, path.start.Label, path.operations, isShuffle, input.IsTable})
			}
		}
	}
	return g
}

func (g *Graph) index(n *task.Node) int {
	i := slices.IndexFunc(g.Nodes, func(other Node) bool { return other.Kind == n.Kind && other.Name == n.Name })
	if i < 0 {
		i, g.Nodes = len(g.Nodes), append(g.Nodes, Node{Kind: n.Kind, Name: n.Name})
	}
	return i
}

// A path leads from a source or a step through operations.
type path struct {
	start      *task.Port
	operations []string
}

type builder struct {
	senders map[string]*task.Node
	paths   map[*task.Port][]path
}

func newBuilder(p *plan.Plan) *builder {
	b := &builder{map[string]*task.Node{}, map[*task.Port][]path{}}
	for _, shuffle := range p.Shuffles {
		b.senders[shuffle.Name] = shuffle.Sender
	}
	return b
}

// entrance returns the port that feeds an input, which for a shuffle is on its far side.
func (b *builder) entrance(input *task.Port) (port *task.Port, isShuffle bool) {
	if sender := b.senders[input.Node.ID]; sender != nil {
		return sender.Inputs[0], true
	}
	return input, false
}

// pathsTo lists each different way by which records reach a port.
func (b *builder) pathsTo(port *task.Port) []path {
	if port.Node.Name != "" {
		return []path{{start: port}}
	}
	if known, ok := b.paths[port]; ok {
		return known
	}
	var paths []path
	for _, input := range port.Node.Inputs {
		for _, next := range b.pathsTo(input) {
			if !slices.Contains(plumbing, port.Node.Kind) {
				next.operations = append(slices.Clip(next.operations), port.Node.Kind)
			}
			if !slices.ContainsFunc(paths, func(p path) bool { return p.start == next.start && slices.Equal(p.operations, next.operations) }) {
				paths = append(paths, next)
			}
		}
	}
	b.paths[port] = paths
	return paths
}

// plumbing lists the operations that show in the graph's shape, or not at all.
var plumbing = []string{"Merge", "KeyBy", "the fork"}

// GivenSourceRecords returns what dead letters call the steps and operations that are given nothing
// but records just as sources decoded them.
func GivenSourceRecords(p *plan.Plan) map[string]bool {
	b, given := newBuilder(p), map[string]bool{}
	changes := func(operation string) bool { return operation != "Filter" && operation != "Check" }
	for _, n := range p.Nodes() {
		isAsRead, isKnown := given[n.Title()] // a step is several nodes, and may have the name of a sink
		isAsRead = isAsRead || !isKnown
		for _, input := range n.Inputs {
			port, _ := b.entrance(input)
			for _, path := range b.pathsTo(port) {
				isAsRead = isAsRead && path.start.Node.Kind == "source" && !slices.ContainsFunc(path.operations, changes)
			}
		}
		given[n.Title()] = isAsRead
	}
	return given
}
