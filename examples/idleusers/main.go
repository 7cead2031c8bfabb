// Idleusers counts each user's page views, and reports and forgets those who have gone quiet.
package main

import (
	"errors"
	"strings"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

// A View is one page that a user has seen.
type View struct {
	User string `json:"user"`
	Page string `json:"page"`
}

// A Report is a user's views since their last report. Idle is false if the input ended first.
type Report struct {
	User     string `json:"user"`
	Views    int    `json:"views"`
	LastPage string `json:"last_page"`
	Idle     bool   `json:"idle"`
}

// Activity is what is kept of a user.
type Activity struct {
	Views    int
	LastPage string
	LastSeen time.Time
}

// Limits are the parameters of the step "track".
type Limits struct{ IdleFor time.Duration }

var (
	Views   = weir.NewSource("views", codec.JSON[View]())
	Reports = weir.NewSink("reports", codec.JSON[Report]())

	activity = weir.NewValue[Activity]("activity")
	limits   = weir.NewParams(Limits{IdleFor: 30 * time.Minute})
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	byUser := weir.KeyBy(weir.Read(p, Views).Check(hasUser), func(v View) string { return v.User })
	weir.Process("track", byUser, newTracker, weir.Uses(activity, limits), weir.VisitEvery(10*time.Minute)).To(Reports)
}

func hasUser(v View) error {
	if strings.TrimSpace(v.User) == "" {
		return errors.New("the view has no user")
	}
	return nil
}

type tracker struct{}

func newTracker() tracker { return tracker{} }

func (tracker) Process(c *weir.Context[string, Report], v View) error {
	a := activity.Mut(c)
	*a = Activity{Views: a.Views + 1, LastPage: v.Page, LastSeen: c.Now()}
	return nil
}

// OnVisit is called for each user who is kept, once in each period and once more at the end.
func (tracker) OnVisit(c *weir.Context[string, Report]) error {
	a, _ := activity.Get(c)
	if isIdle := c.Now().Sub(a.LastSeen) >= limits.Get(c).IdleFor; isIdle || c.Ending() {
		c.Emit(Report{User: c.Key(), Views: a.Views, LastPage: a.LastPage, Idle: isIdle})
		activity.Clear(c)
	}
	return nil
}

func main() { app.Main("idleusers", Build) }
