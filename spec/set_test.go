package spec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir/spec"
)

func TestSetChangesOneSetting(t *testing.T) {
	s := parse(t, sample(t), "Sources.FLIGHTS.max_delay=0", "runtime.tasks=8", "sinks.new.to=-", "resources.api.URL=x")
	want := parse(t, sample(t))
	want.Sources["flights"] = spec.Source{From: "data/flights-*.jsonl", MaxDelay: new(time.Duration), Finite: true}
	want.Runtime.Tasks = 8
	want.Sinks["new"] = spec.Sink{To: "-"}
	want.Resources["api"]["url"] = "x"
	wantEqual(t, s, want)
}

func TestSetKeepsTextExactly(t *testing.T) {
	for _, text := range []string{"007", "a: b", "yes", "#x", "", " a ", "null", "~", "[a]", "{", "'a'", "${HOME}", "*a", "1.0", "a\nb"} {
		s := parse(t, sample(t), "id="+text, "steps.rule.params.code="+text)
		var got params
		wantError(t, s.DecodeParams("rule", &got), "")
		wantEqual(t, []string{s.ID, got.Code}, []string{text, text})
	}
}

func TestSetParameters(t *testing.T) {
	for _, c := range []struct {
		file      string
		overrides string
		want      params
	}{
		{"MAX: 1", "max=2", params{Max: 2}},
		{"", "max=2;Max=3", params{Max: 3}},
		{"airports: [AMS]", "airports=[007, 'a, b']", params{Airports: []string{"007", "a, b"}}},
		{"airports: [AMS]", "airports=[]", params{Airports: []string{}}},
		{"limits: {eu: 1}", "limits={us: 2}", params{Limits: map[string]int{"us": 2}}},
		{"limits: {eu: 1}", "limits.us=2", params{Limits: map[string]int{"eu": 1, "us": 2}}},
		{"retry: {tries: 1}", "retry.wait=1s", params{Retry: &retry{time.Second, 1}}},
		{"retry: ~", "retry.wait=1s", params{Retry: &retry{Wait: time.Second}}},
		{"", "retry={tries: 1};retry.wait=1s", params{Retry: &retry{time.Second, 1}}},
		{"retry: &r {tries: 1}, routes: [*r]", "retry.tries=2", params{Retry: &retry{Tries: 2}, Routes: []retry{{Tries: 1}}}},
		{"", "extra.a=1;extra.b=[x];extra.c=a: b", params{Extra: map[string]any{"a": 1, "b": []any{"x"}, "c": "a: b"}}},
	} {
		t.Run(c.overrides, func(t *testing.T) {
			var overrides []string
			for override := range strings.SplitSeq(c.overrides, ";") {
				overrides = append(overrides, "steps.rule.params."+override)
			}
			var got params
			wantError(t, parseParams(t, c.file, overrides...).DecodeParams("rule", &got), "")
			wantEqual(t, got, c.want)
		})
	}
}

func TestSetIntoValuesBuiltInGo(t *testing.T) {
	held := &retry{Tries: 3}
	s := withParams(spec.Values{"retry": held})
	s.Runtime.Epoch = -1 // not this override's fault
	wantError(t, s.Set("steps.rule.params.retry.wait", "1s"), "")
	var got params
	wantError(t, s.DecodeParams("rule", &got), "")
	wantEqual(t, []*retry{got.Retry, held}, []*retry{{time.Second, 3}, {Tries: 3}})
}

func TestSetErrors(t *testing.T) {
	for _, c := range []struct{ path, value, want string }{
		{"", "1", `--set: the path is empty; write PATH=VALUE, as in runtime.tasks=4`},
		{"runtime..tasks", "1", `--set runtime..tasks: the path has an empty part; join keys with single dots, as in runtime.tasks`},
		{"runtime.task", "1", `--set runtime.task: unknown key "task"; did you mean "tasks"?`},
		{"runtime.tasks", "", `--set runtime.tasks: want a whole number, got ""`},
		{"runtime.tasks", "-1", `--set runtime.tasks: must not be negative; give 0 or more, or leave it out for the default`},
		{"runtime.tasks.max", "1", `--set runtime.tasks.max: runtime.tasks has no keys; set it as a whole`},
		{"sources.flights.max_delay", "5", `--set sources.flights.max_delay: want a duration such as 500ms, 30s or 1h30m, got "5"; it has no unit, so add ms, s, m or h`},
		{"sources.flights", "a.csv", `--set sources.flights: this is a group of settings; set one of them, as in sources.flights.from`},
		{"steps", "{}", `--set steps: this is a group of settings; set one of them, as in steps.NAME.params.KEY`},
		{"resources.api", "hunter2", `--set resources.api: this is a group of settings; set one of them, as in resources.api.KEY`},
		{"steps.rule.max", "1", `--set steps.rule.max: unknown key "max"; the nearest is "state", and the known keys are params, state, visitor, function, inputs`},
		{"steps.rule.params.airports.0", "LHR", `--set steps.rule.params.airports.0: steps.rule.params.airports has no keys; set it as a whole`},
	} {
		t.Run(c.path+"="+c.value, func(t *testing.T) {
			s := parse(t, sample(t))
			wantError(t, s.Set(c.path, c.value), c.want)
			wantEqual(t, s, parse(t, sample(t)))
		})
	}
}

func TestSetErrorsFoundWhenDecoding(t *testing.T) {
	s := parseParams(t, "max: x", "steps.rule.params.airports=a,b", "steps.rule.params.limits={a: 1, A: 2}", "steps.rule.params.rat=1")
	wantError(t, s.DecodeParams("rule", &params{}), `s.yaml:3: steps.rule.params.max: want a whole number, got "x"
--set steps.rule.params.airports: want a list such as [a, b], in YAML with the brackets, got "a,b"
--set steps.rule.params.limits: duplicate key "A": it is already given as "a", and letter case does not count; keep one of them
--set steps.rule.params.rat: unknown key "rat"; did you mean "rate"?`)
}

func FuzzParseAndSet(f *testing.F) {
	f.Add(sample(f), "steps.rule.params.retry.wait", "1s")
	f.Add("steps: {rule: {params: &p {extra: {<<: {a: [1]}}}}}\nresources: {api: *p}", "steps.rule.params.limits", "{a: 1}")
	f.Add("id: ${A:-$${}}\n---\n\t", "runtime.state_budget", "1.5GiB")
	f.Fuzz(func(t *testing.T, text, path, value string) {
		s, err := spec.Parse("s.yaml", []byte(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "s.yaml:") {
				t.Fatalf("an error has no line: %v", err)
			}
			s = &spec.Spec{}
		}
		before := s.Clone()
		if s.Set(path, value) != nil {
			wantEqual(t, s, before)
		}
		_ = s.DecodeParams("rule", &params{})
		_ = s.DecodeResource("api", &params{})
		if resolved, err := s.Resolve(declared); err == nil {
			again, err := resolved.Resolve(declared)
			wantError(t, err, "")
			wantEqual(t, again, resolved)
		}
	})
}
