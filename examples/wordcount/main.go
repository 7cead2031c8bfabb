// Wordcount gives, for each word that it reads, how often it has seen that word so far.
package main

import (
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
)

// A Count is one occurrence of a word, and which one it is.
type Count struct {
	Word  string `json:"word"`
	Count int64  `json:"count"`
}

var (
	Lines  = weir.NewSource("lines", codec.Text())
	Counts = weir.NewSink("counts", codec.JSON[Count]())

	seen = weir.NewValue[int64]("seen")
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	words := weir.FlatMap(weir.Read(p, Lines), strings.Fields)
	byWord := weir.KeyBy(words, func(word string) string { return word })
	weir.ProcessFunc("count", byWord, count, weir.Uses(seen)).To(Counts)
}

func count(c *weir.Context[string, Count], word string) error {
	n := seen.Mut(c)
	*n++
	c.Emit(Count{Word: word, Count: *n})
	return nil
}

func main() { app.Main("wordcount", Build) }
