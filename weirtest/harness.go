package weirtest

import (
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/store"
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

// Step returns a harness for the function of one step of a pipeline, with all that the pipeline
// declares for it. The rest of the pipeline does not run. For a step with several inputs, I is the
// type of the first.
func Step[K, I, O any](t testing.TB, build func(*weir.Pipeline), name string, options ...Option) *Harness[K, I, O] {
	t.Helper()
	h := &Harness[K, I, O]{}
	h.init(t, options)
	h.start(build, name)
	return h
}

// functionName is the name of the step in a harness that has no pipeline.
const functionName = "function"

// Function returns a harness for a function on its own. [Uses] declares what it uses, and the
// spec knows its step as "function".
func Function[K comparable, I, O any, F weir.Function[K, I, O]](t testing.TB, factory func() F, options ...Option) *Harness[K, I, O] {
	t.Helper()
	return alone(t, options, func(in weir.Input[K, I], uses weir.Option) weir.Stream[O] {
		return weir.Process(functionName, in, factory, uses)
	})
}

// BatchFunction is [Function] for a batch function.
func BatchFunction[K comparable, I, O any, F weir.BatchFunction[K, I, O]](t testing.TB, factory func() F, options ...Option) *Harness[K, I, O] {
	t.Helper()
	return alone(t, options, func(in weir.Input[K, I], uses weir.Option) weir.Stream[O] {
		return weir.ProcessBatch(functionName, in, factory, uses)
	})
}

// Func is [Function] for what [weir.ProcessFunc] takes.
func Func[K comparable, I, O any](t testing.TB, f func(*weir.Context[K, O], I) error, options ...Option) *Harness[K, I, O] {
	t.Helper()
	return alone(t, options, func(in weir.Input[K, I], uses weir.Option) weir.Stream[O] {
		return weir.ProcessFunc(functionName, in, f, uses)
	})
}

// unused is the codec of the input of a function on its own, which is never read or shuffled.
type unused[T any] struct{ codec.Codec[T] }

func alone[K comparable, I, O any](t testing.TB, options []Option, add func(weir.Input[K, I], weir.Option) weir.Stream[O]) *Harness[K, I, O] {
	t.Helper()
	h := &Harness[K, I, O]{}
	h.init(t, options)
	h.start(func(p *weir.Pipeline) {
		records := weir.Read(p, weir.NewSource[I]("input", unused[I]{}))
		keyed := weir.KeyBy(records, func(I) (key K) { return key }).WithCodec(unused[I]{})
		add(keyed, weir.Uses(h.settings.Uses...)).Discard()
	}, functionName)
	return h
}

func (h *Harness[K, I, O]) start(build func(*weir.Pipeline), name string) {
	h.t.Helper()
	h.t.Cleanup(func() {
		h.t.Helper()
		h.finish(h.closeTask)
	})
	built, err := buildPlan(build)
	if err == nil {
		err = h.bind(built)
	}
	if err == nil {
		h.store, err = h.openStore()
	}
	if err != nil {
		h.t.Fatalf("%v", err)
	}
	h.step = h.functionStep(name)
	h.checkTypes()
	// The harness stands in for whatever feeds the step.
	h.inputs = make([]task.Progress, len(h.step.Node.Inputs))
	for i, input := range h.step.Node.Inputs {
		h.inputs[i] = task.Progress{Watermark: instant.None, Loaded: true}
		*input.Node = task.Node{Kind: "input", Open: func(*task.Task) (task.Operator, error) {
			return func([]task.Progress) (task.Progress, error) { return h.inputs[i], nil }, nil
		}}
	}
	h.writer, _ = h.letters.Open(h.ctx, nil)
	h.observer.step = h.step
	h.env = task.Env{
		Incarnation: incarnation, Sinks: map[string]connect.Sink{deadletter.Sink: h.letters}, Params: h.pipeline.Params,
		Origin:   func(uint32, uint32) task.Origin { return task.Origin{Source: "input", Partition: "0"} },
		Resource: func(name string) (any, error) { return h.pipeline.Resources.Get(h.ctx, name) },
		Logger:   h.logger, Context: h.ctx, Strict: true, Observer: &h.observer, Watch: &h.running,
		AnyOutput: true,
	}
	h.call(nil)
}

func (h *Harness[K, I, O]) checkTypes() {
	h.t.Helper()
	keyType, f := reflect.TypeFor[weir.NoKey](), h.step.Function
	if h.step.Node.Keys != nil {
		keyType = h.step.Node.Keys.Type()
	}
	if keyType != reflect.TypeFor[K]() || f.Inputs[0] != reflect.TypeFor[I]() || f.Output != reflect.TypeFor[O]() {
		h.t.Fatalf("the types of step %q are [%v, %v, %v]", h.step.Node.Name, keyType, f.Inputs[0], f.Output)
	}
}

func (h *Harness[K, I, O]) openTask() (err error) {
	stage := &task.Stage{Name: h.step.Node.Name, Tasks: 1}
	for _, input := range h.step.Node.Inputs {
		stage.Nodes = append(stage.Nodes, input.Node)
	}
	stage.Nodes = append(stage.Nodes, h.step.Node)
	h.env.Life++
	if h.task, err = task.Open(&h.env, stage, 0, h.store.View(), h.checkpoint); err != nil {
		return err
	}
	return h.task.Run(h.turn())
}

func (h *Harness[K, I, O]) closeTask() error {
	if h.task == nil {
		return nil
	}
	defer func() { h.task = nil }()
	h.task.Space.Close()
	return h.task.TearDown()
}

func (h *Harness[K, I, O]) turn() task.Turn {
	return task.Turn{Now: instant.Clamp(h.now), Timers: math.MaxInt, Flush: true}
}

// call runs one epoch, in which work, if any, gives the task its input.
func (h *Harness[K, I, O]) call(work func() error) Result[O] {
	h.t.Helper()
	if h.err != nil && !h.errIsSeen {
		h.t.Errorf("a call failed, and the test never called Err: %v", h.err)
	}
	h.err, h.observer.groups = nil, nil
	h.failed(h.guarded(func() error {
		err := h.epoch(work)
		if err != nil {
			h.observer.groups = nil
			_ = h.closeTask() // the error that matters is the first
		}
		return err
	}))
	return resultOf[O](&h.rig, &h.observer)
}

func (h *Harness[K, I, O]) epoch(work func() error) error {
	if h.task == nil {
		if err := h.openTask(); err != nil {
			return err
		}
	}
	if work != nil {
		h.task.Finish(&task.Call{Done: work})
	}
	if err := h.task.Run(h.turn()); err != nil {
		return err
	}
	return h.commit()
}

func (h *Harness[K, I, O]) commit() error {
	changes := new(store.Changes)
	checkpoint, tally, err := h.task.Seal(changes)
	if err == nil {
		err = h.store.Commit([]*store.Changes{changes})
	}
	if err != nil {
		return err
	}
	h.checkpoint = checkpoint
	h.observer.count(tally)
	h.task.Space.Committed(h.store.View())
	h.task.Written(func(o task.Output) { err = h.writer.Publish(h.ctx, [][]byte{o.Payload}) })
	return err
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

// Watermark moves the watermark of the inputs with these indexes, or of all if none is given, and
// fires the event timers that it reaches.
func (h *Harness[K, I, O]) Watermark(to time.Time, inputs ...int) Result[O] {
	h.t.Helper()
	for i := 0; inputs == nil && i < len(h.inputs); i++ {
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
		h.now = nextStop(h.now, instant.Time(h.task.Wake()), until)
		all = all.then(h.call(nil))
	}
	return all
}

// nextStop is the next time at which a clock on its way to until must stop.
func nextStop(now, wake, until time.Time) time.Time {
	if wake.After(now) && wake.Before(until) {
		return wake
	}
	return until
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
			h.failed(h.guarded(h.openTask))
		}
		return h.task.Step(h.step.Node).WithKey(routed)
	}).(weir.KeyScope)
}

// Stored counts what the store holds, as [Runner.Stored] does.
func (h *Harness[K, I, O]) Stored() map[string]int {
	h.t.Helper()
	if h.task != nil {
		h.failed(h.guarded(h.commit))
	}
	return h.stored()
}

// Calls returns the names of the function's methods that have been called so far, in order.
func (h *Harness[K, I, O]) Calls() []string { return h.observer.calls }

// Counter returns the value of one of the function's counters.
func (h *Harness[K, I, O]) Counter(name string) int64 { return h.observer.counters[name] }
