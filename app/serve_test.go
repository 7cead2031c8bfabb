package app_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
	"github.com/weirstream/weir/spec"
)

// ask makes a request that seems to come over loopback, unless it is changed, and returns the code and the body.
func ask(h http.Handler, path string, changes ...func(*http.Request)) string {
	r, w := httptest.NewRequest(http.MethodGet, "http://localhost"+path, nil), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:1"
	for _, change := range changes {
		change(r)
	}
	h.ServeHTTP(w, r)
	return fmt.Sprint(w.Code, " ", w.Body)
}

func awaitAnswer(t *testing.T, h http.Handler, path string, parts ...string) (answer string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(answer)
		}
	}()
	for _, part := range parts {
		eventually(t, fmt.Sprintf("%s has %s", path, part), func() bool {
			answer = ask(h, path)
			return strings.Contains(answer, part)
		})
	}
	return answer
}

func checkWithPromtool(t *testing.T, answer string) {
	t.Run("promtool", func(t *testing.T) {
		if _, err := exec.LookPath("promtool"); err != nil {
			t.Skip("this needs promtool on the PATH, which comes with Prometheus")
		}
		check := exec.Command("promtool", "check", "metrics")
		check.Stdin = strings.NewReader(strings.TrimPrefix(answer, "200 "))
		if said, err := check.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, said)
		}
	})
}

func cardsConfig(t *testing.T, input string) app.Config {
	f := newFiles(t, input)
	config := f.config("all", app.UntilStopped)
	config.Spec.Sources = map[string]spec.Source{"cards": {From: f.in}}
	return config
}

func TestMetricsCountWhatHasCommitted(t *testing.T) {
	var hasFailed atomic.Bool
	config := cardsConfig(t, `{"account":"ann","at":"2020-01-01T00:00:00Z"}`+"\nbad\n"+`{"account":"bob","at":"2020-01-01T00:00:01Z"}`+"\n")
	config.Spec.Sources["cards"] = spec.Source{From: config.Spec.Sources["cards"].From, MaxDelay: new(time.Second)}
	job := start(t, func(p *weir.Pipeline) {
		payments := weir.Read(p, cards, weir.EventTime(func(p payment) time.Time { return p.At }))
		twice := weir.ProcessFunc("twice", payments, func(c *weir.Context[weir.NoKey, payment], p payment) error {
			c.Emit(p)
			c.Emit(p)
			c.Count("a.\"b\xff", 1)
			return nil
		})
		sorted := weir.KeyBy(twice, func(p payment) string { return p.Account }).InEventOrder()
		weir.ProcessFunc("sorted", sorted, func(c *weir.Context[string, string], p payment) error { return nil }).To(all)
		weir.Map(twice, func(p payment) string {
			if p.Account == "bob" && !hasFailed.Swap(true) {
				panic("once")
			}
			return p.Account
		}).To(all)
	}, config)
	checkWithPromtool(t, awaitAnswer(t, job, "/metrics",
		`weir_records_read_total{pipeline="test",source="cards"} 3`+"\n",
		`weir_records_written_total{pipeline="test",sink="all"} 4`+"\n",
		`weir_step_records_in_total{pipeline="test",step="twice"} 2`+"\n",
		`weir_step_records_out_total{pipeline="test",step="twice"} 4`+"\n",
		`weir_step_records_in_total{pipeline="test",step="sorted"} 4`+"\n",
		`weir_dead_letters_total{pipeline="test",reason="undecodable"} 1`+"\n",
		`weir_dead_letters_total{pipeline="test",reason="late"} 0`+"\n",
		`weir_user_events_total{name="a.\"b`+"\uFFFD"+`",pipeline="test",step="twice"} 2`+"\n",
		`weir_retries_total{pipeline="test"} 1`+"\n",
		`weir_source_lag{pipeline="test",source="cards",unit="bytes"} 0`+"\n",
		`weir_source_watermark_delay_seconds{pipeline="test",source="cards"} `,
		`weir_step_watermark_delay_seconds{pipeline="test",step="sorted"} `,
		`weir_time_stalled_seconds{partition=`,
		`weir_commit_duration_seconds_bucket{`, "go_goroutines"))
	if metrics := ask(job, "/metrics"); strings.Contains(metrics, `weir_state_disk_bytes{pipeline="test"} 0`) {
		t.Error("the store has no size")
	}
}

func TestPipelinesShareARegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	launch := func(id string) (*app.Job, error) {
		config := newFiles(t, id+"\n").config("counts", app.UntilStopped)
		config.Registry = registry
		return app.Start(t.Context(), id, wordCount, config)
	}
	one, err := launch("one")
	must(t, err)
	two, err := launch("two")
	must(t, err)
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	awaitAnswer(t, metrics, "/", `weir_records_read_total{pipeline="one",source="lines"} 1`, `weir_records_read_total{pipeline="two",source="lines"} 1`)
	_, err = launch("one")
	wantError(t, err, `another job of pipeline "one"`)

	must(t, one.Stop())
	one, err = launch("one")
	must(t, err)
	must(t, errors.Join(one.Stop(), two.Stop()))
	if answer := ask(metrics, "/"); answer != "200 " {
		t.Errorf("jobs that are done still have metrics: %s", answer)
	}
}

func TestStateIsLookedUpByKey(t *testing.T) {
	job := start(t, accounts, cardsConfig(t, `{"account":"a&b","amount":5}`+"\n"+`{"account":"a&b","amount":2}`+"\n"))
	const key = `?key={"name":"a%26b"}`
	awaitAnswer(t, job, "/state/keep/balance"+key, `"value":7}`)
	for path, want := range map[string]string{
		"/state/keep/amounts" + key:            `200 {"key":{"name":"a\u0026b","large":false},"value":[5,2]}`,
		"/state/keep/tallies" + key:            `"value":[{"key":2,"value":1},{"key":5,"value":1}]}`,
		`/state/keep/balance?key={"name":"a"}`: "404 nothing is committed",
		"/state/keep/balance?key=a":            "400 \"a\" is not a key",
		"/state/keep/balance":                  "400 add ?key=",
		"/state/keep/other?key=a":              "400 step \"keep\" has no value, list or map",
	} {
		if got := ask(job, path); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", path, got, want)
		}
	}
	must(t, job.Stop())
	awaitAnswer(t, job, "/state/keep/balance"+key, "503 the state is not open")
	awaitAnswer(t, job, "/readyz", "503 stopped")
}

func TestOnlyProbesAndMetricsAreForAnyone(t *testing.T) {
	config := newFiles(t, "to\n").config("counts", app.UntilStopped)
	open := start(t, wordCount, config)
	config = newFiles(t, "to\n").config("counts", app.UntilStopped)
	config.Token = "t0ken"
	locked := start(t, wordCount, config)
	awaitWritten(t, open, 1)
	awaitWritten(t, locked, 1)

	fromAfar := func(r *http.Request) { r.RemoteAddr = "192.0.2.1:1" }
	for path, isPublic := range map[string]bool{
		"/metrics": true, "/livez": true, "/readyz": true,
		"/": false, "/page.js": false, "/report": false, "/state/count/seen?key=to": false, "/debug/pprof/": false, "/debug/pprof/heap": false,
	} {
		want := "200 200 200 200 403 405"
		if !isPublic {
			want = "200 403 401 200 403 405"
		}
		var got []string
		for _, answer := range []string{
			ask(open, path), ask(open, path, fromAfar), ask(locked, path, fromAfar),
			ask(locked, path, fromAfar, func(r *http.Request) { r.Header.Set("Authorization", "Bearer t0ken") }),
			ask(open, path, func(r *http.Request) { r.Host = "evil.example" }),
			ask(open, path, func(r *http.Request) { r.Method = http.MethodPost }),
		} {
			got = append(got, answer[:3])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, want %s", path, got, want)
		}
	}
	awaitAnswer(t, open, "/debug/pprof/cmdline", "404 ")
	awaitAnswer(t, open, "/debug/pprof/goroutine?debug=1", "200 goroutine profile")
	awaitAnswer(t, http.DefaultServeMux, "/debug/pprof/", "404 ")
}

func TestAnOutageShowsWithoutItsSecrets(t *testing.T) {
	type login struct{ URL, Password string }
	var isDown atomic.Bool
	isDown.Store(true)
	database := weir.NewResource("database", func(_ context.Context, l login) (login, error) { return l, nil })
	config := newFiles(t, "one\n").config("all", app.UntilStopped)
	config.Spec.Resources = map[string]spec.Values{"database": {"url": "db://ann:s3cret-1@host/x", "password": "s3cret-2"}}
	job := start(t, through(func(c *lineContext, _ string) error {
		text := fmt.Sprintf("no login as %v, nor at other://bob:s3cret-3@host", database.Get(c))
		if isDown.Load() {
			return weir.Retryable(errors.New(text))
		}
		c.Reject(text)
		return nil
	}, weir.Uses(database)), config)

	awaitAnswer(t, job, "/readyz", "503 retrying")
	awaitAnswer(t, job, "/livez", "200 retrying")
	shown := awaitAnswer(t, job, "/report", "no login as") + awaitAnswer(t, job, "/metrics", `weir_failing{pipeline="test"} 1`)
	isDown.Store(false)
	awaitAnswer(t, job, "/readyz", "200 running")
	if shown += awaitAnswer(t, job, "/report", `"Reason":"rejected"`); strings.Contains(shown, "s3cret") {
		t.Errorf("a secret shows in %s", shown)
	}
}

func TestNoSecretShowsInAPartitionsNameOrAtACut(t *testing.T) {
	const secret, shownBytes = "s3cret-and-its-rest", 1 << 10
	input := filepath.Join(t.TempDir(), secret)
	must(t, appendTo(input, `{"account":"ann","at":"2020-01-01T00:00:00Z"}`+"\n"+strings.Repeat("x", shownBytes-10)+secret+"\n"))
	config := cardsConfig(t, "")
	config.Token, config.Spec.Sources["cards"] = secret, spec.Source{From: input, MaxDelay: new(time.Second)}
	job := start(t, func(p *weir.Pipeline) {
		payments := weir.Read(p, cards, weir.EventTime(func(p payment) time.Time { return p.At }))
		sorted := weir.KeyBy(payments, func(p payment) string { return p.Account }).InEventOrder()
		weir.ProcessFunc("sorted", sorted, func(*weir.Context[string, string], payment) error { return nil }).To(all)
	}, config)
	trusted := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.SetBasicAuth("", secret)
		job.ServeHTTP(w, r)
	})
	shown := awaitAnswer(t, job, "/metrics", "weir_time_stalled_seconds{") + awaitAnswer(t, trusted, "/report", `"IsCut":true`, "event time stands")
	if strings.Contains(shown, "s3cret") {
		t.Errorf("a secret shows in %s", shown)
	}
}

func TestAWorkerAnswersForItsOwnShares(t *testing.T) {
	c := kafkatest.Start(t)
	in, out := c.Topic("lines", 2), c.Topic("counts", 1)
	var workers [2]*app.Job
	for i := range workers {
		workers[i] = start(t, wordCount, app.Config{Spec: &spec.Spec{
			ID: c.Name("id"), Sources: map[string]spec.Source{"lines": {From: "kafka:" + in}}, Sinks: map[string]spec.Sink{"counts": {To: "kafka:" + out}},
			Runtime: spec.Runtime{Tasks: 2, IdleEpoch: time.Millisecond}, Kafka: spec.Kafka{Brokers: c.Brokers, ConnectTimeout: time.Minute},
		}})
	}
	c.ProduceValues(in, 0, "to be to")
	eventually(t, "one worker has the key, and the other says that it has not", func() bool {
		both := ask(workers[0], "/state/count/seen?key=to") + ask(workers[1], "/state/count/seen?key=to")
		return len(workers[0].Status().Shares) == 1 && len(workers[1].Status().Shares) == 1 &&
			strings.Contains(both, `200 {"key":"to","value":2}`) && strings.Contains(both, "421 the state is not open here: the key is in share")
	})
	awaitAnswer(t, workers[0], "/readyz", "200 running")
	checkWithPromtool(t, awaitAnswer(t, workers[0], "/metrics", `weir_shares_running{pipeline="`+c.Name("id")+`"} 1`, `unit="offsets"} 0`, "weir_partition_lag_offsets{"))
}
