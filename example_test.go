package weir_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
)

func Example() {
	var (
		text   = weir.NewSource("text", codec.Text())
		counts = weir.NewSink("counts", codec.Text())
		seen   = weir.NewValue[int]("seen")
	)
	build := func(p *weir.Pipeline) {
		words := weir.KeyBy(weir.FlatMap(weir.Read(p, text), strings.Fields), strings.ToLower)
		weir.ProcessFunc("count", words, func(c *weir.Context[string, string], _ string) error {
			n := seen.Mut(c)
			if *n++; *n > 1 {
				c.Emit(fmt.Sprintf("%s: %d times", c.Key(), *n))
			}
			return nil
		}, weir.Uses(seen)).To(counts)
	}

	job, err := app.Start(context.Background(), "repeats", build, app.Config{
		Spec:  &spec.Spec{Sources: map[string]spec.Source{"text": {From: "-"}}},
		Stdin: strings.NewReader("The cat\nthe dog and the bird\n"), Stdout: os.Stdout,
	})
	if err == nil {
		err = job.Wait()
	}
	if err != nil {
		fmt.Println(err)
	}
	// Output:
	// the: 2 times
	// the: 3 times
}
