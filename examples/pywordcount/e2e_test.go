package main

import (
	"os"
	"strings"
	"testing"

	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/weirtest/e2e"
)

func TestWorkersCountRealTextOnceThroughFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs the compiler")
	}
	companiontest.SkipIfMissing(t)
	license, err := os.ReadFile("../../LICENSE")
	check(t, err)
	text, counts := strings.Repeat(string(license), 3), map[string]int64{}
	var want []Count
	for word := range strings.FieldsSeq(text) {
		counts[word]++
		want = append(want, Count{word, counts[word]})
	}
	c := e2e.Run(t, Build, weirtest.SpecFile("spec.yaml"), e2e.Workers(2), e2e.Faults(2),
		weirtest.Input(Lines, strings.Split(text, "\n")...))
	e2e.Output(c, Counts).PerKey(func(c Count) any { return c.Word }, want...)
}
