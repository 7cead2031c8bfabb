package window_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/window"
)

type Sale struct {
	Shop  string
	At    time.Time
	Cents int64
}

const sales = `
{"shop":"north","at":"2026-03-01T09:05:00Z","cents":300}
{"shop":"north","at":"2026-03-01T10:10:00Z","cents":900}
{"shop":"north","at":"2026-03-01T09:50:00Z","cents":450}
`

func cents(s Sale) int64 { return s.Cents }

// printAll runs a pipeline on the sales above, and prints its lines.
func printAll(describe func(byShop weir.KeyedStream[string, Sale]) weir.Stream[string]) {
	job, err := app.Start(context.Background(), "sales", func(p *weir.Pipeline) {
		all := weir.Read(p, weir.NewSource("sales", codec.JSON[Sale]()), weir.EventTime(func(s Sale) time.Time { return s.At }))
		describe(weir.KeyBy(all, func(s Sale) string { return s.Shop })).To(weir.NewSink("lines", codec.Text()))
	}, app.Config{Stdin: strings.NewReader(sales), Spec: &spec.Spec{Sources: map[string]spec.Source{"sales": {From: "-"}}}})
	if err == nil {
		err = job.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func describe(r window.Result[string, int64]) string {
	return fmt.Sprint(r.Key, " from ", r.Start.Format("15:04"), " to ", r.End.Format("15:04"), ": ", r.Value)
}

func ExampleAggregate() {
	printAll(func(byShop weir.KeyedStream[string, Sale]) weir.Stream[string] {
		return weir.Map(window.Aggregate("takings", byShop, window.Tumbling(time.Hour), window.Sum(cents)), describe)
	})
	// Output:
	// north from 09:00 to 10:00: 750
	// north from 10:00 to 11:00: 900
}

func ExampleSliding() {
	printAll(func(byShop weir.KeyedStream[string, Sale]) weir.Stream[string] {
		return weir.Map(window.Count("sales", byShop, window.Sliding(time.Hour, 30*time.Minute)), describe)
	})
	// Output:
	// north from 08:30 to 09:30: 1
	// north from 09:00 to 10:00: 2
	// north from 09:30 to 10:30: 2
	// north from 10:00 to 11:00: 1
}

func ExampleSession() {
	printAll(func(byShop weir.KeyedStream[string, Sale]) weir.Stream[string] {
		return weir.Map(window.Count("rushes", byShop, window.Session(30*time.Minute)), describe)
	})
	// Output:
	// north from 09:05 to 09:35: 1
	// north from 09:50 to 10:40: 2
}

func ExampleFold() {
	bigSales := window.Fold(func(n *int64, s Sale) {
		if s.Cents > 400 {
			*n++
		}
	}, func(n, other *int64) { *n += *other })

	printAll(func(byShop weir.KeyedStream[string, Sale]) weir.Stream[string] {
		return weir.Map(window.Aggregate("big-sales", byShop, window.Tumbling(12*time.Hour), bigSales), describe)
	})
	// Output:
	// north from 00:00 to 12:00: 2
}

func ExampleTrailing() {
	printAll(func(byShop weir.KeyedStream[string, Sale]) weir.Stream[string] {
		return weir.Map(window.Trailing("last-hour", byShop, time.Hour, window.Sum(cents)), func(t window.Trail[string, Sale, int64]) string {
			return fmt.Sprint("the hour up to ", t.Record.At.Format("15:04"), ": ", t.Value)
		})
	})
	// Output:
	// the hour up to 09:05: 300
	// the hour up to 09:50: 750
	// the hour up to 10:10: 1350
}
