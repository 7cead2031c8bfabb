package weir_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

var total = weir.NewValue[int]("total")

func countKeys(c *eventContext, _ event) error {
	*total.Mut(c)++
	c.Emit(fmt.Sprint(c.Key(), *total.Mut(c)))
	return nil
}

func TestStatelessStepsFuseForkAndMerge(t *testing.T) {
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		says := weir.Map(weir.Read(p, events).Filter(func(e event) bool { return e.Key != "" }), func(e event) string { return e.Says })
		counted := weir.ProcessFunc("count", keyedEvents(p, others), countKeys, weir.Uses(total))
		weir.Map(weir.Merge(weir.FlatMap(says, strings.Fields), says, counted), strings.ToUpper).To(lines)
	})
	weirtest.Send(r, events, event{Key: "k", Says: "a b"}, event{Says: "dropped"})
	weirtest.Send(r, others, event{Key: "x"})
	weirtest.Output(r, lines).AnyOrder("A", "B", "A B", "X1")
}

type ledger struct{}

var (
	limit   = weir.NewValue[int]("limit")
	refused = weir.NewOutput[event]("refused")
	amounts = weir.NewSource("amounts", codec.JSON[[2]int]())
)

func (ledger) Limit(c *eventContext, limits [2]int) error {
	limit.Set(c, limits[1])
	return nil
}

func (ledger) Pay(c *eventContext, e event) error {
	if most, _ := limit.Get(c); e.Second > most {
		refused.Emit(c, e)
	} else {
		c.Emit(e.Says)
	}
	return nil
}

func TestAStepHasSeveralTypedInputsAndOutputs(t *testing.T) {
	audit := weir.NewSink("audit", codec.JSON[event]())
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		limits := weir.KeyBy(weir.Read(p, amounts), func(pair [2]int) string { return fmt.Sprint(pair[0]) })
		paid := weir.ProcessAll("ledger", func() ledger { return ledger{} },
			weir.On(limits, ledger.Limit), weir.On(keyedEvents(p, events), ledger.Pay),
			weir.On(keyedEvents(p, others), ledger.Pay), weir.Uses(limit))
		paid.To(lines)
		refused.Of(paid).To(audit)
	})
	weirtest.Send(r, amounts, [2]int{7, 10})
	weirtest.Send(r, events, event{"7", 10, "within"}, event{"8", 1, "no limit"})
	weirtest.Send(r, others, event{"7", 11, "over"})
	weirtest.Output(r, lines).InOrder("within")
	weirtest.Output(r, audit).InOrder(event{"8", 1, "no limit"}, event{"7", 11, "over"})
}

// A buffering function holds its records until the bundle ends, and notes each call.
type buffering struct {
	calls   *[]string
	parents []weir.Parent
}

func (b *buffering) note(call string) error {
	*b.calls = append(*b.calls, call)
	return nil
}

func (b *buffering) Setup(*weir.SetupContext) error              { return b.note("Setup") }
func (b *buffering) StartBundle(*weir.TaskContext[string]) error { return b.note("Start") }
func (b *buffering) Teardown() error                             { return b.note("Teardown") }

func (b *buffering) Process(c *weir.Context[weir.NoKey, string], _ event) error {
	b.parents = append(b.parents, c.Parent())
	return b.note("Process")
}

func (b *buffering) FinishBundle(c *weir.TaskContext[string]) error {
	for _, parent := range b.parents {
		c.EmitFor(parent, "held")
	}
	b.parents = nil
	return b.note("Finish")
}

func (b *buffering) OnEnd(c *weir.TaskContext[string]) error {
	c.Emit(fmt.Sprint("ending ", c.Ending()))
	return b.note("OnEnd")
}

func TestTheLifecycleRunsInOrderAndEndsOnce(t *testing.T) {
	var calls []string
	t.Run("run", func(t *testing.T) {
		r := weirtest.Start(t, func(p *weir.Pipeline) {
			weir.Process("buffer", weir.Read(p, events, weir.EventTime(event.time)), func() *buffering { return &buffering{calls: &calls} }).To(lines)
		}, weirtest.Set("runtime.tasks", 1))
		weirtest.Send(r, events, event{Second: 1}, event{Second: 2})
		r.End()
		r.Crash()
		out := weirtest.Output(r, lines)
		out.InOrder("held", "held", "ending true")
		if raw := out.Raw(); !raw[1].Time.Equal(second(2)) || !raw[2].Time.IsZero() || raw[0].ID == raw[1].ID {
			t.Errorf("got %+v", raw)
		}
	})
	if want := []string{"Setup", "Start", "Process", "Process", "Finish", "OnEnd", "Teardown"}; !slices.Equal(calls, want) {
		t.Errorf("got the calls %v, want %v", calls, want)
	}
}

func TestRecordIDsAreDistinctAndTheSameOnReplay(t *testing.T) {
	var seen []string
	note := func(c *eventContext) error {
		seen = append(seen, c.ID())
		c.Emit("one")
		c.Emit("two")
		return nil
	}
	r := weirtest.Start(t, func(p *weir.Pipeline) {
		read := weir.Read(p, events, weir.EventTime(event.time))
		twice := weir.FlatMap(weir.Merge(read, read), func(e event) []event { return []event{e, e} })
		weir.ProcessFunc("step", weir.KeyBy(twice, event.key), func(c *eventContext, e event) error {
			c.SetTimer(weir.Timer{Name: c.ID(), At: e.time()})
			return note(c)
		}, weir.OnTimer(func(c *eventContext, _ weir.Timer) error { return note(c) })).To(lines)
	}, weirtest.Set("sources.events.max_delay", 0))

	r.CrashAtCommit(1)
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "b"})

	const calls = 2 * 2 * 2 * 2 // records, merge, flat map, timers
	if len(seen) != 2*calls || !slices.Equal(seen[:calls], seen[calls:]) {
		t.Fatalf("the replay saw other IDs: %v", seen)
	}
	all := seen[:calls]
	for _, record := range weirtest.Output(r, lines).Raw() {
		all = append(all, record.ID)
	}
	if slices.Sort(all); len(slices.Compact(all)) != 3*calls {
		t.Errorf("some of these IDs were repeated: %v", all)
	}
}

// failing counts like countKeys, and then fails if it is told to.
func failing(fail func(event) error) func(*weir.Pipeline) {
	return processing(func(c *eventContext, e event) error {
		c.Count("calls", 1)
		return errors.Join(countKeys(c, e), fail(e))
	}, weir.Uses(total))
}

func TestAPassingFailureLeavesNoTrace(t *testing.T) {
	failures := 0
	r := weirtest.Start(t, failing(func(e event) error {
		if e.Says != "fail" {
			return nil
		}
		if failures++; failures == 1 {
			panic("once")
		} else if failures == 2 {
			return errors.New("twice")
		}
		return nil
	}), weirtest.AllowFailures())
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "a", Says: "fail"}, event{Key: "a"})
	weirtest.Output(r, lines).InOrder("a1", "a2", "a3")
	if calls := r.Counter("step", "calls"); calls != 3 || r.Trouble() != nil {
		t.Errorf("got %d calls and the trouble %v", calls, r.Trouble())
	}
}

func TestARecordThatAlwaysFailsStopsTheRunWithNothingLost(t *testing.T) {
	broken := errors.New("broken")
	r := weirtest.Start(t, failing(func(e event) error {
		if e.Says == "fail" {
			return broken
		}
		return nil
	}), weirtest.AllowFailures())
	weirtest.Send(r, events, event{Key: "a"}, event{Key: "a", Says: "fail"}, event{Key: "a"})
	wantError(t, r.Err(), `step "step", key "a", record 0000000000000001-`, "offset 1: broken", "failed 3 times alone", "--skip")
	if !errors.Is(r.Err(), broken) || r.Trouble() == nil {
		t.Errorf("the error is %v, and the trouble %v", r.Err(), r.Trouble())
	}
	weirtest.Output(r, lines).InOrder("a1")

	broken = nil
	r.Crash()
	weirtest.Output(r, lines).InOrder("a2", "a3")
}

func TestARetryableErrorIsWaitedOut(t *testing.T) {
	outage := errors.New("outage")
	r := weirtest.Start(t, failing(func(event) error { return weir.Retryable(outage) }), weirtest.AllowFailures())
	weirtest.Send(r, events, event{Key: "a"})
	r.Advance(time.Hour)
	wantError(t, r.Trouble(), "outage")
	weirtest.Output(r, lines).Empty()

	outage = nil
	r.Advance(time.Minute)
	weirtest.Output(r, lines).InOrder("a1")
	if r.Err() != nil || r.Trouble() != nil {
		t.Errorf("the error is %v, and the trouble %v", r.Err(), r.Trouble())
	}
}

func TestWhatCannotGoOnIsADeadLetter(t *testing.T) {
	r := weirtest.Start(t, processing(func(c *eventContext, e event) error {
		switch e.Says {
		case "reject":
			c.Reject("not wanted")
		case "garble":
			c.Emit("\xff")
		default:
			c.Emit(e.Key)
		}
		return nil
	}), weirtest.Set("sources.events.max_delay", 0))

	weirtest.SendBytes(r, events, []byte(`{"key":"a"}`), []byte("gar\xffbage"), []byte(`{"key":"b"}`))
	const century = 100 * 365 * 24 * 3600
	weirtest.Send(r, events, event{"c", 0, "reject"}, event{"d", 0, "garble"}, event{Key: strings.Repeat("k", 70_000)},
		event{Key: "e", Second: century}, event{Key: "f", Second: 9 * century}, event{Key: "g"})

	weirtest.Output(r, lines).InOrder("a", "b", "g")
	letters := r.DeadLetters()
	letters.Reasons(deadletter.Undecodable, deadletter.Rejected, deadletter.Unencodable, deadletter.TooLarge, deadletter.BadTime, deadletter.BadTime)
	for _, letter := range letters.Values() {
		if letter.Reason == deadletter.Undecodable && (string(letter.Binary) != "gar\xffbage" || *letter.Offset != 1 || letter.Source != "events") ||
			letter.Reason == deadletter.Rejected && (letter.Step != "step" || letter.Error != "not wanted" || !strings.Contains(letter.Content, `"key":"c"`)) {
			t.Errorf("got %+v", letter)
		}
	}
}

func TestALongRunOfUndecodableRecordsStopsTheRunUnlessAllowed(t *testing.T) {
	garbage := slices.Repeat([][]byte{[]byte("?")}, 999)
	r := weirtest.Start(t, processing(ignore), weirtest.AllowFailures(), weirtest.Set("runtime.epoch_records", 400))
	weirtest.SendBytes(r, events, slices.Concat(garbage, [][]byte{[]byte("{}")}, garbage)...)
	r.Crash()
	weirtest.SendBytes(r, events, garbage[0])
	wantError(t, r.Err(), "1000 records in a row", "offset 1000", "sources.events.allow_undecodable")

	r.Upgrade(processing(ignore), weirtest.Set("sources.events.allow_undecodable", true))
	if got := len(r.DeadLetters().Values()); got != 1999 {
		t.Errorf("got %d dead letters, want 1999", got)
	}
}

type greeting struct {
	Word string
}

type closer struct {
	name   string
	closed *int
}

func (c closer) Close() { *c.closed++ }

func TestParametersAndResourcesComeFromTheSpec(t *testing.T) {
	opened, closed := 0, 0
	params := weir.NewParams(greeting{Word: "hello"})
	person := weir.NewResource("person", func(_ context.Context, config struct{ Name string }) (closer, error) {
		if opened++; opened == 1 {
			return closer{}, errors.New("not yet")
		}
		return closer{config.Name, &closed}, nil
	})
	t.Run("run", func(t *testing.T) {
		r := weirtest.Start(t, processing(func(c *eventContext, _ event) error {
			c.Emit(params.Get(c).Word + " " + person.Get(c).name)
			return nil
		}, weir.Uses(params, person)), weirtest.Real(person), weirtest.AllowFailures(),
			weirtest.Set("steps.step.params.word", "hi"), weirtest.Set("resources.person.name", "there"))
		if opened != 0 {
			t.Error("the resource was opened before its first use")
		}
		weirtest.Send(r, events, event{Key: "a"}, event{Key: "b"}, event{Key: "c"})
		weirtest.Output(r, lines).InOrder("hi there", "hi there", "hi there")
	})
	if opened != 2 || closed != 1 {
		t.Errorf("it was opened %d times and closed %d, want 2 and 1", opened, closed)
	}
}

// A farewell emits one record for each task, which descends from no source partition.
type farewell struct{}

func (farewell) Process(*weir.Context[weir.NoKey, string], event) error { return nil }

func (farewell) OnEnd(c *weir.TaskContext[string]) error {
	c.Emit("bye")
	return nil
}

func TestRecordsFromNoPartitionMeetInOneTask(t *testing.T) {
	r := weirtest.Run(t, func(p *weir.Pipeline) {
		byes := weir.Process("bye", weir.Read(p, events), func() farewell { return farewell{} })
		weir.ProcessFunc("count", weir.KeyByPartition(byes), func(c *weir.Context[weir.Partition, string], _ string) error {
			*total.Mut(c)++
			c.Emit(fmt.Sprint(*total.Mut(c)))
			return nil
		}, weir.Uses(total)).To(lines)
	})
	weirtest.Output(r, lines).InOrder("1", "2", "3")
}

func TestIDsFromEmitForDoNotDependOnTasksOrEpochs(t *testing.T) {
	ids := func(options ...weirtest.Option) (all []string) {
		r := weirtest.Start(t, func(p *weir.Pipeline) {
			weir.Process("buffer", weir.Read(p, events), func() *buffering { return &buffering{calls: new([]string)} }).To(lines)
		}, options...)
		weirtest.SendTo(r, events, 1, event{}, event{}, event{})
		for _, record := range weirtest.Output(r, lines).Raw() {
			all = append(all, record.ID)
		}
		return all
	}
	one, other := ids(weirtest.Set("runtime.tasks", 1)), ids(weirtest.Set("runtime.epoch_records", 1))
	if len(slices.Compact(slices.Clone(one))) != 3 || !slices.Equal(one, other) {
		t.Errorf("got the IDs %v, and then %v", one, other)
	}
}
