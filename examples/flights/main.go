// Flights sums up the delays at each airport, day by day.
package main

import (
	"errors"
	"strings"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/window"
)

// A Flight is one departure. Its delay is in minutes, and is negative if it left early.
type Flight struct {
	Date        time.Time `json:"date"`
	Delay       int       `json:"delay"`
	Distance    int       `json:"distance"`
	Origin      string    `json:"origin"`
	Destination string    `json:"destination"`
}

// A Day is the flights from one airport on one UTC day.
type Day struct {
	Origin string `json:"origin"`
	Day    string `json:"day"`
	Delays
}

// Delays sums up some flights.
type Delays struct {
	Flights    int `json:"flights"`
	Delayed    int `json:"delayed"`
	TotalDelay int `json:"total_delay"`
	WorstDelay int `json:"worst_delay"`
}

var (
	Flights = weir.NewSource("flights", codec.JSON[Flight]())
	Daily   = weir.NewSink("daily", codec.JSON[Day]())
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	flights := weir.Read(p, Flights, weir.EventTime(func(f Flight) time.Time { return f.Date })).Check(hasOrigin)
	byOrigin := weir.KeyBy(flights, func(f Flight) string { return f.Origin })
	days := window.Aggregate("by-day", byOrigin, window.Tumbling(24*time.Hour), window.Fold((*Delays).add, (*Delays).merge))
	weir.Map(days, func(r window.Result[string, Delays]) Day {
		return Day{Origin: r.Key, Day: r.Start.Format(time.DateOnly), Delays: r.Value}
	}).To(Daily)
}

func hasOrigin(f Flight) error {
	if strings.TrimSpace(f.Origin) == "" {
		return errors.New("the flight has no origin")
	}
	return nil
}

const onTimeMinutes = 15

func (d *Delays) add(f Flight) {
	one := Delays{Flights: 1, TotalDelay: f.Delay, WorstDelay: f.Delay}
	if f.Delay > onTimeMinutes {
		one.Delayed = 1
	}
	d.merge(&one)
}

func (d *Delays) merge(other *Delays) {
	if other.Flights == 0 { // its worst delay of 0 would beat a negative one
		return
	}
	if d.Flights == 0 || other.WorstDelay > d.WorstDelay {
		d.WorstDelay = other.WorstDelay
	}
	d.Flights += other.Flights
	d.Delayed += other.Delayed
	d.TotalDelay += other.TotalDelay
}

func main() { app.Main("flights", Build) }
