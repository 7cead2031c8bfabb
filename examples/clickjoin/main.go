// Clickjoin says, for each hit that was shown within ten seconds, whether it was also clicked.
package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

// A Hit is something that was served, and may be shown and clicked.
type Hit struct {
	HitID   string    `json:"hit_id"`
	Time    time.Time `json:"time"`
	Payload string    `json:"payload"`
}

// An Action is a show or a click of a hit.
type Action struct {
	HitID string    `json:"hit_id"`
	Kind  string    `json:"kind"`
	Time  time.Time `json:"time"`
}

// A ShownHit is a hit that was shown in time.
type ShownHit struct {
	HitID   string `json:"hit_id"`
	Payload string `json:"payload"`
	Clicked bool   `json:"clicked"`
}

// An openHit is one whose actions still count.
type openHit struct {
	Payload        string
	Shown, Clicked bool
}

const openFor = 10 * time.Second

var (
	Hits    = weir.NewSource("hits", codec.JSON[Hit]())
	Actions = weir.NewSource("actions", codec.JSON[Action]())
	Joined  = weir.NewSink("joined", codec.JSON[ShownHit]())

	open = weir.NewValue[openHit]("open")
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	hits := weir.Read(p, Hits, weir.EventTime(func(h Hit) time.Time { return h.Time })).Check(Hit.check)
	actions := weir.Read(p, Actions, weir.EventTime(func(a Action) time.Time { return a.Time })).Check(Action.check)
	weir.ProcessAll("join", newJoiner,
		weir.On(weir.KeyBy(hits, func(h Hit) string { return h.HitID }).InEventOrder(), (*joiner).Hit),
		weir.On(weir.KeyBy(actions, func(a Action) string { return a.HitID }).InEventOrder(), (*joiner).Action),
		weir.Uses(open),
	).To(Joined)
}

// A joiner gets its records in event order. At one time that is timers, then hits, then actions,
// so an action counts exactly if it finds its hit open.
type joiner struct{}

func newJoiner() *joiner { return &joiner{} }

func (*joiner) Hit(c *weir.Context[string, ShownHit], h Hit) error {
	if _, isOpen := open.Get(c); isOpen {
		c.Reject("a hit with this ID is still open")
		return nil
	}
	open.Set(c, openHit{Payload: h.Payload})
	c.SetTimer(weir.Timer{At: h.Time.Add(openFor)})
	return nil
}

func (*joiner) Action(c *weir.Context[string, ShownHit], a Action) error {
	if hit, isOpen := open.Get(c); isOpen {
		hit.Shown, hit.Clicked = hit.Shown || a.Kind == "show", hit.Clicked || a.Kind == "click"
		open.Set(c, hit)
	}
	return nil
}

func (*joiner) OnTimer(c *weir.Context[string, ShownHit], _ weir.Timer) error {
	if hit, _ := open.Get(c); hit.Shown {
		c.Emit(ShownHit{c.Key(), hit.Payload, hit.Clicked})
	}
	open.Clear(c)
	return nil
}

var errNoID = errors.New("the record has no hit_id")

func (h Hit) check() error {
	if h.HitID == "" {
		return errNoID
	}
	return nil
}

func (a Action) check() error {
	switch {
	case a.HitID == "":
		return errNoID
	case a.Kind != "show" && a.Kind != "click":
		return fmt.Errorf(`the kind is %q, and must be "show" or "click"`, a.Kind)
	}
	return nil
}

func main() { app.Main("clickjoin", Build) }
