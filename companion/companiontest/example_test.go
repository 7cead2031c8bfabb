package companiontest_test

import (
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/companion"
	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/weirtest"
)

func ExampleUse() {
	var t *testing.T // that of the test
	var (
		quiet  = weir.NewSource("quiet", codec.Text())
		loud   = weir.NewSink("loud", codec.Text())
		python = companion.Python("python", "shout.py")
	)
	build := func(p *weir.Pipeline) { companion.Process[string]("shout", weir.Read(p, quiet), python).To(loud) }

	r := weirtest.Run(t, build, companiontest.Use(t, python), weirtest.Input(quiet, "hello"))
	weirtest.Output(r, loud).InOrder("HELLO")
}
