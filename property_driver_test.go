package weir_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/pebbletest"
	"github.com/weirstream/weir/window"
)

var (
	factSources = []*weir.Source[fact]{weir.NewSource("first", codec.JSON[fact]()), weir.NewSource("second", codec.JSON[fact]())}
	lateFacts   = weir.NewSink("late", codec.JSON[fact]())
	instants    = weir.NewSink("instants", codec.JSON[window.Result[weir.NoKey, int64]]())
)

// A rig is what a property wires its operator to.
type rig struct {
	sides []weir.Stream[fact]
	// takesLate says that late records are a stream, and not dead letters.
	takesLate bool
}

func (r rig) keyed(side int) weir.KeyedStream[string, fact] {
	return weir.KeyBy(r.sides[side], fact.key)
}

func takeLate[O any](r rig, output weir.Records[O], inputs ...weir.Records[fact]) {
	for i := 0; r.takesLate && i < len(inputs); i++ {
		weir.Late(output, inputs[i]).To(lateFacts)
	}
}

// A driver plays a script to a property's pipeline.
type driver struct {
	*testing.T
	property
	script    *script
	takesLate bool
	// faults is nil in a calm run.
	faults *dice
	// idleAfter may be so long that it only changes the path that records take.
	idleAfter time.Duration

	runner *weirtest.Runner
	// blocked is the serial of a fact that cannot pass for now, which halts a run in mid-burst.
	blocked int
	outcome
}

// An outcome is all that came of a run.
type outcome struct {
	lines []seenLine
	// late holds serials, and perInstant counts the lines that a later window got, by event time.
	late       []int
	lateIDs    []string
	perInstant map[int64]int64
	stored     map[string]int
}

type seenLine struct {
	weirtest.Record[string]
	burst int
}

func (d *driver) build(p *weir.Pipeline) {
	r := rig{takesLate: d.takesLate}
	var sources []weir.Stream[fact]
	for i, delay := range d.script.maxDelays {
		timing := weir.EventTime(fact.time)
		if delay >= 0 {
			timing = timing.MaxDelay(delay)
		}
		sources = append(sources, weir.Read(p, factSources[i], timing).Check(d.passes))
	}
	for side := range d.sides {
		r.sides = append(r.sides, sources[side%len(sources)].Filter(func(f fact) bool { return f.Side == side }))
	}
	out := d.wire(r)
	if out.To(lines); !d.isTimeless {
		// No step is stricter than this one, so a line that it counts is in time for any.
		counts := window.Count("later", out, window.Tumbling(time.Nanosecond))
		counts.To(instants)
		weir.Late(counts, out).Discard()
	}
}

func (d *driver) passes(f fact) error {
	if f.Serial == d.blocked {
		return weir.Retryable(errors.New("the driver blocks this fact"))
	}
	return nil
}

// settings draws what may change at any restart.
func (d *driver) settings() []weirtest.Option {
	if d.faults == nil {
		return nil
	}
	return []weirtest.Option{
		weirtest.Set("runtime.tasks", 1+d.faults.IntN(5)),
		weirtest.Set("runtime.epoch_records", oneOf(d.faults, 1, 2, 3, 7, 50, 100_000)),
		weirtest.Set("runtime.state_budget", oneOf(d.faults, 1, 1, 2000, 20_000, 1<<28)),
	}
}

func (d *driver) start() {
	options := append(d.settings(), weirtest.Clock(clockStart), weirtest.AllowFailures())
	for i, n := range d.script.partitions {
		source := factSources[i]
		options = append(options, weirtest.Partitions(source, n), weirtest.InputRecords(source, recordsOf(d.script.bursts[0], i)...),
			weirtest.Set("sources."+source.Name()+".idle_after", d.idleAfter))
	}
	if d.faults != nil && d.faults.oneIn(40) && len(d.script.facts()) < 100 && !testing.Short() {
		options = append(options, pebbletest.Store())
	}
	d.runner = weirtest.Start(d.T, d.build, options...)
}

func recordsOf(b burst, source int) (records []weirtest.Record[fact]) {
	for _, f := range b.facts {
		if f.source == source {
			records = append(records, weirtest.Record[fact]{Value: f.fact, Partition: f.partition})
		}
	}
	return records
}

func (d *driver) play(endsByWatermark bool) outcome {
	d.perInstant = map[int64]int64{}
	for i, b := range d.script.bursts {
		if i > 0 {
			d.strike()
			d.runner.Advance(b.wait)
			d.strike()
		}
		if d.faults != nil && len(b.facts) > 0 && d.faults.oneIn(3) {
			d.blocked = oneOf(d.faults, b.facts...).Serial
		}
		if i == 0 {
			d.start()
		}
		for source := 0; i > 0 && source < len(d.script.partitions); source++ {
			weirtest.SendRecords(d.runner, factSources[source], recordsOf(b, source)...)
		}
		if d.blocked != 0 {
			d.blocked = 0
			d.runner.CrashAtCommit(d.faults.IntN(5))
			d.runner.Upgrade(d.build, d.settings()...)
		}
		d.collect(i)
	}
	if d.strike(); endsByWatermark {
		d.runner.Watermark(clockStart)
	} else {
		d.runner.End()
	}
	d.collect(len(d.script.bursts))
	d.stored = d.runner.Stored()
	return d.outcome
}

func (d *driver) strike() {
	if d.faults == nil {
		return
	}
	switch d.faults.IntN(8) {
	case 0:
		d.runner.Crash()
	case 1:
		d.runner.Upgrade(d.build, d.settings()...)
	case 2, 3:
		d.runner.CrashAtCommit(1 + d.faults.IntN(6))
	}
}

func (d *driver) collect(burst int) {
	if err := d.runner.Trouble(); err != nil {
		d.Fatalf("burst %d: %v", burst, err)
	}
	for _, record := range weirtest.Output(d.runner, lines).Raw() {
		d.lines = append(d.lines, seenLine{record, burst})
	}
	for _, letter := range d.runner.DeadLetters().Values() {
		var f fact
		if err := json.Unmarshal([]byte(letter.Content), &f); err != nil || letter.Reason != deadletter.Late || d.takesLate {
			d.Fatalf("there is a dead letter: %+v", letter)
		}
		d.late, d.lateIDs = append(d.late, f.Serial), append(d.lateIDs, fmt.Sprint(letter.ID, " ", f.Serial))
	}
	if d.takesLate {
		for _, record := range weirtest.Output(d.runner, lateFacts).Raw() {
			d.late, d.lateIDs = append(d.late, record.Value.Serial), append(d.lateIDs, fmt.Sprint(record.ID, " ", record.Value.Serial))
		}
	}
	if slices.Sort(d.late); !d.isTimeless {
		for _, count := range weirtest.Output(d.runner, instants).Values() {
			d.perInstant[count.Start.UnixNano()] += count.Value
		}
	}
}
