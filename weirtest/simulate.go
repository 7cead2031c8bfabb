package weirtest

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/testkit"
)

var (
	seedFlag     = flag.Uint64("weirtest.seed", 0, "make Simulate run this seed alone")
	seedsFlag    = flag.Int("weirtest.seeds", 0, "make Simulate run so many seeds")
	durationFlag = flag.Duration("weirtest.duration", 0, "make Simulate run seeds for so long")
	saveFlag     = flag.Bool("weirtest.save", false, "make Simulate save a failure under testdata, to be replayed from then on")
)

const defaultSeeds = 200

// Simulate looks for a pipeline's crash and ordering bugs. It runs the pipeline to its end on the
// records given by [Input], on the production engine, once calmly and then under 200 seeds.
//
// Each seed draws its own rates and then its own schedule: how partitions and stages interleave,
// where bundles and epochs are cut, how many tasks there are, and in what order calls finish. It
// crashes the pipeline before, during and after commits, fails commits, evicts caches, jumps the
// clock, and fails the fakes that ask for it. Then the faults stop, and the run must finish.
// Every fifth seed runs the Kafka runtime on a log in memory, with workers that crash, pause and lose shares.
// Half the seeds pass every value through its codec, and half by reference, as production does.
//
// With nothing more from the test, it checks:
//
//   - Repeatability: calm runs give one result, whatever the real time is.
//   - Faults: each step gives what it does when the work that committed is replayed with no faults.
//     Correct code passes this however much it depends on order or time.
//   - Batching: other bundle cuts give the same results.
//   - Order: other interleavings give the same results, apart from those of a step that is
//     [weir.OrderDependent], and of what follows it.
//
// [EachRun] adds the test's own invariants. A failure is shrunk to few records and faults, and told
// as a story. A seed gives the same run on any machine.
//
// The flags -weirtest.seed, -weirtest.seeds and -weirtest.duration choose what runs.
// With -weirtest.save a failure is saved under testdata, and from then on is always replayed.
func Simulate(t testing.TB, build func(*weir.Pipeline), options ...Option) Report {
	t.Helper()
	s := newSimulation(t, build, options)
	all := s.everyRecord()
	s.checkRepeatability(all)
	for _, saved := range s.loadSaved() {
		s.try(saved)
	}
	seeds, started := uint64(max(*seedsFlag, 0)), time.Now()
	if seeds == 0 && *durationFlag == 0 {
		seeds = uint64(s.given.settings.Seeds)
	}
	if *seedFlag != 0 {
		s.try(scenario{Seed: *seedFlag, Records: all})
	}
	for seed := uint64(1); *seedFlag == 0 && (seeds == 0 || seed <= seeds) && (*durationFlag == 0 || seed == 1 || time.Since(started) < *durationFlag); seed++ {
		s.try(scenario{Seed: seed, Records: all})
	}
	t.Logf("%v", s.report)
	return s.report
}

// A Report says what a simulation did.
type Report struct {
	// Runs counts those under a seed, each of which had at least one fault.
	Runs int
	// Faults counts the faults of each kind.
	Faults map[string]int
	// Exempt names the steps that the check of order passed over in every run.
	Exempt []string
}

func (r Report) String() string {
	total := 0
	for _, n := range r.Faults {
		total += n
	}
	text := fmt.Sprintf("simulated %s with %s", counted(r.Runs, "run"), counted(total, "fault"))
	if len(r.Exempt) > 0 {
		text += fmt.Sprintf("; order was not checked from %q on", r.Exempt)
	}
	return text
}

// Seeds sets how many seeds [Simulate] runs, unless a flag says otherwise.
func Seeds(n int) Option { return func(s *testkit.Settings) { s.Seeds = max(n, 1) } }

// EachRun calls prepare before each run of a simulation, to give it fresh fakes and invariants:
//
//	weirtest.EachRun(func(run *weirtest.Trial) {
//		bank := &fakeBank{run: run}
//		run.Use(weirtest.Fake(Bank).With(bank))
//		run.Check(func() error { return bank.chargedOnce(weirtest.Given(run, Orders)) })
//	})
//
// A fake lasts through its run's crashes, as another system would. Its answers must depend on what
// it is asked, and not on how often.
func EachRun(prepare func(run *Trial)) Option {
	return func(s *testkit.Settings) {
		s.EachRun = append(s.EachRun, func(run any) { prepare(run.(*Trial)) })
	}
}

// A simulation is one call of Simulate.
type simulation struct {
	t     testing.TB
	build func(*weir.Pipeline)
	// given holds the options and the inputs. It never runs.
	given  *Runner
	report Report
	// reference is the calm run on the records that were last asked about.
	reference   *outcome
	referenceOf []simRecord
}

func newSimulation(t testing.TB, build func(*weir.Pipeline), options []Option) *simulation {
	t.Helper()
	given := &Runner{build: build, sources: map[string]*source{}, sinks: map[string]*sink{}}
	given.init(t, append([]Option{Seeds(defaultSeeds)}, options...))
	given.refuseDeclarations()
	given.refuseTracing()
	t.Cleanup(given.cancel)
	if given.settings.Store != nil {
		t.Fatalf("Simulate keeps its state in memory, and takes no other store")
	}
	loaded, err := specOf(&given.settings)
	if err != nil {
		t.Fatalf("%v", err)
	}
	Spec(loaded)(&given.settings) // so that no run reads the file again
	given.settings.Overrides = nil

	built, err := buildPlan(build)
	if err == nil {
		err = given.connect(built)
	}
	if err != nil {
		t.Fatalf("%v", err)
	}
	given.queueInputs()
	s := &simulation{t: t, build: build, given: given, report: Report{Faults: map[string]int{}}}
	if len(s.everyRecord()) == 0 {
		t.Fatalf("Simulate has no records to run on: give it some with weirtest.Input")
	}
	return s
}

// try runs a scenario, and ends the test if it finds something.
func (s *simulation) try(c scenario) {
	s.t.Helper()
	var run *simRun
	defer func() {
		if s.t.Helper(); run == nil { // a hang, a mock or an invariant has ended the test, with no story
			s.t.Logf("Replay it with: %s", s.command(c))
		}
	}()
	run, found := s.examine(c)
	s.report.Runs++
	for _, f := range run.faults {
		s.report.Faults[f.kind.String()]++
	}
	if found != nil {
		s.fail(run.scenario, run, found)
	}
}
