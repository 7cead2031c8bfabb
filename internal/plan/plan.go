// Package plan is the graph that a pipeline's Build function makes. It checks the wiring, cuts the
// graph into stages, and binds a spec to it.
//
// The public handles are defined as this package's types, so the packages that build on them can
// convert to reach what users cannot.
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/task"
)

// A Plan is one built pipeline. It belongs to one run.
type Plan struct {
	Sources   []*Source
	Sinks     []*Sink
	Steps     []*Step
	Resources []*Resource
	Tables    []*Table
	Shuffles  []Shuffle
	// Stages has each stage after those that feed it.
	Stages []*task.Stage

	// nodes is in the order of their making, which puts each after its inputs.
	nodes    []*node
	ports    map[*task.Port]*port
	problems []problem
	registry *Registry
	isWired  bool
}

// A Pipeline is a plan that is being built.
type Pipeline struct{ plan *Plan }

// Plan returns the plan.
func (p *Pipeline) Plan() *Plan { return p.plan }

// A Source is a source that the pipeline reads.
type Source struct {
	*task.Source
	Name   string
	Handle any
	// Pinned says that a function sees the records before any shuffle, so that all those of a
	// partition must go to one task. Otherwise they are spread over all.
	Pinned bool
	// PinnedByKey says that the task must be the one that owns the partition's key.
	PinnedByKey bool
	// MayIdle says that the spec lets its partitions stop holding time back.
	MayIdle bool
	// FeedsTable says that some step waits for the source to be loaded.
	FeedsTable bool
}

// A Sink is a sink that the pipeline writes.
type Sink struct {
	Name   string
	Handle any
	// Type is that of its values.
	Type reflect.Type
	site task.Caller
}

type node struct {
	*task.Node
	// head is the name of the stage that the node starts, with the edge that feeds it.
	head     string
	receives *task.Edge
	sends    *task.Edge
	stages   []*task.Stage
	// heads names those stages before they are made.
	heads []string
	// isPastStep says that some records may come from a step, and so perhaps from no source record.
	isPastStep bool
	// clocked names a step upstream whose results have no event time.
	clocked string
	sources []*Source
	// pins says that the node needs each source partition in one task.
	pins bool
}

type port struct {
	node *node
	// minters are the ports upstream at which this one's records got their IDs.
	minters   []*task.Port
	consumers int
	// optional says that the port's records may go nowhere.
	optional bool
	label    string
}

type problem struct {
	site task.Caller
	text string
}

// Build runs a pipeline's build function. Its error lists every wiring mistake.
func Build(build func(*Pipeline)) (*Plan, error) {
	p := &Plan{ports: map[*task.Port]*port{}}
	build(&Pipeline{p})
	switch {
	case p.registry == nil:
		return p, p.finish()
	case len(p.problems) > 0:
		return nil, p.wiringError()
	}
	return p, nil
}

func (p *Plan) finish() error {
	if p.check(); len(p.problems) > 0 {
		return p.wiringError()
	}
	p.cut()
	return nil
}

// Problem notes a wiring mistake.
func (p *Plan) Problem(site task.Caller, format string, args ...any) {
	if found := (problem{site, fmt.Sprintf(format, args...)}); !slices.Contains(p.problems, found) {
		p.problems = append(p.problems, found)
	}
}

// Resite moves a step, and its mistakes so far, to the line of the user's that had a library add it.
func (s *Step) Resite(site task.Caller) {
	for i := range s.Plan.problems {
		if found := &s.Plan.problems[i]; found.site == s.Node.Site {
			found.site = site
		}
	}
	s.Node.Site = site
}

func (p *Plan) wiringError() error {
	lines := make([]string, len(p.problems))
	for i, found := range p.problems {
		if lines[i] = "  " + strings.ReplaceAll(found.text, "\n", "\n      "); found.site != 0 {
			lines[i] = "  " + found.site.String() + ":" + lines[i][1:]
		}
	}
	return errors.New("the pipeline is wired wrongly:\n" + strings.Join(lines, "\n"))
}

// CheckCodec notes it if a codec is missing, or knows that it cannot carry its type.
func (p *Plan) CheckCodec(site task.Caller, what, name string, c any) {
	if c == nil {
		p.Problem(site, "%s %q has no codec", what, name)
	} else if checker, ok := c.(codec.Checker); ok {
		if err := checker.Check(); err != nil {
			p.Problem(site, "%s %q: %v", what, name, err)
		}
	}
}

// CheckName notes it if a name cannot be used in a spec, a topic and a file name alike.
func (p *Plan) CheckName(site task.Caller, kind, name string) {
	const longest = 100
	illegal := func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
	}
	if name == "" || len(name) > longest || strings.ContainsFunc(name, illegal) {
		p.Problem(site, "%q cannot name a %s: use 1 to %d letters, digits, - and _", name, kind, longest)
	}
}

func (p *Plan) checkUnique(site task.Caller, kind, name string, otherSite task.Caller, other string) {
	if strings.EqualFold(name, other) {
		p.Problem(site, "there is already a %s named %q, at %v", kind, other, otherSite)
	}
}

// add puts a node in the graph, after its inputs.
func (p *Plan) add(n *task.Node) *node {
	added := &node{Node: n, isPastStep: n.IsStep()}
	n.Salt = xxh3.HashString(n.Kind + " " + n.Name)
	for _, input := range n.Inputs {
		from := p.ports[input]
		if from == nil {
			p.Problem(n.Site, "%s is given a stream of another pipeline", n.Describe())
			continue
		}
		// An operation has no name, so it is known by what it follows.
		if from.consumers++; n.Name == "" {
			n.Salt = xxh3.HashStringSeed(from.label+strconv.Itoa(from.consumers), n.Salt^input.Node.Salt)
		}
		added.sources, added.heads = union(added.sources, from.node.sources), union(added.heads, from.node.heads)
		added.clocked, added.isPastStep = cmp.Or(added.clocked, from.node.clocked), added.isPastStep || from.node.isPastStep
	}
	p.nodes = append(p.nodes, added)
	return added
}

// output adds a port whose records get new IDs.
func (p *Plan) output(n *node) *task.Port {
	out := &task.Port{Node: n.Node}
	p.ports[out] = &port{node: n, minters: []*task.Port{out}}
	return out
}

// passage adds a port whose records keep the IDs that they came with.
func (p *Plan) passage(n *node) *task.Port {
	out := p.output(n)
	p.ports[out].minters = p.mintersOf(n.Inputs)
	return out
}

func (p *Plan) mintersOf(ports []*task.Port) (minters []*task.Port) {
	for _, in := range ports {
		if from := p.ports[in]; from != nil {
			minters = union(minters, from.minters)
		}
	}
	return minters
}

func union[E comparable](a, b []E) []E {
	for _, e := range b {
		if !slices.Contains(a, e) {
			a = append(a, e)
		}
	}
	return a
}

func (p *Plan) check() {
	if len(p.Sources) == 0 {
		p.Problem(0, "it reads no source: start with weir.Read, or give it a spec that uses what it registers")
	}
	var unused []*port
	for _, out := range p.ports {
		if out.consumers == 0 && !out.optional {
			unused = append(unused, out)
		}
	}
	slices.SortFunc(unused, func(a, b *port) int {
		return slices.Index(p.nodes, a.node)*2 - slices.Index(p.nodes, b.node)*2 + strings.Compare(a.label, b.label)
	})
	for _, out := range unused {
		p.Problem(out.node.Site, "the %srecords of %s go nowhere: send them To a sink, or Discard them", out.label, out.node.Describe())
	}
	for _, step := range p.Steps {
		step.check()
	}
}

// cut gives each node to the stages of its inputs. A merge joins nothing at run time: what follows
// it is made once in each stage that feeds it, so stages never form a cycle.
func (p *Plan) cut() {
	for _, n := range p.nodes {
		if n.head != "" {
			i := slices.IndexFunc(p.Stages, func(s *task.Stage) bool { return s.Name == n.head })
			if i < 0 {
				i, p.Stages = len(p.Stages), append(p.Stages, &task.Stage{Name: n.head})
			}
			n.stages, n.receives.To = p.Stages[i:i+1:i+1], p.Stages[i]
		}
		for _, input := range n.Inputs {
			n.stages = union(n.stages, p.ports[input].node.stages)
		}
		for _, stage := range n.stages {
			stage.Nodes = append(stage.Nodes, n.Node)
		}
		if n.sends != nil {
			n.sends.From = n.stages
		}
		for _, source := range n.sources {
			source.Pinned = source.Pinned || n.pins && slices.Contains(n.stages, source.Edge.To)
		}
	}
}
