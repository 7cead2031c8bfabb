package weir

import (
	"context"
	"fmt"
	"reflect"

	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Params are the settings of a step, as a struct that the spec fills from steps.NAME.params.
// A field's key is its yaml tag, its json tag or its name in snake_case, and an unknown key is an
// error. If the struct has a method Validate() error, it is called before the run starts.
type Params[T any] struct{ defaults T }

// NewParams declares parameters, with their defaults.
func NewParams[T any](defaults T) *Params[T] { return &Params[T]{defaults} }

func (p *Params[T]) describe() string { return fmt.Sprintf("the parameters %T", p.defaults) }

func (p *Params[T]) declare(step *plan.Step) {
	if reflect.TypeFor[T]().Kind() != reflect.Struct {
		step.Problem("has %s, which must be a struct", p.describe())
	}
	index := len(step.Params)
	step.Params = append(step.Params, plan.Params{Handle: p, Defaults: func() any { return new(p.defaults) }})
	step.Binders = append(step.Binders, func(s *task.Step) { s.Bind(p, s.Task.Env.Params[s.Node.Name][index]) })
}

// Get returns the step's parameters. All its tasks share their slices and maps.
func (p *Params[T]) Get(c Scope) T { return *bound[*T](c.anyStep(), p) }

// A Resource is something of type R that steps share, such as the client of a service. Its value is
// used from all cores at once. A test replaces it with a fake, so R is best an interface.
type Resource[R any] plan.ResourceHandle[R]

// NewResource declares a resource. It is opened when a step first asks for it, with a config that
// the spec fills from resources.NAME as it fills [Params]. The context lasts as long as the run.
// If the value has a Close method, that is called when the run ends.
func NewResource[C, R any](name string, open func(ctx context.Context, config C) (R, error)) *Resource[R] {
	resource := &plan.Resource{Name: name, Site: task.Calling(), NewConfig: func() any { return new(C) }}
	if open != nil {
		resource.Open = func(ctx context.Context, config any) (any, error) { return open(ctx, *config.(*C)) }
	}
	return (*Resource[R])(plan.NewResourceHandle[R](resource))
}

func (r *Resource[R]) resource() *plan.Resource { return (*plan.ResourceHandle[R])(r).Resource() }
func (r *Resource[R]) describe() string         { return fmt.Sprintf("resource %q", r.resource().Name) }

// A lazy value saves a task from taking the resource's lock for each record.
type lazy[R any] struct {
	value  R
	isOpen bool
}

func (r *Resource[R]) declare(step *plan.Step) {
	step.Plan.UseResource(r.resource())
	step.Binders = append(step.Binders, func(s *task.Step) { s.Bind(r, new(lazy[R])) })
}

// Get returns the resource's value. If it cannot be opened, the call that is in progress fails as
// if it had returned that error.
func (r *Resource[R]) Get(c Scope) R {
	s := c.anyStep()
	cached := bound[*lazy[R]](s, r)
	if !cached.isOpen {
		cached.value, cached.isOpen = r.open(s.Task), true
	}
	return cached.value
}

func (r *Resource[R]) open(t *task.Task) R {
	value, err := t.Env.Resource(r.resource().Name)
	if err != nil {
		task.Abort(task.Blameless(err))
	}
	typed, _ := value.(R) // a nil interface stays nil
	return typed
}

// A Provision is a value that a host program gives for a resource.
type Provision plan.Provision

// Provide returns a provision of the value, which the run uses instead of opening the resource, and
// does not close.
func (r *Resource[R]) Provide(value R) Provision { return Provision(plan.Provide(r.resource(), value)) }
