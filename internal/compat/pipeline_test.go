package compat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/window"
)

// The pipeline has every kind of stored thing, and one possible result. The fixtures hold its names
// and types, so those cannot change.

const pipelineID = "compat"

type event struct {
	N      int       `json:"n"`
	User   string    `json:"user"`
	At     time.Time `json:"at"`
	Amount int64     `json:"amount"`
}

type owner struct {
	User string    `json:"user"`
	At   time.Time `json:"at"`
	Name string    `json:"name"`
}

// A result is one output of a step, with its envelope.
type result struct {
	Step    string    `json:"step"`
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Headers string    `json:"headers,omitempty"`
	Value   string    `json:"value"`
}

type account struct {
	User  string
	IsOdd bool
	Tier  int16
}

const century = 100 * 365 * 24 * time.Hour

var (
	eventSources = []string{"lines", "packed", "rows", "array"}

	results = weir.NewSink("results", codec.JSON[result]())
	copies  = weir.NewSink("copies", codec.JSON[event]())
	service = weir.NewResource("service", func(context.Context, struct{}) (*directory, error) { return new(directory), nil })

	total  = weir.NewValue[int64]("total").WithVersion(2)
	latest = weir.NewValue[event]("latest").WithCodec(codec.JSON[event]()).WithTTL(century)
	recent = weir.NewList[int]("recent").WithTTL(century)
	byTier = weir.NewMap[account, int64]("by-tier")
	visit  = weir.NewValue[weir.Span]("visit")
)

func build(p *weir.Pipeline) {
	var streams []weir.Records[event]
	for _, name := range eventSources {
		timing := weir.EventTime(func(e event) time.Time { return e.At }).MaxDelay(3 * time.Minute)
		streams = append(streams, weir.Read(p, weir.NewSource(name, codec.JSON[event]()), timing))
	}
	events := weir.Merge(streams[0], streams[1:]...)
	events.To(copies)
	byUser := weir.KeyBy(events, func(e event) string { return e.User })
	byAccount := weir.KeyBy(events, accountOf)
	owners := weir.Read(p, weir.NewSource("owners", codec.JSON[owner]()), weir.EventTime(func(o owner) time.Time { return o.At }))
	table := weir.NewTable("owners", weir.KeyBy(owners, func(o owner) string { return o.User })).DeleteIf(func(o owner) bool { return o.Name == "" })
	amount := func(e event) int64 { return e.Amount }
	number := func(e event) int { return e.N }
	name := func(e event, o owner, _ bool) string { return fmt.Sprint(e.N, " ", o.Name) }

	show("keeper", weir.Process("keeper", byUser.InEventOrder(), func() keeper { return keeper{} },
		weir.Uses(total, latest, recent, byTier, visit), weir.VisitEvery(time.Hour)))
	show("tumbling", window.Count("tumbling", byAccount, window.Tumbling(20*time.Minute)))
	show("sliding", window.Aggregate("sliding", events, window.Sliding(20*time.Minute, time.Minute), window.Mean(amount)))
	show("sessions", window.Aggregate("sessions", byUser, window.Session(5*time.Minute), window.Collect(number)))
	panes := window.Aggregate("panes", byUser, window.Tumbling(time.Hour).EarlyEvery(5).EarlyAfter(century/10), window.Max(amount))
	show("panes", weir.Map(panes.Filter(func(r window.Result[string, int64]) bool { return !r.Early }),
		func(r window.Result[string, int64]) string { return fmt.Sprint(r.Key, " ", r.Value) }))
	show("trailing", window.Trailing("trailing", events, 15*time.Minute, window.Sum(amount)))
	show("distinct", weir.Distinct("distinct", byUser, 15*time.Minute))
	show("pairs", weir.LeftJoinWithin("pairs", byUser, byUser.Filter(func(e event) bool { return e.N%2 == 0 }), weir.Interval{From: time.Second, To: 6 * time.Minute},
		func(left, right event, _ bool) [2]int { return [2]int{left.N, right.N} }))
	show("latest", weir.LeftJoin("latest", byUser, table, name))
	show("as-of", weir.LeftJoin("as-of", byUser, table.AsOf(), name))
	show("broadcast", weir.LeftJoin("broadcast", byUser, table.Broadcast(), name))
	show("call", weir.Call("call", byUser, service, (*directory).call))
	show("unkeyed-call", weir.Call("unkeyed-call", events, service, (*directory).call))
	show("look-up", weir.Lookup("look-up", byUser, service, (*directory).lookUp,
		func(e event, size int) [2]int { return [2]int{e.N, size} }, weir.CallSettings{Cache: century}))
}

func accountOf(e event) account { return account{e.User, e.N%2 == 1, int16(e.Amount%2 - 1)} }

func show[K, T any](step string, in weir.Input[K, T]) {
	weir.ProcessFunc("show-"+step, in, func(c *weir.Context[K, result], value T) error {
		text, err := json.Marshal(value)
		r := result{Step: step, ID: c.ID(), Time: c.Time().UTC(), Value: string(text)}
		for _, h := range c.Headers() {
			r.Headers += fmt.Sprintf("%s=%s;", h.Key, h.Value)
		}
		c.Emit(r)
		return err
	}).To(results)
}

// A keeper has each kind of state, both kinds of timer, a visitor and an open span.
type keeper struct{}

func (keeper) Process(c *weir.Context[string, string], e event) error {
	before, isKnown := latest.Get(c)
	if !isKnown {
		visit.Set(c, c.StartSpan("visit"))
		c.SetTimer(weir.Timer{Name: "clock", At: began.Add(century), Clock: true})
	}
	c.SetTimer(weir.Timer{Name: "event", At: e.At.Add(10 * time.Minute), EventTime: e.At.Add(time.Minute)})
	latest.Set(c, e)
	*total.Mut(c) += e.Amount
	*byTier.Mut(c, accountOf(e)) += e.Amount
	if recent.Append(c, e.N); recent.Len(c) > 3 {
		recent.DropFirst(c, 1)
	}
	c.Emit(fmt.Sprint(before.N, *total.Mut(c), slices.Collect(recent.All(c)), maps.Collect(byTier.All(c))))
	return nil
}

func (keeper) OnTimer(c *weir.Context[string, string], t weir.Timer) error {
	if span, _ := visit.Get(c); t.Clock {
		c.FinishSpan(span)
	}
	c.Emit(fmt.Sprint(c.Key(), " ", t.Name, " ", t.At.UTC().Format(time.RFC3339)))
	return nil
}

func (keeper) OnVisit(*weir.Context[string, string]) error { return nil }

// A directory that is down answers for all users but one, whose calls stay in flight.
type directory struct{ isDown bool }

func (d *directory) lookUp(_ context.Context, user string) (int, error) {
	if d.isDown && user == "cy" {
		return 0, weir.Retryable(errors.New("the directory is down"))
	}
	return len(user), nil
}

func (d *directory) call(ctx context.Context, e event) (string, error) {
	_, err := d.lookUp(ctx, e.User)
	return fmt.Sprint(e.N, " ", weir.CallID(ctx)), err
}

var began = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

const eventsPerSource = 10

// eventsOf returns those of a source. Together the sources have one each minute, not quite in order.
func eventsOf(source int) (events []event) {
	users := []string{"ann", "bo", "ann", "zoë", "bo", "ann", "cy"}
	for i := range eventsPerSource {
		n := i*len(eventSources) + source
		at := began.Add(time.Duration(n)*time.Minute + time.Duration(n%3)*90*time.Second + time.Duration(n))
		events = append(events, event{n, users[n%len(users)], at, int64(n*n%17 + 1)})
	}
	return events
}

var owners = []owner{
	{"ann", began.Add(-time.Hour), "first"}, {"bo", began.Add(-time.Hour), "second"},
	{"ann", began.Add(30 * time.Minute), "third"}, {"bo", began.Add(35 * time.Minute), ""},
}
