package trace

import (
	"errors"
	"slices"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
)

// A Replay gives each step of a new build of a pipeline what a log says that it was given.
// Function instances live through the whole of it, unless the number of tasks changes.
type Replay struct {
	Plan *plan.Plan
	// Env is completed by Run.
	Env task.Env
	// Singly gives functions their records one to a bundle.
	Singly bool
	// Written is given what a step frames for a sink, which is its dead letters.
	Written func(task.Output)

	// Store and Log hold the results.
	Store store.Memory
	Log   Log

	// players has, for each step that can be replayed, one for each task.
	players map[string][]*player
	saved   map[string][]task.Checkpoint
	sealed  []*store.Changes
	answers map[string][]bool
}

// A player is a task that runs one step.
type player struct {
	*task.Task
	step   *plan.Step
	inputs []task.Progress
}

// Covers reports whether a step can be replayed. What one that makes calls does is not all in its
// state: after a crash it makes them again.
func Covers(step *plan.Step) bool { return !step.MakesCalls }

// Fails says whether the next fake that a step calls was made to fail in the run.
func (r *Replay) Fails(step string) (fails bool) {
	if answers := r.answers[step]; len(answers) > 0 {
		fails, r.answers[step] = answers[0], answers[1:]
	}
	return fails
}

// Run replays a log.
func (r *Replay) Run(of *Log) (err error) {
	r.Log.OutputsOnly, r.Env.Recorder, r.Env.Endless = true, &r.Log, map[string]bool{}
	r.players, r.saved, r.answers = map[string][]*player{}, map[string][]task.Checkpoint{}, map[string][]bool{}
	defer func() { err = errors.Join(err, r.close()) }()
	for i := range of.events {
		if e := &of.events[i]; e.kind == answer {
			r.answers[e.node] = append(r.answers[e.node], e.count > 0)
		}
	}
	tasks := 0
	for i := 0; i < len(of.events) && err == nil; i++ {
		switch e := &of.events[i]; e.kind {
		case open:
			if e.count != tasks {
				tasks, err = e.count, r.open(e.count)
			}
		case seal:
			err = r.seal()
		case commit:
			err = r.commit()
		case input, advance, expire:
			err = r.give(e)
		}
	}
	return err
}

func (r *Replay) open(tasks int) error {
	if err := r.close(); err != nil {
		return err
	}
	for _, step := range r.Plan.Steps {
		if !Covers(step) {
			continue
		}
		name := step.Node.Name
		// A step that has no keys stands in each stage that feeds it, and has an instance in each.
		stage := &task.Stage{Name: name, Nodes: []*task.Node{step.Node}, Tasks: tasks}
		for i := range tasks * r.copiesOf(step) {
			p := &player{step: step, inputs: make([]task.Progress, len(step.Node.Inputs))}
			outside := map[*task.Node]*task.Progress{}
			for j, port := range step.Node.Inputs {
				outside[port.Node] = &p.inputs[j]
			}
			var from task.Checkpoint
			if saved := r.saved[name]; saved != nil {
				each := len(saved) / r.copiesOf(step)
				from = task.Merged(saved[i/tasks*each:][:each])
			}
			var err error
			p.Task, err = task.Open(&r.Env, task.Seat{Stage: stage, Index: i % tasks, Outside: outside}, r.Store.View(), from)
			if r.players[name] = append(r.players[name], p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Replay) copiesOf(step *plan.Step) int { return len(stagesOf(r.Plan, step.Node)) }

func stagesOf(p *plan.Plan, node *task.Node) (names []string) {
	for _, stage := range p.Stages {
		if slices.Contains(stage.Nodes, node) {
			names = append(names, stage.Name)
		}
	}
	return names
}

func (r *Replay) each(f func(*player) error) (err error) {
	for _, step := range r.Plan.Steps {
		for _, p := range r.players[step.Node.Name] {
			err = errors.Join(err, f(p))
		}
	}
	return err
}

func (r *Replay) close() error {
	defer clear(r.players)
	return r.each(func(p *player) error {
		p.Space.Close()
		return p.TearDown()
	})
}

func (r *Replay) give(e *event) error {
	players := r.players[e.node]
	if players == nil {
		return nil
	}
	p := players[e.task]
	if tasks := p.Stage.Tasks; len(players) > tasks {
		p = players[slices.Index(stagesOf(r.Plan, p.step.Node), e.stage)*tasks+e.task]
	}
	copy(p.inputs, e.inputs)
	r.Env.Endless[e.node] = e.endless
	defer p.Written(r.Written)
	if e.batch == nil {
		return p.Replay(e.turn, nil, nil, e.count)
	}
	size := e.batch.Len()
	if r.Singly && p.step.Function != nil {
		size = 1
	}
	for from := 0; from < e.batch.Len(); from += size {
		if err := p.Replay(e.turn, p.step.Node.Inputs[e.port], e.batch.Copy(from, from+size), 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *Replay) seal() error {
	clear(r.saved)
	return r.each(func(p *player) error {
		changes := new(store.Changes)
		checkpoint, _, err := p.Seal(changes)
		r.saved[p.step.Node.Name], r.sealed = append(r.saved[p.step.Node.Name], checkpoint), append(r.sealed, changes)
		return err
	})
}

func (r *Replay) commit() error {
	err := r.Store.Commit(r.sealed)
	r.sealed = nil
	return errors.Join(err, r.each(func(p *player) error {
		p.Committed(r.Store.View())
		return nil
	}))
}
