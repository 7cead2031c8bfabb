package app_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
)

var (
	quiet = weir.NewSource("quiet", codec.Text())
	loud  = weir.NewSink("loud", codec.Text())
)

func shout(p *weir.Pipeline) { weir.Map(weir.Read(p, quiet), strings.ToUpper).To(loud) }

func ExampleMain() {
	// The whole of func main. Try: shout run --source quiet=notes.txt
	app.Main("shout", shout)
}

func ExampleStart() {
	job, err := app.Start(context.Background(), "shout", shout, app.Config{
		Spec:  &spec.Spec{Sources: map[string]spec.Source{"quiet": {From: "-"}}},
		Stdin: strings.NewReader("hello\n"),
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := job.Wait(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(job.Status().Run.Written)
	// Output:
	// HELLO
	// map[loud:1]
}

// With a state folder, each run takes only what is new.
func ExampleStart_caughtUp() {
	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	input := filepath.Join(folder, "quiet.txt")
	config := app.Config{
		State: filepath.Join(folder, "state"),
		Until: app.UntilCaughtUp,
		Spec: &spec.Spec{
			Sources: map[string]spec.Source{"quiet": {From: input}},
			Sinks:   map[string]spec.Sink{"loud": {To: filepath.Join(folder, "loud.txt")}},
		},
	}
	for _, text := range []string{"one\ntwo\n", "one\ntwo\nthree\n"} {
		if err := os.WriteFile(input, []byte(text), 0o600); err != nil {
			log.Fatal(err)
		}
		job, err := app.Start(context.Background(), "shout", shout, config)
		if err != nil {
			log.Fatal(err)
		}
		if err := job.Wait(); err != nil {
			log.Fatal(err)
		}
		status := job.Status()
		fmt.Println("read", status.Run.Read.Sum(), "of", status.Total.Read.Sum())
	}
	_ = os.RemoveAll(folder)
	// Output:
	// read 2 of 2
	// read 1 of 3
}

func ExampleValidate() {
	err := app.Validate("shout", shout, app.Config{
		Spec: &spec.Spec{Sinks: map[string]spec.Sink{"lout": {To: "-"}}},
	})
	if mistake, ok := errors.AsType[*app.UsageError](err); ok {
		fmt.Println(mistake)
	}
	// Output:
	// spec: the pipeline has no sink named "lout"; did you mean "loud"?
}
