package main

import (
	"testing"
	"time"

	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/weirtest"
)

func march(day, hour int) time.Time { return time.Date(2024, 3, day, hour, 0, 0, 0, time.UTC) }

func fromAMS(date time.Time, delay int) Flight {
	return Flight{Date: date, Delay: delay, Origin: "AMS"}
}

func TestDelaysAddUpTheSameWhereverTheyAreSplit(t *testing.T) {
	for want, delays := range map[Delays][]int{
		{Flights: 3, Delayed: 1, TotalDelay: 26, WorstDelay: 16}:  {15, 16, -5},
		{Flights: 3, Delayed: 0, TotalDelay: -16, WorstDelay: -3}: {-9, -3, -4},
	} {
		for split := range len(delays) + 1 {
			var parts [2]Delays
			for i, delay := range delays {
				if i < split {
					parts[0].add(Flight{Delay: delay})
				} else {
					parts[1].add(Flight{Delay: delay})
				}
			}
			parts[0].merge(&parts[1])
			equal(t, parts[0], want)
		}
	}
}

func TestWorstOfEarlyFlightsIsNegative(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.SpecFile("spec.yaml"),
		weirtest.InputTo(Flights, 0, fromAMS(march(1, 8), -9)), weirtest.InputTo(Flights, 1, fromAMS(march(1, 9), -3)))
	weirtest.Output(r, Daily).InOrder(Day{"AMS", "2024-03-01", Delays{Flights: 2, TotalDelay: -12, WorstDelay: -3}})
}

func TestDaysAreThoseOfUTC(t *testing.T) {
	evening := time.Date(2024, 3, 1, 20, 0, 0, 0, time.FixedZone("", -5*60*60))
	r := weirtest.Run(t, Build, weirtest.Input(Flights, fromAMS(evening, 0)))
	weirtest.Output(r, Daily).InOrder(Day{"AMS", "2024-03-02", Delays{Flights: 1}})
}

func TestDayClosesAfterTheMaxDelayAndThenTakesNoMore(t *testing.T) {
	r := weirtest.Start(t, Build, weirtest.Set("sources.flights.max_delay", time.Hour))
	weirtest.Send(r, Flights, fromAMS(march(2, 0), 0), fromAMS(march(1, 23), 20))
	weirtest.Output(r, Daily).Empty()

	r.Crash()
	weirtest.Send(r, Flights, fromAMS(march(2, 1), 0), fromAMS(march(1, 22), 99))
	weirtest.Output(r, Daily).InOrder(Day{"AMS", "2024-03-01", Delays{Flights: 1, Delayed: 1, TotalDelay: 20, WorstDelay: 20}})
	r.DeadLetters().Reasons(deadletter.Late)
}

func TestFlightWithNoDateOrNoOriginIsADeadLetter(t *testing.T) {
	r := weirtest.Run(t, Build, weirtest.Input(Flights, Flight{Origin: "AMS"}, Flight{Date: march(1, 8)}, Flight{Date: march(1, 8), Origin: " "}))
	weirtest.Output(r, Daily).Empty()
	r.DeadLetters().Reasons(deadletter.BadTime, deadletter.Rejected, deadletter.Rejected)
}
