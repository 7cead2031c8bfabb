package local

import (
	"slices"

	"github.com/weirstream/weir/internal/instant"
)

func (e *Engine) endlessVisitors() (endless map[string]bool) {
	for name, step := range e.Pipeline.Spec.Steps {
		if step.Visitor.Endless {
			if endless == nil {
				endless = map[string]bool{}
			}
			endless[name] = true
		}
	}
	return endless
}

// CompleteVisitor lets a step's endless visitor make its last pass once the input has ended.
// That is stored with the next commit. Any goroutine may call it.
func (e *Engine) CompleteVisitor(step string) error {
	if err := e.Pipeline.CheckEndless(step); err != nil {
		return err
	}
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	e.completing = append(e.completing, step)
	e.calls.wake()
	return nil
}

func (e *Engine) completeVisitors() {
	if len(e.env.Endless) == 0 && e.Cluster == nil {
		return
	}
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	for _, step := range e.completing {
		if !e.env.Endless[step] {
			continue
		}
		e.epoch.hasWork = true
		e.completeVisitor(step)
	}
	e.completing = nil
}

func (e *Engine) completeVisitor(step string) {
	for _, w := range e.workers {
		w.WakeAt(instant.None)
	}
	if delete(e.env.Endless, step); !slices.Contains(e.completed, step) {
		e.completed = append(e.completed, step)
	}
}
