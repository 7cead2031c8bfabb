// Pywordcount is wordcount with the counting done by a Python function.
package main

import (
	"strings"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/companion"
)

// A Count is one occurrence of a word, and which one it is.
type Count struct {
	Word  string `json:"word"`
	Count int64  `json:"count"`
}

var (
	Lines  = weir.NewSource("lines", codec.Text())
	Counts = weir.NewSink("counts", codec.JSON[Count]())
	Python = companion.Python("python", "count.py")

	seen = weir.NewValue[string]("seen")
)

// Build wires the pipeline.
func Build(p *weir.Pipeline) {
	words := weir.FlatMap(weir.Read(p, Lines), strings.Fields)
	byWord := weir.KeyBy(words, func(word string) string { return word })
	companion.Process[Count]("count", byWord, Python, companion.State("seen", seen)).To(Counts)
}

func main() { app.Main("pywordcount", Build) }
