package weir

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/weirstream/weir/internal/async"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/state"
	"github.com/weirstream/weir/internal/task"
)

// Call adds a step that calls a resource for each record, many at a time, and gives the results.
// The function is often a method of the resource's interface, as in ScorerAPI.Score.
//
// With keys, each key has one call at a time, so both its calls and its results keep their order.
// Without, the calls overlap freely and the results keep the order of their source partition.
//
// A slow call holds up no commit: its record is stored, and after a crash the call is made again.
// [CallID] is its idempotency key. The step's watermark waits for it.
func Call[K, T, R, O any](
	name string, in Input[K, T], resource *Resource[R], call func(R, context.Context, T) (O, error), options ...CallOption,
) Stream[O] {
	return callWith(task.Calling(), name, in, resource, oneByOne(call), false, options)
}

// CallBatch is [Call] with up to [CallSettings].Batch records in each call. The function returns
// one result for each, in their order. If a batch uses up its attempts on an error that is not
// [Retryable], its records are tried one by one.
func CallBatch[K, T, R, O any](
	name string, in Input[K, T], resource *Resource[R], call func(R, context.Context, []T) ([]O, error), options ...CallOption,
) Stream[O] {
	return callWith(task.Calling(), name, in, resource, call, true, options)
}

// Lookup adds a step that gives join of each record and what a resource has for its key: a table
// that lives elsewhere. One answer serves all the records of the key that are waiting, and with
// [CallSettings].Cache, later ones too. Each key's results keep their order.
func Lookup[K, T, R, V, O any](
	name string, in KeyedStream[K, T], resource *Resource[R], get func(R, context.Context, K) (V, error), join func(T, V) O, options ...CallOption,
) Stream[O] {
	return lookUp(task.Calling(), name, in, resource, oneByOne(get), join, false, options)
}

// LookupBatch is [Lookup] with several keys in each call, as [CallBatch] has records.
func LookupBatch[K, T, R, V, O any](
	name string, in KeyedStream[K, T], resource *Resource[R], get func(R, context.Context, []K) ([]V, error), join func(T, V) O, options ...CallOption,
) Stream[O] {
	return lookUp(task.Calling(), name, in, resource, get, join, true, options)
}

// CallID returns, within a call, the ID of its record, which is the same in every attempt.
func CallID(ctx context.Context) string {
	if ids := CallIDs(ctx); len(ids) > 0 {
		return ids[0]
	}
	return ""
}

// CallIDs is [CallID] for each record of a batch. Which records share a batch can change.
func CallIDs(ctx context.Context) []string {
	if info := async.InfoOf(ctx); info != nil {
		return info.IDs()
	}
	return nil
}

// CallLogger returns, within a call, the run's logger with the step's name and the record's trace
// and flow IDs. Anywhere else it returns the default logger.
func CallLogger(ctx context.Context) *slog.Logger {
	if info := async.InfoOf(ctx); info != nil {
		return info.Logger()
	}
	return slog.Default()
}

func oneByOne[R, Q, A any](call func(R, context.Context, Q) (A, error)) func(R, context.Context, []Q) ([]A, error) {
	if call == nil {
		return nil
	}
	return func(resource R, ctx context.Context, questions []Q) ([]A, error) {
		answer, err := call(resource, ctx, questions[0])
		return []A{answer}, err
	}
}

func callWith[K, T, R, O any](
	site task.Caller, name string, in Input[K, T], resource *Resource[R], call func(R, context.Context, []T) ([]O, error), batches bool, options []CallOption,
) Stream[O] {
	keyed, hasKeys := in.keyed()
	if hasKeys {
		return addCalls(site, name, keyed, resource, call, batches, options,
			&async.Step[K, T, T, O, O]{InTurn: true, Ask: func(_ K, record T) T { return record }, Join: answerOf[T, O]})
	}
	return addCalls(site, name, plan.ByPartition(site, in.base()), resource, call, batches, options,
		&async.Step[Partition, T, T, O, O]{Ask: func(_ Partition, record T) T { return record }, Join: answerOf[T, O]})
}

func answerOf[T, O any](_ T, answer O) O { return answer }

func lookUp[K, T, R, V, O any](
	site task.Caller, name string, in KeyedStream[K, T], resource *Resource[R], get func(R, context.Context, []K) ([]V, error), join func(T, V) O,
	batches bool, options []CallOption,
) Stream[O] {
	return addCalls(site, name, plan.Keyed[K, T](in), resource, get, batches, options,
		&async.Step[K, T, K, V, O]{InTurn: true, Shares: true, Ask: func(key K, _ T) K { return key }, Join: join})
}

func addCalls[K, T, R, Q, A, O any](
	site task.Caller, name string, in plan.Keyed[K, T], resource *Resource[R], call func(R, context.Context, []Q) ([]A, error),
	batches bool, options []CallOption, calls *async.Step[K, T, Q, A, O],
) Stream[O] {
	step := in.Unordered().Plan().NewStep(site, name)
	if call == nil || calls.Join == nil || resource == nil {
		step.Problem("is given a nil function or resource")
	} else {
		step.Plan.UseResource(resource.resource())
	}
	step.MakesCalls = true
	var given callOptions
	for _, option := range options {
		if option == nil {
			step.Problem("is given a nil option")
		} else if option.applyToCall(&given); given.settingsGiven > 1 {
			step.Problem("is given CallSettings twice: put them in one")
		}
	}
	if calls.Fallback, _ = given.fallback.(func(T, error) O); given.fallback != nil && calls.Fallback == nil {
		step.Problem("needs Fallback to be given a %T that is not nil, and it is given a %T", calls.Fallback, given.fallback)
	}
	calls.Connect = func(t *task.Task) async.Caller[Q, A] {
		opened := resource.open(t)
		return func(ctx context.Context, questions []Q) ([]A, error) { return call(opened, ctx, questions) }
	}

	calls.Keys, calls.In = in.Keyer().Codec, in.Feed(step, true)
	calls.Backlog = plan.DeclareStamped(step, "@backlog", "records that wait for a call", in.OwnCodec())
	calls.Window = plan.DeclareStamped(step, "@calls", "records that wait for a call", in.OwnCodec())
	calls.Holds = plan.DeclareState(step, "@holds", "timers", state.Nothing)
	var settings async.Settings
	step.Params = []plan.Params{{Defaults: func() any { return new(given.settings) }}}
	step.Bound = func(params []any) (err error) {
		if settings, err = params[0].(*CallSettings).resolve(batches, calls.Shares, calls.Fallback != nil); err != nil {
			return fmt.Errorf("steps.%s.params: %w", name, err)
		}
		if settings.Cache > 0 {
			calls.Cache = plan.DeclareCache[A](step)
		}
		return nil
	}
	step.Add(func(t *task.Task) (task.Operator, error) { return calls.Open(t, settings), nil })
	out := plan.Output[O](step)
	calls.Out = out.Port()
	return Stream[O](out)
}
