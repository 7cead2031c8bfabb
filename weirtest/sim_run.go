package weirtest

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/trace"
)

// A simRun takes a pipeline through one scenario.
type simRun struct {
	*Trial
	scenario scenario
	// chance is nil in the calm run.
	chance *chance
	memory store.Memory
	log    trace.Log
	origin func(source, partition uint32) task.Origin
	backlog
	// cluster is nil on the embedded runtime.
	cluster *simCluster
	// isDown says that the process has crashed, so that nothing more of it reaches the store.
	isDown      bool
	hasRescaled bool

	faults                       []fault
	tasks, commits, fakeFailures int
	rounds, sealedIn             int
	// moments is what happened, if the run is to be told.
	isTelling bool
	moments   []moment
}

// A moment is something that happened in a run.
type moment struct {
	Round int
	// Kind is start, read, work, commit or fault. Lane is the partition or the task, if it has one.
	Kind, Lane, Text string
	outputs          []givenOutput
	// sealedIn is the round in which a commit's epoch ended.
	sealedIn int
}

type givenOutput struct {
	id          task.Digest
	fingerprint uint64
}

func (run *simRun) tell(m moment) {
	if run.isTelling {
		m.Round = run.rounds
		run.moments = append(run.moments, m)
	}
}

var silence = slog.New(slog.DiscardHandler)

// newTrial returns a world for one run: sources, sinks, a clock and fresh fakes.
func (s *simulation) newTrial(records []simRecord) *Trial {
	s.t.Helper()
	r := &Runner{build: s.build, sources: s.sourcesOf(records), sinks: map[string]*sink{}}
	given := &s.given.rig
	r.t, r.ctx, r.cancel, r.now, r.logger = given.t, given.ctx, given.cancel, given.now, silence
	r.settings, r.letters = given.settings.Clone(), &sink{name: deadletter.Sink, partitions: 1}
	trial := &Trial{runner: r, given: s.given}
	for _, prepare := range r.settings.EachRun {
		prepare(trial)
	}
	return trial
}

func (s *simulation) newRun(c scenario) *simRun {
	s.t.Helper()
	run := &simRun{Trial: s.newTrial(c.Records), scenario: c, tasks: 1}
	run.backlog = backlog{run: run}
	if run.log.OutputsOnly = c.Seed == 0; c.Seed == 0 {
		return run
	}
	run.chance = newChance(c.Seed, len(c.Records))
	run.tasks = 1 + run.chance.schedule.IntN(4)
	run.failAsync = func() bool { return run.strikes(fakeFails) }
	run.failSync = func(step string) bool {
		if run.isDown { // it is called from Teardown or an invariant, which nothing retries
			return false
		}
		// A record stops the run when it has failed three times.
		fails := run.fakeFailures < 2 && run.strikes(fakeFails)
		log, engines := &run.log, []*local.Engine{run.runner.engine}
		if run.cluster != nil {
			log, engines = run.cluster.recording, run.cluster.engines()
		}
		if log != nil {
			log.Answer(step, fails)
		}
		for i := 0; fails && i < len(engines); i++ {
			engines[i].FailFast = false
		}
		if fails {
			run.fakeFailures++
		}
		return fails
	}
	return run
}

// isStrict says that every value passes through its codec.
func (c scenario) isStrict() bool { return c.Seed%2 == 0 }

func (run *simRun) isEnding() bool {
	return run.runner.engine != nil && run.runner.engine.IsEnding() || run.cluster != nil && run.cluster.isEnding
}

func (run *simRun) engineConfig(scheduler local.Scheduler, journal local.Journal) local.Config {
	r := run.runner
	config := local.Config{
		Scheduler: scheduler, Journal: journal, Incarnation: incarnation, Now: r.Now, Logger: silence,
		FailFast: !r.settings.AllowFailures && run.fakeFailures == 0, Strict: run.scenario.isStrict(), Watch: &r.running,
	}
	if run.chance != nil {
		config.Choices = run
	}
	return config
}

func (run *simRun) start() (err error) {
	r := run.runner
	if err := r.rebuild(); err != nil {
		return err
	}
	r.pipeline.Spec.Runtime.Tasks, run.isDown = run.tasks, false
	run.log.Start(r.pipeline.Plan)
	config := run.engineConfig(&run.backlog, run)
	config.Pipeline, config.Store, config.Until = r.pipeline, simStore{&run.memory, run}, local.End
	config.Sources, config.Sinks = map[string]connect.Source{}, map[string]connect.Sink{deadletter.Sink: simSink{r.letters, run}}
	for _, s := range r.pipeline.Sources {
		config.Sources[s.Name] = simSource{r.sources[s.Name], run}
	}
	for _, s := range r.pipeline.Sinks {
		config.Sinks[s.Name] = simSink{r.sinks[s.Name], run}
	}
	if r.engine, err = local.Open(r.ctx, config); err != nil {
		return err
	}
	return completeVisitors(r.engine)
}

func completeVisitors(engine *local.Engine) (err error) {
	for name, step := range engine.Pipeline.Spec.Steps {
		if step.Visitor.Endless {
			err = errors.Join(err, engine.CompleteVisitor(name))
		}
	}
	return err
}

// crash ends the process. Some of the calls that it had started have reached the other side.
func (run *simRun) crash() {
	run.isDown = true
	run.doSome(0.5)
	_ = run.runner.dropEngine() // it can only tell of the crash
	if run.jobs = nil; run.chance != nil && run.chance.happens(0.4) {
		if tasks := 1 + run.chance.schedule.IntN(4); tasks != run.tasks && !run.scenario.SameTasks {
			run.tasks, run.hasRescaled = tasks, true
		}
	}
}

var (
	errStuck       = errors.New("the run does not finish")
	errNothingLeft = fmt.Errorf("%w: nothing is left to do, but not every step has ended", errStuck)
)

// mostRounds is far more than a run needs, unless its steps make work without end.
func (run *simRun) mostRounds() int { return 200_000 + 100*len(run.scenario.Records) }

func (run *simRun) neverEnds() error {
	return fmt.Errorf("%w: it still has work after %d rounds: %w", errStuck, run.rounds, cmp.Or(run.runner.Trouble(), errors.New("something keeps making more")))
}

// toTheEnd runs the scenario.
func (run *simRun) toTheEnd() error {
	r := run.runner
	if run.scenario.isOnCluster() {
		return run.onCluster()
	}
	for ; run.rounds < run.mostRounds(); run.rounds++ {
		var err error
		if r.engine == nil {
			err = run.start()
		} else if err = run.move(); errors.Is(err, errOver) {
			return nil
		}
		if errors.Is(err, errStruck) {
			run.crash()
		} else if err != nil {
			return err
		}
	}
	return run.neverEnds()
}

var errOver = errors.New("the run is over")

func (run *simRun) drawMove() local.Move {
	c := run.chance
	if run.strikes(clockJump) {
		run.runner.now = run.runner.now.Add(time.Millisecond << c.faults.IntN(28)) // up to a day and a half
	}
	return local.Move{Chunk: c.chunk, Cut: c.happens(c.cut), Evict: run.strikes(eviction)}
}

func (run *simRun) move() error {
	r, c := run.runner, run.chance
	move := local.Move{Chunk: task.BatchRecords}
	if c != nil {
		if run.doSome(c.eager); run.strikes(crashBetweenRounds) {
			return errStruck
		}
		move = run.drawMove()
	}
	if worked, err := r.engine.Play(move); err != nil || worked || run.doAny() {
		return err
	}
	switch status := r.engine.Status(); {
	case status.Complete:
		return errOver
	case status.AskedToStop:
		return errStruck // the next run goes on from there
	case !r.engine.IsWaiting():
		return errNothingLeft
	}
	r.now = r.engine.NextWake()
	return nil
}

// Recorder implements [local.Journal].
func (run *simRun) Recorder() task.Recorder { return run.telling(&run.log) }

func (run *simRun) telling(log task.Recorder) task.Recorder {
	if run.isTelling {
		return tellingLog{log, run}
	}
	return log
}

// Sealed implements [local.Journal].
func (run *simRun) Sealed([]int) {
	run.sealedIn = run.rounds
	run.log.Sealed()
}

// Opened implements [local.Journal].
func (run *simRun) Opened(_ int, origin func(source, partition uint32) task.Origin, tasks int) {
	run.origin = origin
	run.log.Opened(tasks)
	run.tell(moment{Kind: "start", Text: "start with " + counted(tasks, "task")})
}

// hasLostWork reports whether any fault made the run lose work.
func (run *simRun) hasLostWork() bool {
	return slices.ContainsFunc(run.faults, func(f fault) bool { return f.kind != eviction && f.kind != clockJump && f.kind != compaction })
}
