// Package clustertest holds the pipelines that tests run as worker processes, and the acceptance tests
// and benchmarks of the cluster runtime. Most of those need a real broker, and skip without one.
package clustertest

import (
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/window"
)

// Program is the main package that runs the one of [Pipelines] which the variable Choice names.
const (
	Program = "github.com/weirstream/weir/internal/clustertest/worker"
	Choice  = "WEIR_TEST_PIPELINE"
)

// Pipelines has each pipeline by its name.
var Pipelines = map[string]func(*weir.Pipeline){
	"counting": counting, "counting-v2": countingV2, "copying": copying, "visiting": visiting, "windowing": windowing,
}

// An Event is something that a user did.
type Event struct {
	User   string    `json:"user"`
	At     time.Time `json:"at,omitzero"`
	Amount int64     `json:"amount,omitzero"`
	// IsQuiet makes a counting pipeline keep the count to itself.
	IsQuiet bool `json:"quiet,omitzero"`
	// IsDelete is what a tombstone is read as.
	IsDelete bool `json:"-"`
}

// A Count is the number of a user's events so far, and the version of the state that it came from.
type Count struct {
	User    string `json:"user"`
	N       int64  `json:"n"`
	Version int    `json:"version"`
}

// A Total sums up the events of a user or a team in one window.
type Total struct {
	Of     string    `json:"of"`
	Start  time.Time `json:"start"`
	Events int64     `json:"events"`
	Amount int64     `json:"amount"`
}

// The ends of the pipelines.
var (
	Events = weir.NewSource("events", codec.JSON[Event]())
	Counts = weir.NewSink("counts", codec.JSON[Count]()).WithKey(func(c Count) string { return c.User })
	Copies = weir.NewSink("copies", codec.JSON[Event]()).WithKey(userOf).WithTombstones(func(e Event) bool { return e.IsDelete })

	userTotals = weir.NewSink("user-totals", codec.JSON[Total]())
	teamTotals = weir.NewSink("team-totals", codec.JSON[Total]())
	lateEvents = weir.NewSink("late", codec.JSON[Event]())
)

func userOf(e Event) string { return e.User }

// Poison is the user whose events make a counting pipeline panic.
const Poison = "poison"

var seen = weir.NewValue[int64]("seen")

func count(c *weir.Context[string, Count], e Event) error {
	if e.User == Poison {
		panic("a poisoned event")
	}
	n := seen.Mut(c)
	if *n++; !e.IsQuiet {
		c.Emit(Count{e.User, *n, 1})
	}
	return nil
}

func counting(p *weir.Pipeline) {
	weir.ProcessFunc("count", weir.KeyBy(weir.Read(p, Events), userOf), count, weir.Uses(seen)).To(Counts)
}

// countingV2 keeps its state in a type that counting could not read.
func countingV2(p *weir.Pipeline) {
	type tally struct{ Events, Amount int64 }
	seen := weir.NewValue[tally]("seen").WithVersion(2, weir.Migrate(1, func(n int64) tally { return tally{Events: n} }))
	weir.ProcessFunc("count", weir.KeyBy(weir.Read(p, Events), userOf), func(c *weir.Context[string, Count], e Event) error {
		so := seen.Mut(c)
		so.Events, so.Amount = so.Events+1, so.Amount+e.Amount
		c.Emit(Count{e.User, so.Events, 2})
		return nil
	}, weir.Uses(seen)).To(Counts)
}

func copying(p *weir.Pipeline) {
	weir.Read(p, Events.WithTombstones(func(key string) Event { return Event{User: key, IsDelete: true} })).To(Copies)
}

// A visitor reports each user's count at every visit.
type visitor struct{}

func (visitor) Process(c *weir.Context[string, Count], _ Event) error {
	*seen.Mut(c)++
	return nil
}

func (visitor) OnVisit(c *weir.Context[string, Count]) error {
	n, _ := seen.Get(c)
	c.Emit(Count{c.Key(), n, 1})
	return nil
}

func visiting(p *weir.Pipeline) {
	byUser := weir.KeyBy(weir.Read(p, Events), userOf)
	weir.Process("visit", byUser, func() visitor { return visitor{} }, weir.Uses(seen), weir.VisitEvery(time.Second)).To(Counts)
}

// MaxDelay is how far out of order the events of the windowing pipeline may be.
const MaxDelay = 2 * time.Second

// windowing has two shuffles: it sums by user for ten seconds, and those sums by team for a minute.
// A user's team is the last letter of the name.
func windowing(p *weir.Pipeline) {
	events := weir.Read(p, Events, weir.EventTime(func(e Event) time.Time { return e.At }).MaxDelay(MaxDelay))
	byUser := weir.KeyBy(events, userOf)
	perUser := window.Aggregate("users", byUser, window.Tumbling(10*time.Second), window.Fold(func(t *Total, e Event) {
		t.Events, t.Amount = t.Events+1, t.Amount+e.Amount
	}, addTotal))
	weir.Late(perUser, byUser).To(lateEvents)
	totals := weir.Map(perUser, totalOf)
	totals.To(userTotals)

	byTeam := weir.KeyBy(totals, func(t Total) string { return t.Of[len(t.Of)-1:] })
	perTeam := window.Aggregate("teams", byTeam, window.Tumbling(time.Minute), window.Fold(func(t *Total, user Total) { addTotal(t, &user) }, addTotal))
	weir.Map(perTeam, totalOf).To(teamTotals)
}

func addTotal(to, other *Total) {
	to.Events, to.Amount = to.Events+other.Events, to.Amount+other.Amount
}

func totalOf(r window.Result[string, Total]) Total {
	return Total{Of: r.Key, Start: r.Start.UTC(), Events: r.Value.Events, Amount: r.Value.Amount}
}
