package weirtest

import (
	"reflect"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Harness calls one function, which has keys of type K, takes records of type I and emits
// records of type O. It runs the function's real lifecycle, in one task. Each call is one epoch,
// and state and timers last from call to call.
type Harness[K, I, O any] struct {
	rig
	step *plan.Step
	env  task.Env
	task *task.Task
	// checkpoint is that of the last call that worked.
	checkpoint task.Checkpoint
	inputs     []task.Progress
	observer   observer
	writer     connect.Writer
	// given counts the records and timers, and gives them their offsets.
	given int64
}

// A Keyed record is one that a harness gives to its function.
type Keyed[K, I any] struct {
	Key     K
	Value   I
	Time    time.Time
	Headers []connect.Header
}

// Process gives the function records of one key, as one bundle.
func (h *Harness[K, I, O]) Process(key K, values ...I) Result[O] {
	h.t.Helper()
	records := make([]Keyed[K, I], len(values))
	for i, value := range values {
		records[i] = Keyed[K, I]{Key: key, Value: value}
	}
	return ProcessInput(h, 0, records...)
}

// ProcessRecords gives the function records with any keys, times and headers, as one bundle.
func (h *Harness[K, I, O]) ProcessRecords(records ...Keyed[K, I]) Result[O] {
	h.t.Helper()
	return ProcessInput(h, 0, records...)
}

// ProcessInput is [Harness.ProcessRecords] for any input of a step, by its index.
func ProcessInput[K, I, O, J any](h *Harness[K, I, O], input int, records ...Keyed[K, J]) Result[O] {
	h.t.Helper()
	h.checkInput(input)
	if want := h.step.Function.Inputs[input]; want != reflect.TypeFor[J]() {
		h.t.Fatalf("input %d of step %q takes %v, not %v", input, h.step.Node.Name, want, reflect.TypeFor[J]())
	}
	var batch task.Keyed[K, J]
	for _, record := range records {
		meta := h.nextMeta(record.Time, h.inputs[input].Watermark)
		if record.Headers != nil {
			meta.Extra = &task.Extra{Headers: record.Headers}
		}
		if h.step.Node.Keys == nil {
			batch.Batch.Add(record.Value, &meta)
		} else {
			batch.Add(record.Key, h.routedKey(h.step, record.Key), record.Value, &meta)
		}
	}
	port := h.step.Node.Inputs[input]
	return h.call(func() error {
		for i := range batch.Metas {
			h.observer.groupFor(&h.env, &batch.Metas[i])
		}
		if h.step.Node.Keys == nil {
			return task.WireOf[task.Batch[J]](h.task, port).Push(&batch.Batch)
		}
		return task.WireOf[task.Keyed[K, J]](h.task, port).Push(&batch)
	})
}

func (h *Harness[K, I, O]) checkInput(input int) {
	h.t.Helper()
	if input < 0 || input >= len(h.inputs) {
		h.t.Fatalf("step %q has no input %d: it has %d, counted from 0", h.step.Node.Name, input, len(h.inputs))
	}
	if h.inputs[input].Ended {
		h.t.Fatalf("the input has ended, and takes no more")
	}
}

func (h *Harness[K, I, O]) nextMeta(eventTime time.Time, mark int64) task.Meta {
	h.t.Helper()
	at, inRange := instant.Of(eventTime)
	if !inRange && !eventTime.IsZero() {
		h.t.Fatalf("the time %v is outside %s", eventTime, instant.Range)
	}
	h.given++
	return task.Meta{Time: at, Mark: mark, Source: task.SourceHash("input"), Offset: h.given - 1}
}

// Fire gives the function a timer, whatever the time is. If the key has it set, it is so no longer.
func (h *Harness[K, I, O]) Fire(key K, timer weir.Timer) Result[O] {
	h.t.Helper()
	if timer.EventTime.IsZero() && !timer.Clock {
		timer.EventTime = timer.At
	}
	routed, meta := h.routedKey(h.step, key), h.nextMeta(timer.EventTime, instant.None)
	return h.call(func() error {
		return h.task.Step(h.step.Node).Fire(task.Timer{Name: timer.Name, At: instant.Clamp(timer.At), Clock: timer.Clock}, routed, meta)
	})
}

// Visit calls the function's OnVisit for a key, whether or not it has state.
func (h *Harness[K, I, O]) Visit(key K) Result[O] {
	h.t.Helper()
	if h.step.VisitEvery == 0 {
		h.t.Fatalf("step %q has no visitor", h.step.Node.Name)
	}
	routed := h.routedKey(h.step, key)
	return h.call(func() error { return h.task.Step(h.step.Node).VisitNow(routed) })
}

// Watermark moves the watermark of the inputs with these indexes, or of all if none is given, and
// fires the event timers that it reaches.
func (h *Harness[K, I, O]) Watermark(to time.Time, inputs ...int) Result[O] {
	h.t.Helper()
	h.checkWatermark(to)
	for i := 0; len(inputs) == 0 && i < len(h.inputs); i++ {
		h.inputs[i].Watermark = max(h.inputs[i].Watermark, instant.Clamp(to))
	}
	for _, i := range inputs {
		h.checkInput(i)
		h.inputs[i].Watermark = max(h.inputs[i].Watermark, instant.Clamp(to))
	}
	return h.call(nil)
}

// Advance moves the clock on. Each clock timer on the way fires at its own time.
func (h *Harness[K, I, O]) Advance(d time.Duration) Result[O] {
	h.t.Helper()
	if d < 0 {
		h.t.Fatalf("the clock cannot go back by %v", -d)
	}
	until := h.now.Add(d)
	all := h.call(nil)
	for h.err == nil && h.now.Before(until) {
		h.now = nextStop(h.now, instant.Time(h.task.Wake), until)
		all = all.then(h.call(nil))
	}
	return all
}

// End ends the input, which fires every timer and calls OnEnd, and then tears the function down.
func (h *Harness[K, I, O]) End() Result[O] {
	h.t.Helper()
	for i := range h.inputs {
		h.inputs[i] = task.Progress{Watermark: instant.End, Loaded: true, Ended: true}
	}
	result := h.call(nil)
	if h.err == nil {
		h.failed(h.guarded(h.task.TearDown))
	}
	return result
}

// Restart tears the function down and makes a new instance, which has only the committed state.
func (h *Harness[K, I, O]) Restart() {
	h.t.Helper()
	h.call(nil)
	h.failed(h.guarded(h.closeTask))
	h.call(nil)
}

// State returns a scope through which the test reads and writes the state of one key, with the
// methods that the function itself uses: total.Set(h.State("info"), 41).
func (h *Harness[K, I, O]) State(key K) weir.KeyScope {
	h.t.Helper()
	routed := h.routedKey(h.step, key)
	return h.step.Function.Scope(func() *task.Step {
		h.t.Helper()
		if h.task == nil {
			h.failed(h.guarded(func() error { return h.closingOnError(h.openTask()) }))
		}
		if h.task == nil {
			h.t.Fatalf("the state cannot be reached, because the function cannot start: %v", h.Err())
		}
		h.mayHaveSeeds = true
		found := h.task.Step(h.step.Node).WithKey(routed)
		found.Misused = h.misused
		return found
	}).(weir.KeyScope)
}

// Stored counts what the store holds, as [Runner.Stored] does.
func (h *Harness[K, I, O]) Stored() map[string]int {
	h.t.Helper()
	if h.task != nil {
		h.failed(h.guarded(func() error { return h.closingOnError(h.commit()) }))
	}
	return h.stored()
}

// Calls returns the names of the function's methods that have been called so far, in order.
func (h *Harness[K, I, O]) Calls() []string { return h.observer.calls }

// Counter returns the value of one of the function's counters.
func (h *Harness[K, I, O]) Counter(name string) int64 { return h.observer.counters[name] }
