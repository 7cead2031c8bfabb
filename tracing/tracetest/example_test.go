package tracetest_test

import (
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/tracing/tracetest"
	"github.com/weirstream/weir/weirtest"
)

func ExampleRecorder() {
	var t *testing.T // that of the test
	in, out := weir.NewSource("in", codec.Text()), weir.NewSink("out", codec.Text())

	var spans tracetest.Recorder
	weirtest.Run(t, func(p *weir.Pipeline) { weir.Read(p, in).To(out) }, spans.Record(), weirtest.Input(in, "hello"))
	spans.WantTree(t, `
		read in
		  write out`)
}
