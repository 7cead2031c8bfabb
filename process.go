package weir

import (
	"reflect"
	"slices"
	"time"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// A Function handles records of type I that have keys of type K, and emits records of type O.
//
// Each task has its own instance, which one goroutine at a time calls. Its life is Setup, any
// number of bundles, and Teardown. A bundle is StartBundle, some records, timers or visits, and
// FinishBundle, and never spans two epochs. Every hook is optional:
//
//	Setup(c *weir.SetupContext) error
//	StartBundle(c *weir.TaskContext[O]) error
//	OnTimer(c *weir.Context[K, O], t weir.Timer) error
//	OnTimers(b *weir.Batch[K, weir.Timer, O]) error // in its place: many at once, no two of one key
//	OnVisit(c *weir.Context[K, O]) error // with the option [VisitEvery]
//	OnTick(c *weir.TaskContext[O]) error // with the option [TickEvery]
//	FinishBundle(c *weir.TaskContext[O]) error
//	OnEnd(c *weir.TaskContext[O]) error // once every source has ended and every timer has fired
//	Teardown() error
//
// An instance's fields last only until the next failure or restart. What must last is keyed state.
//
// An error or a panic undoes all uncommitted work and discards the instances, and the work is tried
// again in ever smaller epochs. A record that fails three times alone stops the run, with nothing
// lost. To go on without a record, reject it; to wait out an outage, return a [Retryable] error.
type Function[K, I, O any] interface {
	Process(c *Context[K, O], record I) error
}

// A BatchFunction is a [Function] that gets the records of a bundle at once, keys mixed.
type BatchFunction[K, I, O any] interface {
	ProcessBatch(batch *Batch[K, I, O]) error
}

// None is the output type of a function that emits nothing. Its stream need go nowhere.
type None struct{}

// Retryable marks an error as one that will pass, such as an outage. The work is tried again, with
// backoff, for as long as it takes. It returns nil for nil.
func Retryable(err error) error {
	if err == nil {
		return nil
	}
	return task.Retryable(err)
}

// Process adds a step that runs a function on each record. The name identifies the step's state and
// its settings, so it should not change once the pipeline has run.
func Process[K, I, O any, F Function[K, I, O]](name string, in Input[K, I], factory func() F, options ...Option) Stream[O] {
	input := perRecord(in, func(f F) func(*Context[K, O], I) error { return f.Process })
	return addFunction(task.Calling(), name, factory, []Handler[F, K, O]{input}, options)
}

// ProcessFunc is [Process] for a plain function, which all tasks share. [OnTimer] gives it timers.
func ProcessFunc[K, I, O any](name string, in Input[K, I], f func(c *Context[K, O], record I) error, options ...Option) Stream[O] {
	return addFunc(task.Calling(), name, in, f, options...)
}

func addFunc[K, I, O any](site task.Caller, name string, in Input[K, I], f func(*Context[K, O], I) error, options ...Option) Stream[O] {
	var factory func() struct{}
	if f != nil {
		factory = func() struct{} { return struct{}{} }
	}
	input := perRecord(in, func(struct{}) func(*Context[K, O], I) error { return f })
	return addFunction(site, name, factory, []Handler[struct{}, K, O]{input}, options)
}

// ProcessBatch is [Process] for a [BatchFunction].
func ProcessBatch[K, I, O any, F BatchFunction[K, I, O]](name string, in Input[K, I], factory func() F, options ...Option) Stream[O] {
	return addFunction(task.Calling(), name, factory, []Handler[F, K, O]{perBatch[K, I, O, F](in)}, options)
}

// ProcessAll adds a step with several inputs, which share its state and timers. Each is made by
// [On], and any after the second stand among the options. Their indexes count from 0.
func ProcessAll[F, K, O any](name string, factory func() F, first, second Handler[F, K, O], options ...Option) Stream[O] {
	return addFunction(task.Calling(), name, factory, []Handler[F, K, O]{first, second}, options)
}

// A Handler is an input of [ProcessAll] and the method that handles its records.
type Handler[F, K, O any] struct {
	plan *plan.Plan
	// feed adds the input to a step, and returns what connects an instance to it.
	feed func(*plan.Step, wiring) func(*instance[K, O], F)
}

// On pairs an input with a method, written as (*rule).Card.
func On[F, K, I, O any](in KeyedStream[K, I], method func(f F, c *Context[K, O], record I) error) Handler[F, K, O] {
	if method == nil {
		in.base().Plan().Problem(task.Calling(), "On is given a nil method")
	}
	return perRecord(in, func(f F) func(*Context[K, O], I) error {
		return func(c *Context[K, O], record I) error { return method(f, c, record) }
	})
}

// An Option adds to a step: [Uses], [OnTimer], [TickEvery], [VisitEvery], [OrderDependent], or one more [Handler].
type Option interface{ apply(*stepOptions) }

type stepOptions struct {
	traits                task.Trait
	used                  []Usable
	handlers              []any
	onTimer               any
	tickEvery, visitEvery *time.Duration
}

type optionFunc func(*stepOptions)

func (f optionFunc) apply(o *stepOptions)       { f(o) }
func (h Handler[F, K, O]) apply(o *stepOptions) { o.handlers = append(o.handlers, h) }

// A Usable is what a step must declare: a [Value], [List], [MapState], [Table], [Params] or [Resource].
type Usable interface{ declare(*plan.Step) }

// Uses declares the state, parameters and resources that a step's function uses.
func Uses(used ...Usable) Option {
	return optionFunc(func(o *stepOptions) { o.used = append(o.used, used...) })
}

// OnTimer handles the timers of a function that has no OnTimer method.
func OnTimer[K, O any](handle func(c *Context[K, O], t Timer) error) Option {
	return optionFunc(func(o *stepOptions) { o.onTimer = handle })
}

// OrderDependent says that the step's results may depend on the order in which its records arrive,
// as those of "first one wins" do, and that any order is right. It changes nothing but a simulation,
// which then does not compare the results of this step and of what follows it between orders.
func OrderDependent() Option {
	return optionFunc(func(o *stepOptions) { o.traits |= task.ByOrder })
}

// TickEvery makes each task call the function's OnTick at every multiple of a period, by the clock,
// until the input ends. Ticks that are missed, as they are while the run is stopped, count as one.
func TickEvery(period time.Duration) Option {
	return optionFunc(func(o *stepOptions) { o.tickEvery = &period })
}

// VisitEvery makes the step call the function's OnVisit with each key that has any of its state,
// once in each period. The calls are spread over the period, and a pass goes on after a crash.
// When the input ends there is one last, whole pass. A visit has no event time. A table's rows and
// timers do not count as state here.
func VisitEvery(period time.Duration) Option {
	return optionFunc(func(o *stepOptions) { o.visitEvery = &period })
}

func addFunction[F, K, O any](site task.Caller, name string, factory func() F, handlers []Handler[F, K, O], options []Option) Stream[O] {
	step := handlers[0].plan.NewStep(site, name)
	step.Function = &plan.Function{Output: reflect.TypeFor[O](), Scope: func(find func() *task.Step) any { return testScope(find) }}
	if factory == nil {
		step.Problem("is given a nil function")
	}
	var given stepOptions
	for _, option := range options {
		option.apply(&given)
	}
	for _, extra := range given.handlers {
		if handler, ok := extra.(Handler[F, K, O]); ok {
			handlers = append(handlers, handler)
		} else {
			step.Problem("is given a %T, where its other inputs are %T", extra, handler)
		}
	}
	w := wiring{isAlone: len(handlers) == 1}
	given.used = slices.DeleteFunc(given.used, func(used Usable) bool {
		if used == nil || reflect.ValueOf(used).IsNil() {
			step.Problem("uses a nil handle")
			return true
		}
		if table, ok := used.(interface{ rewire(*wiring) }); ok {
			table.rewire(&w)
		}
		return !step.Declare(used)
	})
	var connectors []func(*instance[K, O], F)
	for _, handler := range handlers {
		connectors = append(connectors, handler.feed(step, w))
	}
	for _, used := range given.used {
		used.declare(step)
	}
	onTimer, hasTimers := checkHooks[F, K, O](step, given.onTimer)
	tickEvery := periodOf[F, tickHook[O]](step, "OnTick", "TickEvery", given.tickEvery)
	if step.VisitEvery = periodOf[F, visitHook[K, O]](step, "OnVisit", "VisitEvery", given.visitEvery); step.VisitEvery > 0 {
		step.AddState(task.Visits, plan.StateInfo{Kind: "a visitor's progress", IsCache: true})
	}
	if step.Traits |= given.traits; tickEvery > 0 || step.VisitEvery > 0 {
		step.Traits |= task.ByClock
	}

	var out plan.Stream[O]
	step.Add(func(t *task.Task) (task.Operator, error) {
		in := openInstance[K, O](t, step, out.Port(), hasTimers)
		if in.step.TickEvery = tickEvery; step.VisitEvery > 0 {
			in.step.OpenVisitor(step.VisitEvery)
		}
		f := factory()
		in.attach(f, onTimer)
		for _, connect := range connectors {
			connect(in, f)
		}
		return in.step.Advance, nil
	})
	out = plan.Output[O](step)
	if _, emitsNothing := any(out).(plan.Stream[None]); emitsNothing {
		out.Discard()
	}
	return Stream[O](out)
}
