// Package calls measures how busy an async step keeps its calls. No step can finish more than
// concurrency divided by latency in a second, and the figures are shares of that bound.
package calls

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
)

// A Load is one run of an async step, from a file to a file, with durable state and default settings.
type Load struct {
	// IsKeyed gives the records keys, enough of them that few calls wait for their key's turn.
	IsKeyed     bool
	Concurrency int
	// Latency is how long a call sleeps, on average.
	Latency time.Duration
	// Varies draws the latencies from a log-normal distribution, in which one call in a hundred
	// takes ten times the median or more.
	Varies  bool
	Records int
}

func (l Load) String() string {
	keys, spread := "unkeyed", "even"
	if l.IsKeyed {
		keys = "keyed"
	}
	if l.Varies {
		spread = "varying"
	}
	return fmt.Sprintf("%s/%s/%v/%d", keys, spread, l.Latency, l.Concurrency)
}

// A Result is what a run achieved. Latency is as measured inside the calls, since a sleep overshoots.
type Result struct {
	Latency        time.Duration
	CallsPerSecond float64
	// Steady is the share of the bound, in percent, from the start of the first call to that of the
	// last. Whole is over all the run, with its opening, its last calls and its last commit.
	Steady, Whole float64
}

// A sleeper is the service. Each call notes its times in a place of its own.
type sleeper struct {
	sleeps       []time.Duration
	since        time.Time
	starts, ends []time.Duration
}

func newSleeper(l Load) *sleeper {
	s := &sleeper{
		sleeps: slices.Repeat([]time.Duration{l.Latency}, l.Records),
		starts: make([]time.Duration, l.Records), ends: make([]time.Duration, l.Records),
	}
	random := rand.New(rand.NewPCG(1, 2))
	for i := 0; l.Varies && i < l.Records; i++ {
		s.sleeps[i] = time.Duration(float64(l.Latency) * math.Exp(random.NormFloat64()-0.5))
	}
	return s
}

func (s *sleeper) call(_ context.Context, n int) (int, error) {
	s.starts[n] = time.Since(s.since)
	time.Sleep(s.sleeps[n])
	s.ends[n] = time.Since(s.since)
	return n, nil
}

func (s *sleeper) result(concurrency int, took time.Duration) Result {
	first, last := slices.Min(s.starts), slices.Max(s.starts)
	var busy, busyUntilLast time.Duration
	for i, start := range s.starts {
		busy += s.ends[i] - start
		busyUntilLast += min(s.ends[i], last) - start
	}
	share := func(busy, of time.Duration) float64 { return 100 * float64(busy) / float64(of) / float64(concurrency) }
	return Result{
		Latency: busy / time.Duration(len(s.starts)), CallsPerSecond: float64(len(s.starts)) / took.Seconds(),
		Steady: share(busyUntilLast, last-first), Whole: share(busy, took),
	}
}

var (
	numbers = weir.NewSource("numbers", codec.JSON[int]())
	answers = weir.NewSink("answers", codec.JSON[int]())
)

// Run runs the load in an empty folder, and checks that each record has its answer.
func (l Load) Run(ctx context.Context, dir string) (Result, error) {
	var input []byte
	for n := range l.Records {
		input = fmt.Appendln(input, n)
	}
	in, out := filepath.Join(dir, "in"), filepath.Join(dir, "out")
	if err := os.WriteFile(in, input, 0o600); err != nil {
		return Result{}, err
	}
	s := newSleeper(l)
	s.since = time.Now()
	job, err := app.Start(ctx, "calls", l.pipeline(s), app.Config{State: filepath.Join(dir, "state"), Spec: &spec.Spec{
		Sources: map[string]spec.Source{"numbers": {From: in}},
		Sinks:   map[string]spec.Sink{"answers": {To: out}},
	}})
	if err == nil {
		err = job.Wait()
	}
	if err != nil {
		return Result{}, err
	}
	took := time.Since(s.since)
	output, err := os.ReadFile(out)
	if err == nil && !slices.EqualFunc(sortedLines(output), sortedLines(input), bytes.Equal) {
		err = fmt.Errorf("%v: the answers are not those of the records", l)
	}
	return s.result(l.Concurrency, took), err
}

func (l Load) pipeline(s *sleeper) func(*weir.Pipeline) {
	service := weir.NewResource("service", func(context.Context, struct{}) (*sleeper, error) { return s, nil })
	settings := weir.CallSettings{Concurrency: l.Concurrency}
	return func(p *weir.Pipeline) {
		if in := weir.Read(p, numbers); l.IsKeyed {
			byKey := weir.KeyBy(in, func(n int) int { return n % (20 * l.Concurrency) })
			weir.Call("call", byKey, service, (*sleeper).call, settings).To(answers)
		} else {
			weir.Call("call", in, service, (*sleeper).call, settings).To(answers)
		}
	}
}

func sortedLines(text []byte) [][]byte { return slices.SortedFunc(bytes.Lines(text), bytes.Compare) }
