package spec_test

import (
	"fmt"
	"log"
	"time"

	"github.com/weirstream/weir/spec"
)

func Example() {
	s, err := spec.Parse("delays.yaml", []byte(`
sources:
  Flights:
    from: ${FLIGHTS_FOLDER:-data}/*.jsonl
    max_delay: 90s
`))
	if err != nil {
		log.Fatal(err)
	}
	if err := s.Set("runtime.state_budget", "2GB"); err != nil {
		log.Fatal(err)
	}
	s, err = s.Resolve(spec.Names{Sources: []string{"flights"}})
	if err != nil {
		log.Fatal(err)
	}
	flights := s.Sources["flights"]
	fmt.Println(flights.From, flights.MaxDelay, flights.MaxAhead, s.Runtime.StateBudget)
	// Output: data/*.jsonl 1m30s 1h0m0s 2GB
}

func ExampleParse_errors() {
	_, err := spec.Parse("delays.yaml", []byte(`runtime:
  task: 4
  epoch: 5
`))
	fmt.Println(err)
	// Output:
	// delays.yaml:2: runtime: unknown key "task"; did you mean "tasks"?
	// delays.yaml:3: runtime.epoch: want a duration such as 500ms, 30s or 1h30m, got "5"; it has no unit, so add ms, s, m or h
}

func ExampleSpec_DecodeParams() {
	type Limits struct {
		Max       int
		CoolDown  time.Duration
		Countries []string
	}
	s := &spec.Spec{Steps: map[string]spec.Step{
		"rule": {Params: spec.Values{"cool_down": time.Minute}},
	}}
	if err := s.Set("steps.rule.params.countries", "[NL, NO]"); err != nil {
		log.Fatal(err)
	}
	limits := Limits{Max: 5}
	if err := s.DecodeParams("rule", &limits); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", limits)
	// Output: {Max:5 CoolDown:1m0s Countries:[NL NO]}
}
