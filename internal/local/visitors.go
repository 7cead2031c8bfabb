package local

import (
	"fmt"
	"slices"

	"github.com/weirstream/weir/internal/instant"
)

func (e *Engine) endlessVisitors() (endless map[string]bool) {
	for name, step := range e.Pipeline.Spec.Steps {
		if step.Visitor.Endless && !slices.Contains(e.manifest.Completed, name) {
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
	if !e.Pipeline.Spec.Steps[step].Visitor.Endless {
		return fmt.Errorf("the pipeline has no step %q with an endless visitor", step)
	}
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	e.completing = append(e.completing, step)
	e.calls.wake()
	return nil
}

func (e *Engine) completeVisitors() {
	if len(e.env.Endless) == 0 {
		return
	}
	e.statusMu.Lock()
	defer e.statusMu.Unlock()
	for _, step := range e.completing {
		if e.env.Endless[step] {
			delete(e.env.Endless, step)
			e.manifest.Completed, e.epoch.hasWork = append(e.manifest.Completed, step), true
		}
		for _, w := range e.workers {
			w.WakeAt(instant.None)
		}
	}
	e.completing = nil
}
