package weirtest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/store"
)

type faultKind uint8

const (
	crashBetweenRounds faultKind = iota
	crashBeforeCommit
	crashDuringPublish
	crashAfterCommit
	commitFails
	commitLandsButFails
	eviction
	clockJump
	fakeFails
	// The rest strike only a cluster.
	workerPauses
	workerJoins
	shareLost
	compaction
	faultKinds
)

func (k faultKind) String() string {
	return [...]string{
		"crash", "crash before a commit", "crash while output is written", "crash after a commit", "failed commit",
		"commit that lands but reports failure", "cache eviction", "clock jump", "failure in a fake",
		"worker paused until it is evicted", "new worker", "share taken from its worker", "compaction of the changelog",
	}[k]
}

// A fault is one that struck.
type fault struct {
	kind faultKind
	// ordinal is its place among those that the seed drew.
	ordinal int
}

// chance holds what a seed draws. Its schedule and its faults have a generator each, so that
// sparing a fault leaves the run the same up to there.
type chance struct {
	schedule, faults *rand.Rand
	rates            [faultKinds]float64
	// budget is how many faults are drawn before they stop.
	budget, drawn int

	chunk                    int
	cut, delay, stall, eager float64
}

func newChance(seed uint64, records int) *chance {
	c := &chance{schedule: rand.New(rand.NewPCG(seed, 1)), faults: rand.New(rand.NewPCG(seed, 2))}
	pick := func(choices ...float64) float64 { return choices[c.schedule.IntN(len(choices))] }
	// Long inputs get larger chunks, so that a run has about as many rounds whatever its size.
	c.chunk = max(int(pick(1, 1, 2, 3, 8, 64)), records/int(pick(8, 20, 40)))
	c.cut, c.delay, c.stall, c.eager = pick(0.05, 0.2, 0.5), pick(0, 0.2, 0.6), pick(0, 0.3, 0.7), pick(0.1, 0.5, 1)
	for kind := range workerPauses {
		c.rates[kind] = pick(0, 0, 0.05, 0.3)
	}
	c.rates[crashBetweenRounds] /= 2
	c.rates[crashDuringPublish] *= 3 // few commits have output
	c.budget = int(pick(1, 1, 2, 3, 6))
	return c
}

// drawClusterRates lowers those of the faults that a cluster, with its many commits, has more chances for.
func (c *chance) drawClusterRates() {
	for kind := range faultKinds {
		if kind >= workerPauses {
			c.rates[kind] = []float64{0, 0.05, 0.2}[c.schedule.IntN(3)]
		}
		if kind != fakeFails {
			c.rates[kind] /= 4
		}
	}
	c.budget *= 2
}

func (c *chance) happens(rate float64) bool { return c.schedule.Float64() < rate }

// strikes decides whether there is a fault where there could be one.
func (run *simRun) strikes(kind faultKind) bool {
	c := run.chance
	if c == nil || c.drawn >= c.budget {
		return false
	}
	// A run that is about to end unharmed has its last commit struck.
	isLastChance := c.drawn == 0 && kind == crashBeforeCommit && run.isEnding()
	if c.faults.Float64() >= c.rates[kind] && !isLastChance {
		return false
	}
	if c.drawn++; run.scenario.Spared&(1<<(c.drawn-1)) != 0 {
		return false
	}
	run.faults = append(run.faults, fault{kind, c.drawn - 1})
	run.tell(moment{Kind: "fault", Text: kind.String()})
	return true
}

// errStruck is how a fault in the store or a sink reaches the run, which then starts the engine again.
var errStruck = errors.New("the simulation struck")

// A simStore is the run's memory, with faults in its commits.
type simStore struct {
	store.Store
	run *simRun
}

func (s simStore) Commit(changes []*store.Changes) error {
	run := s.run
	if run.isDown || run.strikes(crashBeforeCommit) || run.strikes(commitFails) {
		return errStruck
	}
	if err := s.Store.Commit(changes); err != nil {
		return err
	}
	run.log.Landed()
	run.commits++
	run.tell(moment{Kind: "commit", Text: fmt.Sprint("commit ", run.commits), sealedIn: run.sealedIn})
	if run.strikes(commitLandsButFails) {
		return errStruck
	}
	return nil
}

// A simSink is a test's sink that can be cut off while it is written.
type simSink struct {
	*sink
	run *simRun
}

type simWriter struct {
	connect.Writer
	run *simRun
}

func (s simSink) Open(ctx context.Context, position []byte) (connect.Writer, error) {
	w, err := s.sink.Open(ctx, position)
	return simWriter{w, s.run}, err
}

func (w simWriter) Publish(ctx context.Context, payloads [][]byte) error {
	if len(payloads) > 0 && w.run.strikes(crashDuringPublish) {
		return errors.Join(w.Writer.Publish(ctx, payloads[:len(payloads)/2]), errStruck)
	}
	if err := w.Writer.Publish(ctx, payloads); err != nil || len(payloads) == 0 || !w.run.strikes(crashAfterCommit) {
		return err
	}
	return errStruck
}

// A simSource is a test's source whose partitions come in fits and starts.
type simSource struct {
	*source
	run *simRun
}

type simReader struct {
	connect.Reader
	run  *simRun
	name string
	// stalls is how many more reads find nothing.
	stalls int
}

func (s simSource) Open(ctx context.Context, partition string, position []byte, follow bool) (connect.Reader, error) {
	r, err := s.source.Open(ctx, partition, position, follow)
	return &simReader{Reader: r, run: s.run, name: s.name + "[" + partition + "]"}, err
}

func (r *simReader) Read(ctx context.Context, batch *connect.Batch, limit int) error {
	if c := r.run.chance; c != nil {
		if r.stalls == 0 && c.happens(c.stall/2) {
			r.stalls = 2 + c.schedule.IntN(4)
		}
		if r.stalls = max(r.stalls-1, 0); r.stalls > 0 {
			return nil
		}
		limit = 1 + c.schedule.IntN(limit)
	}
	err := r.Reader.Read(ctx, batch, limit)
	if n := len(batch.Items); n > 0 && r.run.isTelling {
		r.run.tell(moment{Kind: "read", Lane: r.name, Text: offsets(batch.Items[0].Offset, batch.Items[n-1].Offset)})
	}
	if errors.Is(err, io.EOF) && len(batch.Items) > 0 && r.run.chance != nil && r.run.chance.happens(0.5) {
		return nil // so that the end comes on its own
	}
	return err
}

func offsets(first, last int64) string {
	if first == last {
		return fmt.Sprint("record ", first)
	}
	return fmt.Sprintf("records %d to %d", first, last)
}

// Delay implements [local.Choices].
func (run *simRun) Delay() bool { return run.chance.happens(run.chance.delay) }

// Shuffle implements [local.Choices].
func (run *simRun) Shuffle(n int, swap func(i, j int)) { run.chance.schedule.Shuffle(n, swap) }
