package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pgtable"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/task"
)

// Validate makes the checks of [Start] that need no state: of the wiring, the spec, the bindings and
// the files and tables that they name. It opens no store, resource or output, and writes nothing. On Kafka it
// also checks the topics, and that the program can take over from the pipeline that has run there.
//
// A source or sink that is unbound is no error, so that a pipeline can be checked away from its
// data. It is mentioned to the logger.
func Validate(name string, build func(*weir.Pipeline), config Config) error {
	wired, err := wire(build)
	if err != nil {
		return err
	}
	s, err := prepare(context.Background(), name, wired, config, toValidate)
	if err != nil {
		return err
	}
	for _, unbound := range s.unbound {
		s.Logger.Info(unbound.Error())
	}
	if !s.isWorker() {
		return nil
	}
	verdict, err := s.checkOnBrokers(context.Background())
	if err == nil {
		s.Logger.Info(verdict)
	}
	return err
}

// A setup is a pipeline with all that a run of it needs. Nothing of it is open.
type setup struct {
	Config
	pipeline *plan.Bound
	skip     []task.Digest
	inputs   []input
	outputs  []output
	tables   []table
	claims   pgtable.Claims
	// unbound says, for each source and sink that is bound to nothing, how to bind it.
	unbound []error
	monitor local.Monitor
}

type purpose int

const (
	toRun purpose = iota
	toValidate
	// toCommand binds nothing.
	toCommand
)

func wire(build func(*weir.Pipeline)) (*plan.Plan, error) {
	if build == nil {
		return nil, usage(errors.New("the pipeline's build function is nil"))
	}
	wired, err := plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
	return wired, usage(err)
}

// prepare makes every check that needs no store. It reports as many mistakes at once as it can.
func prepare(ctx context.Context, name string, wired *plan.Plan, config Config, why purpose) (*setup, error) {
	provided := make([]plan.Provision, len(config.Resources))
	for i, provision := range config.Resources {
		provided[i] = plan.Provision(provision)
	}
	pipeline, err := wired.Bind(config.Spec, provided)
	s := &setup{Config: config.withDefaults(), pipeline: pipeline}
	mistakes := []error{err, s.settleUntil(), s.parseSkip(), s.checkStatePath()}
	if pipeline == nil {
		return nil, usage(mistakes...)
	}
	if err := s.checkFormat(); err != nil {
		return nil, err
	}
	pipeline.Spec.ID = cmp.Or(pipeline.Spec.ID, name)
	if why == toCommand {
		return s, usage(mistakes...)
	}
	if s.isWorker() {
		pipeline.Spec.Runtime.Epoch = cmp.Or(config.Spec.Runtime.Epoch, clusterEpoch)
		pipeline.Spec.Runtime.EpochBytes = cmp.Or(config.Spec.Runtime.EpochBytes, clusterEpochBytes)
		if err := usage(append(mistakes, s.bindTopics(), s.checkStandstill())...); err != nil {
			return nil, err
		}
		return s, s.checkTables(ctx, why)
	}
	mistakes = append(mistakes, s.bind(), s.checkOverlaps(), s.checkStandstill())
	if why == toRun {
		mistakes = append(mistakes, s.unbound...)
	}
	if err := usage(mistakes...); err != nil {
		return nil, err
	}
	if err := errors.Join(s.checkInputs(ctx), s.checkTables(ctx, why)); err != nil {
		return nil, err
	}
	if !s.hasStore() { // otherwise only the store knows what in the outputs is its own
		return s, s.checkOutputs(ctx, nil)
	}
	return s, nil
}

// A worker's epochs are shorter than the embedded runtime's, since each shuffle may add one to a
// record's delay, and smaller, since each must be written within the transaction timeout.
const (
	clusterEpoch      = 100 * time.Millisecond
	clusterEpochBytes = 8 << 20
)

func (s *setup) settleUntil() error {
	switch {
	case s.Until == UntilDefault && s.isWorker():
		s.Until = UntilStopped
	case s.Until == UntilDefault:
		s.Until = UntilEnd
	case !s.Until.isValid():
		return fmt.Errorf("Config.Until is %d: use UntilEnd, UntilCaughtUp or UntilStopped", int(s.Until))
	case s.Until != UntilEnd && s.State == "" && !s.isWorker():
		return fmt.Errorf("--until %s leaves work open for a later run, so it needs a place to keep it: add --state DIR", s.Until)
	}
	return nil
}

func (s *setup) parseSkip() error {
	var errs []error
	for _, id := range s.Skip {
		if digest, err := task.ParseID(id); err != nil {
			errs = append(errs, fmt.Errorf("--skip: %w", err))
		} else {
			s.skip = append(s.skip, digest)
		}
	}
	return errors.Join(errs...)
}

func (s *setup) checkStandstill() error {
	if !s.Until.isValid() {
		return nil
	}
	_, err := local.Standstill(s.pipeline, s.sources(), untils[s.Until].engine)
	return err
}

// usage joins mistakes into a [UsageError], or returns nil if there are none.
func usage(mistakes ...error) error {
	if err := errors.Join(mistakes...); err != nil {
		return &UsageError{err}
	}
	return nil
}
