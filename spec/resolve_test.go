package spec_test

import (
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/weirstream/weir/spec"
)

func TestResolveFillsDefaults(t *testing.T) {
	s, err := (*spec.Spec)(nil).Resolve(declared)
	wantError(t, err, "")
	wantEqual(t, s, &spec.Spec{
		Sources: map[string]spec.Source{"flights": {MaxAhead: time.Hour}},
		Runtime: spec.Runtime{
			Tasks: min(runtime.GOMAXPROCS(0), 256), StateBudget: 256 << 20, Epoch: time.Second,
			IdleEpoch: 100 * time.Millisecond, EpochBytes: 64 << 20, StopTimeout: 30 * time.Second, HangTimeout: 5 * time.Minute,
		},
		Kafka: spec.Kafka{
			ConnectTimeout: 10 * time.Second, SessionTimeout: 10 * time.Second, TransactionTimeout: 4 * time.Second,
		},
	})
}

func TestResolveCapsDefaultTasks(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(300))
	s, err := new(spec.Spec).Resolve(spec.Names{})
	wantError(t, err, "")
	wantEqual(t, s.Runtime.Tasks, 256)
}

func TestResolveRespellsACopy(t *testing.T) {
	const text = "sources: {FLIGHTS: {max_ahead: 1m}}\nsinks: {alerts: {to: x}}\nruntime: {tasks: 256}"
	original := parse(t, text)
	s, err := original.Resolve(spec.Names{Sources: []string{"flights"}, Sinks: []string{"Alerts"}})
	wantError(t, err, "")
	wantEqual(t, s.Sources, map[string]spec.Source{"flights": {MaxAhead: time.Minute}})
	wantEqual(t, s.Sinks, map[string]spec.Sink{"Alerts": {To: "x"}})
	wantEqual(t, s.Runtime.Tasks, 256)
	wantEqual(t, original, parse(t, text))
}

func TestResolveUndeclaredNames(t *testing.T) {
	s := parse(t, "steps:\n  rule:\nsinks:\n  out:\nsources:\n  flihgts:", "resources.ap.url=x")
	_, err := s.Resolve(spec.Names{Sources: declared.Sources, Sinks: []string{"seen", "alerts"}, Resources: declared.Resources})
	wantError(t, err, `s.yaml:2: the pipeline has no step named "rule"; it declares none, so remove this one
s.yaml:4: the pipeline has no sink named "out"; it declares alerts, seen
s.yaml:6: the pipeline has no source named "flihgts"; did you mean "flights"?
--set resources.ap.url: the pipeline has no resource named "ap"; did you mean "api"?`)
}

func TestResolveChecksGoCode(t *testing.T) {
	s := &spec.Spec{
		Sources: map[string]spec.Source{"flights": {MaxDelay: new(-time.Second)}, "Flights": {}},
		Steps:   map[string]spec.Step{"rule": {Params: spec.Values{"max": -1}}},
		Runtime: spec.Runtime{Tasks: 257, EpochBytes: -1},
	}
	_, err := s.Resolve(declared)
	wantError(t, err, `spec: runtime.epoch_bytes: must not be negative; give 0 or more, or leave it out for the default
spec: runtime.tasks: must be at most 256; lower it, or leave it out for the default
spec: sources.flights.max_delay: must not be negative; give 0 or more, or leave it out for the default
spec: sources: duplicate key "flights": it is already given as "Flights", and letter case does not count; keep one of them`)
}

func TestCloneSharesNothing(t *testing.T) {
	build := func() *spec.Spec {
		s := parse(t, sample(t))
		s.Resources["api"]["routes"] = []*retry{{Tries: 1}}
		return s
	}
	original := build()
	clone := original.Clone()
	wantEqual(t, clone, original)

	*clone.Sources["flights"].MaxDelay = 0
	clone.Steps["rule"].Params["airports"].([]any)[0] = "LHR"
	clone.Steps["rule"].Params["retry"].(map[string]any)["wait"] = "9s"
	clone.Resources["api"]["routes"].([]*retry)[0].Tries = 9
	clear(clone.Sinks)
	wantEqual(t, original, build())
	wantEqual(t, (*spec.Spec)(nil).Clone(), &spec.Spec{})
}

func TestCloneKeepsHandles(t *testing.T) {
	pattern := regexp.MustCompile("a")
	if withParams(spec.Values{"p": pattern}).Clone().Steps["rule"].Params["p"] != pattern {
		t.Error("a value with unexported state was copied")
	}
}

func BenchmarkResolve(b *testing.B) {
	for name, s := range map[string]*spec.Spec{"nil": nil, "small": withParams(spec.Values{"max": 5})} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.Resolve(declared); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
