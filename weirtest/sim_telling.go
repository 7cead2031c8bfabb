package weirtest

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/weirstream/weir/internal/deep"
	"github.com/weirstream/weir/internal/task"
)

// A tellingLog also notes what each task does, for the timeline.
type tellingLog struct {
	task.Recorder
	run *simRun
}

func laneOf(step string, index int) string { return fmt.Sprintf("%s, task %d", step, index) }

func (l tellingLog) Input(t *task.Task, node *task.Node, port *task.Port, batch task.AnyBatch) {
	if l.Recorder.Input(t, node, port, batch); node.IsStep() && batch.Len() > 0 {
		l.run.tell(moment{Kind: "work", Lane: laneOf(node.Name, t.Index), Text: "takes " + showBatch(batch)})
	}
}

func (l tellingLog) Output(t *task.Task, port *task.Port, batch task.AnyBatch) {
	l.Recorder.Output(t, port, batch)
	m := moment{Kind: "work", Lane: laneOf(port.Node.Name, t.Index), Text: "gives " + showBatch(batch)}
	for i := range batch.Len() {
		value, meta := batch.Record(i)
		m.outputs = append(m.outputs, givenOutput{meta.Digest(), deep.Fingerprint(value)})
	}
	l.run.tell(m)
}

func showBatch(batch task.AnyBatch) string {
	var values []string
	for i := range min(batch.Len(), 3) {
		value, _ := batch.Record(i)
		values = append(values, showPointee(value))
	}
	if more := batch.Len() - len(values); more > 0 {
		values = append(values, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(values, ", ")
}

func showPointee(pointer any) string { return show(reflect.ValueOf(pointer).Elem().Interface()) }
