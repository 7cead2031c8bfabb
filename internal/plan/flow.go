package plan

import (
	"slices"

	"github.com/weirstream/weir/internal/task"
)

// Nodes returns every node, each after those that feed it.
func (p *Plan) Nodes() []*task.Node {
	nodes := make([]*task.Node, len(p.nodes))
	for i, n := range p.nodes {
		nodes[i] = n.Node
	}
	return nodes
}

// Following returns the nodes that are chosen, and all that their records can reach.
func (p *Plan) Following(isChosen func(*task.Node) bool) map[*task.Node]bool {
	follows, edges := map[*task.Node]bool{}, map[*task.Edge]bool{}
	for _, n := range p.nodes {
		if isChosen(n.Node) || edges[n.receives] || slices.ContainsFunc(n.Inputs, func(in *task.Port) bool { return follows[in.Node] }) {
			if follows[n.Node] = true; n.sends != nil {
				edges[n.sends] = true
			}
		}
	}
	return follows
}

// IsLast reports whether a step's records reach no other.
func (p *Plan) IsLast(step *Step) bool {
	follows := p.Following(func(n *task.Node) bool { return n == step.Node })
	return !slices.ContainsFunc(p.Steps, func(other *Step) bool { return other != step && follows[other.Node] })
}
