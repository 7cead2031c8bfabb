package weirtest_test

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

func TestCodeOfTheSimulationPageIsInThisFile(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		content, err := os.ReadFile(path)
		equal(t, err, nil)
		return strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../docs/simulation.md"), -1)
	equal(t, len(blocks), 2)
	for _, block := range blocks {
		contains(t, read("simulate_guide_test.go"), block[1])
	}
}

func TestCountingSurvivesFaults(t *testing.T) {
	weirtest.Simulate(t, counting, weirtest.InputTo(words, 0, "a", "b", "a"), weirtest.InputTo(words, 1, "b", "a"))
}

type bankAPI interface {
	Charge(ctx context.Context, key string, cents int) error
}

var (
	Orders = weir.NewSource("orders", codec.JSON[int]())
	Bank   = weir.NewResource("bank", func(context.Context, struct{}) (bankAPI, error) { return nil, errBoom })
)

func charging(p *weir.Pipeline) {
	weir.ProcessFunc("charge", weir.Read(p, Orders), func(c *weir.Context[weir.NoKey, weir.None], cents int) error {
		return Bank.Get(c).Charge(c.Context(), c.ID(), cents)
	}, weir.Uses(Bank))
}

type fakeBank struct {
	run     *weirtest.Trial
	charges map[string]int
}

func (b *fakeBank) Charge(ctx context.Context, key string, cents int) error {
	b.charges[key] = cents
	return b.run.MayFail(ctx) // the charge is made, and the reply may be lost
}

func TestEachOrderIsChargedOnce(t *testing.T) {
	weirtest.Simulate(t, charging, weirtest.Input(Orders, 100, 250, 100), weirtest.EachRun(func(run *weirtest.Trial) {
		bank := &fakeBank{run, map[string]int{}}
		run.Use(weirtest.Fake(Bank).With(bank))
		run.Check(func() error {
			if orders := weirtest.Given(run, Orders); len(bank.charges) != len(orders) {
				return fmt.Errorf("%d charges for %d orders", len(bank.charges), len(orders))
			}
			return nil
		})
	}))
}
