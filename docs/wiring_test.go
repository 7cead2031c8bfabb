package docs_test

import (
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
)

type Factor struct{ By int }

var (
	Numbers = weir.NewSource("numbers", codec.JSON[int]())
	Results = weir.NewSink("results", codec.JSON[int]())
	factor  = weir.NewParams(Factor{By: 1})
)

func multiply(c *weir.Context[weir.NoKey, int], n int) error {
	c.Emit(n * factor.Get(c).By)
	return nil
}

func offerParts(p *weir.Pipeline) {
	weir.RegisterSource(p, Numbers)
	weir.RegisterSink(p, Results)
	weir.Register(p, "multiply", func(name string, in weir.Stream[int]) weir.Stream[int] {
		return weir.ProcessFunc(name, in, multiply, weir.Uses(factor))
	})
}

func TestTheSpecOnThePageMultipliesBy30(t *testing.T) {
	given, err := spec.Parse("wiring.md", []byte(blocksOf(t, "wiring.md", "yaml")[0]))
	if err != nil {
		t.Fatal(err)
	}
	weirtest.Output(weirtest.Run(t, offerParts, weirtest.Spec(given), weirtest.Input(Numbers, 1)), Results).InOrder(30)
}
