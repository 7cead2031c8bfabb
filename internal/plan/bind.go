package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/spec"
)

// A Bound plan has its settings.
type Bound struct {
	*Plan
	// Spec has its defaults filled in.
	Spec *spec.Spec
	// Params holds, for each step, the values of its parameters, in the order of their declaring.
	Params    map[string][]any
	Resources *Resources
}

// Names lists what a spec may speak of.
func (p *Plan) Names() (names spec.Names) {
	for _, source := range p.Sources {
		names.Sources = append(names.Sources, source.Name)
	}
	for _, sink := range p.Sinks {
		names.Sinks = append(names.Sinks, sink.Name)
	}
	names.Sinks = append(names.Sinks, deadletter.Sink)
	for _, step := range p.Steps {
		names.Steps = append(names.Steps, step.Node.Name)
	}
	for i := 0; p.registry != nil && i < len(p.registry.steps); i++ {
		if name := p.registry.steps[i]; p.Step(name) == nil {
			names.Steps = append(names.Steps, name)
		}
	}
	for _, resource := range p.Resources {
		names.Resources = append(names.Resources, resource.Name)
	}
	return names
}

// Bind applies a spec, which may be nil, and the values provided for resources.
// Its error lists every mistake.
func (p *Plan) Bind(given *spec.Spec, provided []Provision) (*Bound, error) {
	if err := p.Wire(given); err != nil {
		return nil, err
	}
	settings, err := given.Resolve(p.Names())
	if err != nil {
		return nil, err
	}
	b := &Bound{Plan: p, Spec: settings, Params: map[string][]any{}, Resources: &Resources{byName: map[string]*resourceSlot{}}}
	var errs []error
	for _, source := range p.Sources {
		errs = append(errs, source.bind(settings.Sources[source.Name]), source.Format.Bind(source.Name, settings.Sources[source.Name]))
	}
	for _, name := range p.Names().Sinks {
		errs = append(errs, p.SinkFormat(name).Bind(name, settings.Sinks[name]))
	}
	for _, step := range p.Steps {
		var values []any
		for _, params := range step.Params {
			values = append(values, params.Defaults())
		}
		name := step.Node.Name
		b.Params[name] = values
		err := validated(settings.DecodeParams(name, values...), "steps", name, values...)
		if err == nil && step.Bound != nil {
			err = step.Bound(values)
		}
		errs = append(errs, err, step.bind(settings.Steps[name]))
	}
	for _, name := range p.Names().Steps[len(p.Steps):] { // they have no function of their own to take settings
		errs = append(errs, settings.DecodeParams(name), (&Step{Node: &task.Node{Name: name}}).bind(settings.Steps[name]))
	}
	if len(p.problems) > 0 {
		errs = append(errs, p.wiringError())
	}
	for _, resource := range p.Resources {
		b.Resources.byName[resource.Name] = &resourceSlot{Resource: resource, config: resource.NewConfig()}
	}
	for _, provision := range provided {
		errs = append(errs, b.Resources.Provide(provision))
	}
	for _, resource := range p.Resources {
		slot := b.Resources.byName[resource.Name]
		err := settings.DecodeResource(resource.Name, slot.config)
		if !slot.isOpen {
			err = validated(err, "resources", resource.Name, slot.config)
		}
		errs = append(errs, err)
	}
	return b, errors.Join(errs...)
}

// SetParams replaces parameters, at each step that uses their handle, with what value returns.
func (b *Bound) SetParams(handle any, value func() any) error {
	isUsed := false
	for _, step := range b.Steps {
		for i, params := range step.Params {
			if name := step.Node.Name; params.Handle == handle {
				isUsed, b.Params[name][i] = true, value()
				if err := validated(nil, "steps", name, b.Params[name][i]); err != nil {
					return err
				}
			}
		}
	}
	if !isUsed {
		return fmt.Errorf("the parameters %v are given a value, but no step of the pipeline uses them", reflect.TypeOf(value()).Elem())
	}
	return nil
}

// CheckEndless fails unless a step's visitor can be told to complete.
func (b *Bound) CheckEndless(step string) error {
	if !b.Spec.Steps[step].Visitor.Endless {
		return fmt.Errorf("the pipeline has no step %q with an endless visitor", step)
	}
	return nil
}

func (s *Source) bind(settings spec.Source) error {
	s.MaxAhead, s.AllowUndecodable = settings.MaxAhead, settings.AllowUndecodable
	s.MaxDelay, s.MayIdle = cmp.Or(settings.MaxDelay, s.MaxDelay), settings.IdleAfter > 0
	switch {
	case s.MaxDelay != nil && !s.HasTime:
		return fmt.Errorf("sources.%s.max_delay is set, but the pipeline reads no event time from that source", s.Name)
	case settings.AdvanceWhenIdle && (!s.MayIdle || s.MaxDelay == nil):
		return fmt.Errorf("sources.%s.advance_when_idle needs that source's idle_after and max_delay to be set too", s.Name)
	}
	return nil
}

func (s *Step) bind(settings spec.Step) error {
	var errs []error
	if settings.Visitor != (spec.Visitor{}) && s.VisitEvery == 0 {
		errs = append(errs, fmt.Errorf("steps.%s.visitor is set, but the step has no visitor", s.Node.Name))
	}
	if period := settings.Visitor.Period; period != 0 && !IsPeriod(period) {
		errs = append(errs, fmt.Errorf("steps.%s.visitor.period must be %s", s.Node.Name, Periods))
	}
	s.VisitEvery = cmp.Or(settings.Visitor.Period, s.VisitEvery)
	for _, name := range slices.Sorted(maps.Keys(settings.State)) {
		if settings.State[name].Table != "" {
			errs = append(errs, s.checkExternal(name))
		}
		if chosen := settings.State[name].Codec; chosen != "" {
			if err := s.setCodec(name, chosen); err != nil {
				errs = append(errs, fmt.Errorf("steps.%s.state.%s.codec: %w", s.Node.Name, name, err))
			}
		}
	}
	return errors.Join(errs...)
}

// validated lets decoded parameters that have a Validate method check themselves.
func validated(decodeErr error, section, name string, values ...any) error {
	if decodeErr != nil {
		return decodeErr
	}
	for _, value := range values {
		if v, ok := value.(interface{ Validate() error }); ok {
			if err := v.Validate(); err != nil {
				return fmt.Errorf("%s.%s: %w", section, name, err)
			}
		}
	}
	return nil
}
