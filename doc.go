// Package weir builds stateful stream pipelines whose tests run the production engine.
//
// A pipeline is a function that wires sources, steps and sinks together:
//
//	var (
//		Lines  = weir.NewSource("lines", codec.Text())
//		Counts = weir.NewSink("counts", codec.JSON[Count]())
//		seen   = weir.NewValue[int64]("seen")
//	)
//
//	func Build(p *weir.Pipeline) {
//		words := weir.FlatMap(weir.Read(p, Lines), strings.Fields)
//		byWord := weir.KeyBy(words, func(word string) string { return word })
//		weir.ProcessFunc("count", byWord, count, weir.Uses(seen)).To(Counts)
//	}
//
// Package app runs it, and package weirtest tests it. Wrong element types do not compile. Every
// other wiring mistake is reported before the first record, all at once, with its file and line.
//
// Handles such as a [Source], a [Sink] or a [Value] hold no data and never change, so they can be
// package variables that any number of pipelines and tests share.
//
// Records pass between steps by reference and in batches, and steps run on several cores.
// So a record is never changed once it has been read or emitted, and a function that is given to
// [Map], [KeyBy] and the like must be safe for concurrent use.
package weir
