package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/spec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serve starts a service on loopback, and counts the connections to it.
func serve(t *testing.T, answer func(id string) (status int, body string)) (url string, connections *atomic.Int64) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/funding/{id}", func(w http.ResponseWriter, r *http.Request) {
		status, body := answer(r.PathValue("id"))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
	server, connections := httptest.NewUnstartedServer(mux), new(atomic.Int64)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL + "/v1/", connections
}

// run runs the program as the README does, on the sample or else on the input given.
func run(t *testing.T, url, input string) (output string, err error) {
	t.Helper()
	t.Chdir("../..")
	t.Setenv("FUNDING_URL", url)
	settings, err := spec.Load("examples/funding/spec.yaml")
	if err == nil {
		err = settings.Set("steps.find-funding.params.backoff", "1ms")
	}
	if err == nil && input != "" {
		err = settings.Set("sources.companies.from", "-")
	}
	if err != nil {
		t.Fatal(err)
	}
	var stdout bytes.Buffer
	job, err := app.Start(t.Context(), "funding", Build, app.Config{Spec: settings, Stdin: strings.NewReader(input), Stdout: &stdout})
	if err == nil {
		err = job.Wait()
	}
	return stdout.String(), err
}

func TestProgramFindsTheSamplesFundingThroughPassingFailures(t *testing.T) {
	var mu sync.Mutex
	failures := map[string][]int{"c1": {429}, "c2": {500, 503, 502, 429, 504}}
	url, _ := serve(t, func(id string) (int, string) {
		mu.Lock()
		defer mu.Unlock()
		if statuses := failures[id]; len(statuses) > 0 {
			failures[id] = statuses[1:]
			return statuses[0], "not now"
		}
		if id == "c3" {
			return 404, "unknown"
		}
		return 200, fmt.Sprintf(`{"amount":%d,"currency":"EUR"}`, 100*len(id))
	})
	got, err := run(t, url, "")
	want := `{"company_id":"c1","amount":200}
{"company_id":"c2","amount":200}
{"company_id":"c3","amount":0}
{"company_id":"c4","amount":200}
{"company_id":"r&d/east","amount":800}
{"company_id":"c1","amount":200}
`
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("got the error %v and (-want +got):\n%s", err, diff)
	}
}

func TestIDReachesTheServiceAsItIs(t *testing.T) {
	const id = "../a b?c=d#e%2F/é"
	url, _ := serve(t, func(asked string) (int, string) { return 200, fmt.Sprintf(`{"amount":%d}`, len(asked)) })
	got, err := run(t, url, `{"company_id":"`+id+`"}`)
	if want := fmt.Sprintf(`{"company_id":"%s","amount":%d}`+"\n", id, len(id)); got != want || err != nil {
		t.Errorf("got %q and the error %v, want %q", got, err, want)
	}
}

func TestAnswerThatMakesNoSenseStopsTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		status     int
		body, want string
	}{
		"refused":   {403, "", "status 403"},
		"no amount": {200, `{"total":1}`, "no whole amount"},
		"not JSON":  {200, "<html>", "no whole amount"},
		"too long":  {200, `{"amount":1}` + strings.Repeat(" ", mostBytes), "over 1048576 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			url, _ := serve(t, func(string) (int, string) { return c.status, c.body })
			if got, err := run(t, url, `{"company_id":"c1"}`); got != "" || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %q and the error %v, want one with %q", got, err, c.want)
			}
		})
	}
}

func TestConnectionsAreUsedAgain(t *testing.T) {
	const calls, concurrency = 2000, 32
	url, connections := serve(t, func(string) (int, string) { return 404, "unknown" })
	got, err := run(t, url, strings.Repeat(`{"company_id":"c1"}`+"\n", calls))
	if lines := strings.Count(got, "\n"); lines != calls || err != nil {
		t.Errorf("got %d lines and the error %v", lines, err)
	}
	// A request that is dialling takes any connection that comes free, so there can be some to spare.
	if n := connections.Load(); n > 4*concurrency {
		t.Errorf("%d calls made %d connections", calls, n)
	}
}

func TestURLMustBeGiven(t *testing.T) {
	for _, url := range []string{"", "127.0.0.1:1", "http://", "http://127.0.0.1:1/?key=1"} {
		t.Run(url, func(t *testing.T) {
			_, err := run(t, url, "")
			if _, isUsage := errors.AsType[*app.UsageError](err); !isUsage || !strings.Contains(err.Error(), "resources.funding-api.url") {
				t.Errorf("got the error %v", err)
			}
		})
	}
}
