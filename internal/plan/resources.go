package plan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"

	"github.com/weirstream/weir/internal/task"
)

// A Resource is something that steps share, such as a client.
type Resource struct {
	Name string
	Site task.Caller
	// NewConfig returns a pointer to a zero config, which Open takes once the spec has filled it.
	NewConfig func() any
	Open      func(ctx context.Context, config any) (any, error)
	// Check, unless nil, finds before a run starts what would keep the resource from opening.
	Check func(ctx context.Context, config any) error
}

// A ResourceHandle is a resource whose value has type R.
type ResourceHandle[R any] struct{ resource *Resource }

// NewResourceHandle returns the handle of a resource.
func NewResourceHandle[R any](r *Resource) *ResourceHandle[R] { return &ResourceHandle[R]{r} }

// Resource returns the resource.
func (h *ResourceHandle[R]) Resource() *Resource { return h.resource }

// A Provision is a value to use for a resource, instead of opening it.
type Provision struct {
	resource *Resource
	value    any
}

// Provide returns a provision.
func Provide(r *Resource, value any) Provision { return Provision{r, value} }

// Resource returns the resource that is provided.
func (p Provision) Resource() *Resource { return p.resource }

// UseResource adds a resource to the pipeline.
func (p *Plan) UseResource(r *Resource) {
	if slices.Contains(p.Resources, r) {
		return
	}
	p.CheckName(r.Site, "resource", r.Name)
	if r.Open == nil {
		p.Problem(r.Site, "resource %q has no function to open it", r.Name)
	}
	for _, other := range p.Resources {
		p.checkUnique(r.Site, "resource", r.Name, other.Site, other.Name)
	}
	p.Resources = append(p.Resources, r)
}

// Resources holds the resources of one run. It is safe for concurrent use.
type Resources struct {
	// Allow, unless nil, is asked before a resource is opened.
	Allow func(*Resource) error

	byName map[string]*resourceSlot
	mu     sync.Mutex
	opened []*resourceSlot
}

type resourceSlot struct {
	*Resource
	config any
	mu     sync.Mutex
	value  any
	isOpen bool
}

// Provide makes a resource use a value that is someone else's to close.
func (rs *Resources) Provide(p Provision) error {
	if p.resource == nil {
		return errors.New("a resource is provided with a zero Provision: make one with the resource's Provide method")
	}
	slot := rs.byName[p.resource.Name]
	if slot == nil || slot.Resource != p.resource {
		return fmt.Errorf("resource %q is given a value, but no step of the pipeline uses it", p.resource.Name)
	}
	slot.value, slot.isOpen = p.value, true
	return nil
}

// Check runs the checks of the resources that are not provided, and returns the error of each that fails.
func (rs *Resources) Check(ctx context.Context) (errs []error) {
	for _, name := range slices.Sorted(maps.Keys(rs.byName)) {
		if slot := rs.byName[name]; slot.Check != nil && !slot.isOpen {
			if err := slot.Check(ctx, slot.config); err != nil {
				errs = append(errs, fmt.Errorf("resource %q: %w", name, err))
			}
		}
	}
	return errs
}

// Get returns a resource's value. It opens the resource at the first call, or at each until that works.
func (rs *Resources) Get(ctx context.Context, name string) (any, error) {
	slot := rs.byName[name]
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.isOpen {
		return slot.value, nil
	}
	if rs.Allow != nil {
		if err := rs.Allow(slot.Resource); err != nil {
			return nil, err
		}
	}
	value, err := slot.Open(ctx, slot.config)
	if err != nil {
		return nil, fmt.Errorf("cannot open resource %q: %w", name, err)
	}
	slot.value, slot.isOpen = value, true
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.opened = append(rs.opened, slot)
	return value, nil
}

// Close closes what was opened, the latest first.
func (rs *Resources) Close() error {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	var errs []error
	for _, slot := range slices.Backward(rs.opened) {
		switch value := slot.value.(type) {
		case io.Closer:
			if err := value.Close(); err != nil {
				errs = append(errs, fmt.Errorf("cannot close resource %q: %w", slot.Name, err))
			}
		case interface{ Close() }:
			value.Close()
		}
	}
	rs.opened = nil
	return errors.Join(errs...)
}
