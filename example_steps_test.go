package weir_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
)

var (
	textIn  = weir.NewSource("in", codec.Text())
	textOut = weir.NewSink("out", codec.Text())
)

// printOutput runs a pipeline on some text, with a spec in YAML.
func printOutput(build func(*weir.Pipeline), yaml, text string) {
	settings, err := spec.Parse("spec.yaml", []byte("sources: {in: {from: '-'}}\n"+yaml))
	var job *app.Job
	if err == nil {
		job, err = app.Start(context.Background(), "example", build, app.Config{Spec: settings, Stdin: strings.NewReader(text), Stdout: os.Stdout})
	}
	if err == nil {
		err = job.Wait()
	}
	if err != nil {
		fmt.Println(err)
	}
}

// A phrasebook stands for the client of a service.
type phrasebook map[string]string

func (p phrasebook) Translate(_ context.Context, word string) (string, error) {
	if translated, ok := p[word]; ok {
		return translated, nil
	}
	return "", fmt.Errorf("%q is unknown", word)
}

var dutch = weir.NewResource("dutch", func(context.Context, struct{}) (phrasebook, error) {
	return phrasebook{"cat": "kat", "dog": "hond"}, nil
})

func ExampleCall() {
	printOutput(func(p *weir.Pipeline) {
		weir.Call("translate", weir.Read(p, textIn), dutch, phrasebook.Translate,
			weir.CallSettings{Concurrency: 8, Attempts: 1},
			weir.Fallback(func(_ string, why error) string { return why.Error() }),
		).To(textOut)
	}, "", "cat\nemu\ndog\n")
	// Output:
	// kat
	// "emu" is unknown
	// hond
}

func ExampleLookup() {
	printOutput(func(p *weir.Pipeline) {
		byWord := weir.KeyBy(weir.Read(p, textIn), strings.ToLower)
		weir.Lookup("translate", byWord, dutch, phrasebook.Translate,
			func(word, translated string) string { return word + " is " + translated },
			weir.CallSettings{Cache: time.Hour},
		).To(textOut)
	}, "", "Cat\nCAT\n")
	// Output:
	// Cat is kat
	// CAT is kat
}

var mentions = weir.NewValue[int]("mentions")

type mentionCounter struct{}

func (mentionCounter) Process(c *weir.Context[string, string], _ string) error {
	*mentions.Mut(c)++
	return nil
}

func (mentionCounter) OnVisit(c *weir.Context[string, string]) error {
	if n, _ := mentions.Get(c); c.Ending() {
		c.Emit(fmt.Sprint(c.Key(), " ", n))
	}
	return nil
}

// The last pass reports each key's final state.
func ExampleVisitEvery() {
	printOutput(func(p *weir.Pipeline) {
		byWord := weir.KeyBy(weir.Read(p, textIn), strings.ToLower)
		weir.Process("count", byWord, func() mentionCounter { return mentionCounter{} },
			weir.Uses(mentions), weir.VisitEvery(time.Hour)).To(textOut)
	}, "", "cat\ndog\ncat\n")
	// Unordered output:
	// cat 2
	// dog 1
}

func ExampleRegister() {
	printOutput(func(p *weir.Pipeline) {
		weir.RegisterSource(p, textIn)
		weir.RegisterSink(p, textOut)
		weir.Register(p, "split", func(_ string, in weir.Stream[string]) weir.Stream[string] { return weir.FlatMap(in, strings.Fields) })
		weir.Register(p, "shout", func(_ string, in weir.Stream[string]) weir.Stream[string] { return weir.Map(in, strings.ToUpper) })
	}, `
steps:
  words: {function: split, inputs: [in]}
  loud:  {function: shout, inputs: [words]}
sinks:
  out: {inputs: [loud]}`, "good dog\n")
	// Output:
	// GOOD
	// DOG
}
