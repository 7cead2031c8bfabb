package companion_test

import (
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/companion"
)

// The script, shout.py, is:
//
//	from yt.yt.flow.library.python.companion import Pipeline
//
//	pipeline = Pipeline()
//
//	@pipeline.computation("shout")
//	def shout(message, output, ctx):
//	    loud = message.payload["value"].upper()
//	    output.add_message(ctx.message_builder("output").set("value", loud).finish())
//
//	pipeline.run()
func Example() {
	var (
		quiet  = weir.NewSource("quiet", codec.Text())
		loud   = weir.NewSink("loud", codec.Text())
		python = companion.Python("python", "shout.py")
	)
	app.Main("shout", func(p *weir.Pipeline) {
		companion.Process[string]("shout", weir.Read(p, quiet), python).To(loud)
	})
}

// A function that was written for Flow keeps its own names for everything.
func ExampleProcess() {
	type (
		Payment struct {
			Card  string    `json:"card"`
			Cents int64     `json:"cents"`
			At    time.Time `json:"at"`
		}
		Limits struct {
			MaxCents int64 `json:"max_cents"`
		}
		Total struct {
			Cents int64 `json:"cents"`
		}
	)
	var (
		payments = weir.NewSource("payments", codec.JSON[Payment]())
		accepted = weir.NewSink("accepted", codec.JSON[Payment]())
		refused  = weir.NewSink("refused", codec.JSON[Payment]())
		python   = companion.Python("python", "rules.py")
		refusals = weir.NewOutput[Payment]("refusals")
	)
	app.Main("rules", func(p *weir.Pipeline) {
		read := weir.Read(p, payments, weir.EventTime(func(p Payment) time.Time { return p.At }))
		out := companion.Process[Payment]("rules", weir.KeyBy(read, func(p Payment) string { return p.Card }), python,
			companion.Computation("limit_checker"),
			companion.Streams("payments", "accepted"), companion.Output("refused", refusals),
			companion.Columns("card", "value"),
			companion.Params(weir.NewParams(Limits{MaxCents: 50_000})),
			companion.State("recent-payments", weir.NewValue[string]("recent").WithTTL(time.Hour)),
			companion.ExternalState("/totals", weir.NewValue[Total]("totals").External()))
		out.To(accepted)
		refusals.Of(out).To(refused)
	})
}
