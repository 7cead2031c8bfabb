package weir

import (
	"reflect"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

type (
	setupHook              interface{ Setup(*SetupContext) error }
	startBundleHook[O any] interface{ StartBundle(*TaskContext[O]) error }
	timerHook[K, O any]    interface {
		OnTimer(*Context[K, O], Timer) error
	}
	timersHook[K, O any] interface {
		OnTimers(*Batch[K, Timer, O]) error
	}
	finishBundleHook[O any] interface{ FinishBundle(*TaskContext[O]) error }
	endHook[O any]          interface{ OnEnd(*TaskContext[O]) error }
	visitHook[K, O any]     interface{ OnVisit(*Context[K, O]) error }
	tickHook[O any]         interface{ OnTick(*TaskContext[O]) error }
	teardownHook            interface{ Teardown() error }
)

type hook struct {
	name string
	// has is the interface of a function with the hook.
	has reflect.Type
}

func hooksFor[K, O any]() [9]hook {
	return [...]hook{
		{"Setup", reflect.TypeFor[setupHook]()},
		{"StartBundle", reflect.TypeFor[startBundleHook[O]]()},
		{"OnTimer", reflect.TypeFor[timerHook[K, O]]()},
		{"OnTimers", reflect.TypeFor[timersHook[K, O]]()},
		{"OnVisit", reflect.TypeFor[visitHook[K, O]]()},
		{"OnTick", reflect.TypeFor[tickHook[O]]()},
		{"FinishBundle", reflect.TypeFor[finishBundleHook[O]]()},
		{"OnEnd", reflect.TypeFor[endHook[O]]()},
		{"Teardown", reflect.TypeFor[teardownHook]()},
	}
}

// checkHooks reports each method that is named like a hook but would never be called.
func checkHooks[F, K, O any](step *plan.Step, timerOption any) (onTimer func(*Context[K, O], Timer) error, hasTimers bool) {
	function := reflect.TypeFor[F]()
	reachable := function
	switch function.Kind() {
	case reflect.Interface:
		step.Problem("has a factory that returns the interface %v, which hides the function's hooks: return its own type", function)
	case reflect.Pointer:
	default:
		reachable = reflect.PointerTo(function)
	}
	hooks := hooksFor[K, O]()
	for method := range reachable.Methods() {
		for _, h := range hooks {
			switch {
			case !strings.EqualFold(method.Name, h.name) || function.Implements(h.has):
			case reachable.Implements(h.has):
				step.Problem("has %s on %v, but its factory returns %v: return a pointer", h.name, reachable, function)
			default:
				step.Problem("has a method %s that would never be called: the hook is %s%s",
					method.Name, h.name, strings.TrimPrefix(h.has.Method(0).Type.String(), "func"))
			}
		}
	}
	step.Function.SeesBundles = step.Function.SeesBundles ||
		function.Implements(reflect.TypeFor[startBundleHook[O]]()) || function.Implements(reflect.TypeFor[finishBundleHook[O]]())
	hasTimers = function.Implements(reflect.TypeFor[timerHook[K, O]]())
	if timerOption != nil {
		onTimer, _ = timerOption.(func(*Context[K, O], Timer) error)
		if hasTimers {
			step.Problem("has both an OnTimer method and the OnTimer option")
		} else if hasTimers = true; onTimer == nil {
			step.Problem("needs OnTimer to be given a %T that is not nil, and it is given a %T", onTimer, timerOption)
		}
	}
	if function.Implements(reflect.TypeFor[timersHook[K, O]]()) {
		if hasTimers {
			step.Problem("has both OnTimer and OnTimers")
		}
		hasTimers = true
	}
	if hasTimers {
		step.AddTimers()
	}
	return onTimer, hasTimers
}

// periodOf returns the period of a hook, or 0 if the function does not have it.
func periodOf[F, Hook any](step *plan.Step, hook, option string, given *time.Duration) time.Duration {
	switch has := reflect.TypeFor[F]().Implements(reflect.TypeFor[Hook]()); {
	case has && given == nil:
		step.Problem("has %s, which needs the option weir.%s", hook, option)
	case !has && given != nil:
		step.Problem("has the option weir.%s, but its function has no %s", option, hook)
	case has && !plan.IsPeriod(*given):
		step.Problem("has %s every %v, which must be %s", hook, *given, plan.Periods)
	case has:
		return *given
	}
	return 0
}

// attach gives the step the hooks that a function has.
func (i *instance[K, O]) attach(f any, onTimer func(*Context[K, O], Timer) error) {
	hooks := &i.step.Hooks
	if h, ok := f.(setupHook); ok {
		hooks.Setup = func() error { return h.Setup(&SetupContext{i.keyless.scope}) }
	}
	if h, ok := f.(startBundleHook[O]); ok {
		hooks.StartBundle = func() error { return h.StartBundle(&i.keyless) }
	}
	if h, ok := f.(finishBundleHook[O]); ok {
		hooks.FinishBundle = func() error { return h.FinishBundle(&i.keyless) }
	}
	if h, ok := f.(endHook[O]); ok {
		hooks.OnEnd = func() error { return h.OnEnd(&i.keyless) }
	}
	if h, ok := f.(tickHook[O]); ok {
		hooks.OnTick = func() error { return h.OnTick(&i.keyless) }
	}
	if h, ok := f.(visitHook[K, O]); ok {
		visiting := i.step.Visiting
		hooks.OnVisit = func() error {
			i.record.key, i.step.Content = nil, visiting
			return h.OnVisit(&i.record)
		}
	}
	if h, ok := f.(teardownHook); ok {
		hooks.Teardown = h.Teardown
	}
	if h, ok := f.(timersHook[K, O]); ok {
		hooks.OnTimers = i.timersTogether(h)
	}
	if h, ok := f.(timerHook[K, O]); ok {
		onTimer = h.OnTimer
	}
	if onTimer != nil {
		firing := i.step.Firing
		hooks.OnTimer = func(t task.Timer) error {
			i.record.key, i.step.Content = nil, firing
			return onTimer(&i.record, timerFrom(t))
		}
	}
}

func (i *instance[K, O]) timersTogether(h timersHook[K, O]) func(n int) error {
	var due task.Keyed[K, Timer]
	call := (&Batch[K, Timer, O]{ofTimers: true}).calling(i, "OnTimers", func(b *Batch[K, Timer, O]) error {
		i.step.Content = i.step.Firing
		b.At(0)
		return h.OnTimers(b)
	})
	return func(n int) error {
		due.Reset()
		for index := range n {
			timer := i.step.TakeTimer(index)
			due.AddRouted(i.step.Key, timerFrom(timer), i.step.Meta)
		}
		return call(&due)
	}
}
