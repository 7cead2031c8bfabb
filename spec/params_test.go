package spec_test

import (
	"log/slog"
	"math/big"
	"net/netip"
	"testing"
	"time"

	"github.com/weirstream/weir/spec"
)

type retry struct {
	Wait  time.Duration
	Tries int
}

type params struct {
	Max      int
	Small    int8
	Count    uint16
	Rate     float64
	Ratio    float32
	Code     string
	On       bool
	Since    time.Time
	Buffer   spec.Bytes
	Level    slog.Level
	Airports []string
	Pair     [2]int
	Limits   map[string]int
	Names    map[int]string
	Retry    *retry
	Routes   []retry
	Key      []byte
	Extra    any
	Hook     func()
}

func withParams(values spec.Values) *spec.Spec {
	return &spec.Spec{Steps: map[string]spec.Step{"rule": {Params: values}}}
}

func parseParams(t *testing.T, flow string, overrides ...string) *spec.Spec {
	t.Helper()
	return parse(t, "steps:\n  rule:\n    params: {"+flow+"}", overrides...)
}

func TestDecodeParams(t *testing.T) {
	t.Setenv("N", "007")
	for flow, want := range map[string]params{
		"max: -5, small: 0x7f, count: 1_000":  {Max: -5, Small: 127, Count: 1000},
		"max: 010, count: 1e3, small: 5.0":    {Max: 10, Count: 1000, Small: 5},
		"rate: 2, ratio: .5, on: Yes":         {Rate: 2, Ratio: 0.5, On: true},
		"code: 1.10":                          {Code: "1.10"},
		"code: no":                            {Code: "no"},
		"code: '${N}', max: '${N}'":           {Code: "007", Max: 7},
		"since: 2026-01-31 09:00:00":          {Since: time.Date(2026, 1, 31, 9, 0, 0, 0, time.UTC)},
		"buffer: 1.5 KiB, level: warn":        {Buffer: 1536, Level: slog.LevelWarn},
		"airports: [NO, 1.0], pair: [1, 2]":   {Airports: []string{"NO", "1.0"}, Pair: [2]int{1, 2}},
		"limits: {EU: 1}, names: {1: a}":      {Limits: map[string]int{"EU": 1}, Names: map[int]string{1: "a"}},
		"RETRY: {Wait: 1 h 30 m}":             {Retry: &retry{Wait: 90 * time.Minute}},
		"routes: [{tries: 2}], key: abc":      {Routes: []retry{{Tries: 2}}, Key: []byte("abc")},
		"extra: {a: [1, 1.5, 007, true, ~]}":  {Extra: map[string]any{"a": []any{1, 1.5, "007", true, nil}}},
		"retry: ~, max: null, airports: null": {},
	} {
		t.Run(flow, func(t *testing.T) {
			var got params
			wantError(t, parseParams(t, flow).DecodeParams("rule", &got), "")
			wantEqual(t, got, want)
		})
	}
}

func TestDecodeParamsErrors(t *testing.T) {
	t.Setenv("SECRET", "hunter2")
	for _, c := range []struct{ flow, want string }{
		{"mx: 1", `s.yaml:3: steps.rule.params: unknown key "mx"; did you mean "max"?`},
		{"retry: {wiat: 1s}", `s.yaml:3: steps.rule.params.retry: unknown key "wiat"; did you mean "wait"?`},
		{"max: 1.5", `s.yaml:3: steps.rule.params.max: want a whole number, got "1.5"`},
		{"max: 1.000", `s.yaml:3: steps.rule.params.max: want a whole number, got "1.000"; leave out the thousands separators`},
		{"small: 300", `s.yaml:3: steps.rule.params.small: want a whole number, got "300"; it must be from -128 to 127`},
		{"count: -1", `s.yaml:3: steps.rule.params.count: want a whole number, got "-1"; it must be from 0 to 65535`},
		{"ratio: 1e40", `s.yaml:3: steps.rule.params.ratio: want a number such as 1.5, got "1e40"; it is beyond the range of a float32`},
		{"since: 01/02/2026", `s.yaml:3: steps.rule.params.since: want a time such as 2026-01-31 or 2026-01-31T09:00:00Z, got "01/02/2026"`},
		{"level: loud", `s.yaml:3: steps.rule.params.level: want a valid slog.Level, got "loud": slog: level string "loud": unknown name`},
		{"level: '${SECRET}'", `s.yaml:3: steps.rule.params.level: want a valid slog.Level, got the value of ${SECRET}`},
		{"airports: AMS", `s.yaml:3: steps.rule.params.airports: want a list such as [a, b], got a single value`},
		{"airports: [AMS, ~]", `s.yaml:3: steps.rule.params.airports[1]: want text, got nothing`},
		{"pair: [1]", `s.yaml:3: steps.rule.params.pair: want a list of 2 items, got 1`},
		{"names: {x: a}", `s.yaml:3: steps.rule.params.names: want a whole number, got "x"`},
		{"routes: [{wait: 5}]", `s.yaml:3: steps.rule.params.routes[0].wait: want a duration such as 500ms, 30s or 1h30m, got "5"; it has no unit, so add ms, s, m or h`},
		{"hook: x", `s.yaml:3: steps.rule.params.hook: a spec cannot give a Go func(); remove the key and set the field in code`},
	} {
		t.Run(c.flow, func(t *testing.T) {
			wantError(t, parseParams(t, c.flow).DecodeParams("rule", &params{}), c.want)
		})
	}
}

func TestFieldKeys(t *testing.T) {
	type Common struct{ Region, Zone string }
	type inner struct{ Depth int }
	type keys struct {
		*Common
		inner
		Zone     int
		A        int `yaml:"from_yaml" json:"ignored"`
		B        int `yaml:",omitempty" json:"fromJSON,omitempty"`
		Skipped  int `json:"-"`
		HTTPPort int
		UserIDs  int
		S3Bucket int
	}
	wantError(t, parseParams(t, "skipped: 1").DecodeParams("rule", &keys{}), `s.yaml:3: steps.rule.params: unknown key "skipped"; the nearest is "zone", and the known keys are zone, from_yaml, fromJSON, http_port, user_ids, s3_bucket, region, depth`)

	shared := &Common{Region: "us"}
	got := keys{Common: shared}
	wantError(t, parseParams(t, "region: eu, zone: 1, depth: 2, fromjson: 3").DecodeParams("rule", &got), "")
	wantEqual(t, []any{got.Region, got.Zone, got.Depth, got.B, shared.Region}, []any{"eu", 1, 2, 3, "us"})
}

func TestSeveralStructsOrNone(t *testing.T) {
	s := parseParams(t, "max: 1, wait: 2s")
	var first struct{ Max int }
	var second struct {
		Max  string
		Wait time.Duration
	}
	wantError(t, s.DecodeParams("rule", &first), `s.yaml:3: steps.rule.params: unknown key "wait"; the only known key is "max"`)
	wantEqual(t, first.Max, 0)

	wantError(t, s.DecodeParams("rule", &first, &second), "")
	wantEqual(t, []any{first.Max, second.Max, second.Wait}, []any{1, "1", 2 * time.Second})

	wantError(t, s.DecodeParams("rule"), `s.yaml:3: steps.rule.params: unknown key "max"; no keys are taken here, so remove it
s.yaml:3: steps.rule.params: unknown key "wait"; no keys are taken here, so remove it`)
	wantError(t, s.DecodeParams("rule", first), `spec: steps.rule.params: cannot decode into struct { Max int }; pass a non-nil pointer to a struct`)
	wantError(t, s.DecodeParams("other"), "")
	wantError(t, (*spec.Spec)(nil).DecodeParams("rule", &first), "")
}

func TestDefaultsAreNeverWrittenThrough(t *testing.T) {
	type config struct {
		Airports []string
		Limits   map[string]int
		Retries  map[string]*retry
		Retry    *retry
		Big      *big.Int
	}
	newDefaults := func() config {
		return config{
			Airports: []string{"AMS", "SFO"},
			Limits:   map[string]int{"eu": 1, "us": 2},
			Retries:  map[string]*retry{"a": {Tries: 3}},
			Retry:    &retry{Tries: 3},
		}
	}
	defaults := newDefaults()
	defaults.Big = big.NewInt(1000)
	got := defaults
	s := parseParams(t, "airports: [LHR], limits: {EU: 9, uk: 3}, retries: {a: {wait: 1s}}, retry: {wait: 1s}, big: 5")
	wantError(t, s.DecodeParams("rule", &got), "")

	wantEqual(t, []int64{defaults.Big.Int64(), got.Big.Int64()}, []int64{1000, 5})
	defaults.Big, got.Big = nil, nil
	wantEqual(t, defaults, newDefaults())
	wantEqual(t, got, config{
		Airports: []string{"LHR"},
		Limits:   map[string]int{"eu": 9, "us": 2, "uk": 3},
		Retries:  map[string]*retry{"a": {time.Second, 3}},
		Retry:    &retry{time.Second, 3},
	})
}

func TestValuesBuiltInGo(t *testing.T) {
	now := time.Now()
	airports := []string{"AMS"}
	var got params
	wantError(t, withParams(spec.Values{
		"MAX": int64(5), "count": 2e3, "rate": 1, "since": &now, "buffer": 4096, "level": "warn", "code": nil,
		"airports": airports, "pair": []any{1, "2"}, "limits": spec.Values{"eu": 1}, "extra": retry{Tries: 1},
		"retry": retry{Tries: 2}, "routes": []spec.Values{{"wait": time.Second}},
	}).DecodeParams("rule", &got), "")
	airports[0] = "changed"
	wantEqual(t, got, params{
		Max: 5, Count: 2000, Rate: 1, Since: now, Buffer: 4096, Level: slog.LevelWarn,
		Airports: []string{"AMS"}, Pair: [2]int{1, 2}, Limits: map[string]int{"eu": 1}, Extra: retry{Tries: 1},
		Retry: &retry{Tries: 2}, Routes: []retry{{Wait: time.Second}},
	})

	wantError(t, withParams(spec.Values{
		"max": time.Second, "small": 300, "count": 1.5, "retry": spec.Values{"wait": 5}, "code": func() {}, "on": true, "ON": true,
	}).DecodeParams("rule", &got), `spec: steps.rule.params.code: want text, got a Go func()
spec: steps.rule.params.count: want a whole number, got "1.5"
spec: steps.rule.params.max: want a whole number, got "1s"
spec: steps.rule.params.retry.wait: want a duration such as 500ms, 30s or 1h30m, got "5"; it has no unit, so add ms, s, m or h
spec: steps.rule.params.small: want a whole number, got "300"; it must be from -128 to 127
spec: steps.rule.params: duplicate key "on": it is already given as "ON", and letter case does not count; keep one of them`)
}

func TestValuesChangedAfterParsing(t *testing.T) {
	s := parseParams(t, "max: 1, small: 1, code: 1.10")
	s.Steps["rule"].Params["max"] = 2
	delete(s.Steps["rule"].Params, "small")
	var got params
	wantError(t, s.DecodeParams("rule", &got), "")
	wantEqual(t, got, params{Max: 2, Code: "1.10"})
}

func TestValuesThatHoldThemselves(t *testing.T) {
	type chain struct{ Left, Right *chain }
	values := spec.Values{}
	values["left"], values["right"] = values, values
	wantError(t, withParams(values).Clone().DecodeParams("rule", &chain{}), `spec: values are nested more than 64 deep; flatten them, and let none hold itself`)
}

func TestDecodeResource(t *testing.T) {
	type config struct {
		Addr  netip.Addr
		Port  int
		Token string
	}
	s := parse(t, "resources:\n  API:\n    addr: 192.0.2.1\n    token: 0x10")
	var pointer *config
	wantError(t, s.DecodeResource("api", &pointer), "")
	wantEqual(t, []string{pointer.Addr.String(), pointer.Token}, []string{"192.0.2.1", "0x10"})

	var loose map[string]string
	wantError(t, s.DecodeResource("api", &loose), "")
	wantEqual(t, loose, map[string]string{"addr": "192.0.2.1", "token": "0x10"})

	s = parse(t, "resources:\n  api: {addr: hunter2, token:hunter2}", "resources.api.port=hunter2")
	wantError(t, s.DecodeResource("api", &config{}), `s.yaml:2: resources.api.addr: want a valid netip.Addr, got something else (a resource's values are not shown)
s.yaml:2: resources.api: unknown key "token:..."; write "key: value", with a colon and a space
--set resources.api.port: want a whole number, got something else (a resource's values are not shown)`)
}
