package protoparse_test

import (
	"context"
	"log"
	"strings"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/protoparse"
	"github.com/weirstream/weir/spec"
)

func Example() {
	parser := protoparse.New(func(c *weir.Context[weir.NoKey, string], message *wrapperspb.StringValue) error {
		c.Emit("parsed: " + message.GetValue())
		return nil
	}).OnUnparsed(func(c *weir.Context[weir.NoKey, string], _ protoparse.Row, why error) error {
		c.Emit("unparsed: " + why.Error())
		return nil
	})
	build := func(p *weir.Pipeline) {
		rows := weir.Read(p, weir.NewSource("rows", codec.JSON[protoparse.Row]()))
		weir.ProcessFunc("parse", rows, parser.Process, weir.Uses(protoparse.Params)).To(weir.NewSink("texts", codec.Text()))
	}

	job, err := app.Start(context.Background(), "example", build, app.Config{
		Spec:  &spec.Spec{Sources: map[string]spec.Source{"rows": {From: "-"}}},
		Stdin: strings.NewReader(`{"data":"CgVoZWxsbw=="}` + "\n" + `{"data":null}`),
	})
	if err == nil {
		err = job.Wait()
	}
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// parsed: hello
	// unparsed: column "data" is null
}
