package status_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/window"
)

// A tab's waits have a limit only so that a broken test ends.
type tab struct {
	context.Context
	t *testing.T
}

func openTab(t *testing.T) tab {
	path, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("this needs chromium on the PATH, and no -short: apt-get install chromium, then go test ./internal/status")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(2*time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{ctx, t}
}

func (b tab) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b, chromedp.Evaluate[string]("String("+expression+")"))
	must(b.t, err)
	return value
}

func (b tab) shows(selector string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		for limit, got := time.Now().Add(time.Minute), ""; !strings.Contains(got, part); time.Sleep(20 * time.Millisecond) {
			if got = b.eval(fmt.Sprintf("document.querySelector(%q)?.textContent", selector)); time.Now().After(limit) {
				b.t.Fatalf("%s shows %q, want %q in it", selector, got, part)
			}
		}
	}
}

const markup = `<img src=x onerror=alert(1)>`

type visit struct {
	User string
	At   time.Time
}

func startVisits(t *testing.T) (job *app.Job, busy *os.File) {
	folder, latest := t.TempDir(), weir.NewMap[string, int64]("latest")
	var hasFailed atomic.Bool
	build := func(p *weir.Pipeline) {
		visits := weir.Read(p, weir.NewSource("visits", codec.JSON[visit]()), weir.EventTime(func(v visit) time.Time { return v.At }))
		user := func(v visit) string { return v.User }
		noted := weir.ProcessFunc("note", weir.KeyBy(visits, user), func(c *weir.Context[string, visit], v visit) error {
			if !hasFailed.Swap(true) {
				return errors.New("failed on " + markup)
			}
			latest.Set(c, v.User, 1<<53+1)
			c.Count(markup, 1)
			c.Emit(v)
			return nil
		}, weir.Uses(latest))
		window.Count("hourly", weir.KeyBy(noted, user), window.Tumbling(time.Hour)).To(weir.NewSink("counts", codec.JSON[window.Result[string, int64]]()))
	}
	must(t, os.WriteFile(filepath.Join(folder, "quiet.in"), []byte(`{"user":"`+markup+`","at":"2020-01-01T00:00:00Z"}`+"\n"+markup+"\n"), 0o600))
	busy, err := os.Create(filepath.Join(folder, "busy.in"))
	must(t, err)
	_, err = busy.WriteString(later)
	must(t, err)
	job, err = app.Start(t.Context(), markup, build, app.Config{State: filepath.Join(folder, "state"), Until: app.UntilStopped, Token: "t0ken", Spec: &spec.Spec{
		Sources: map[string]spec.Source{"visits": {From: filepath.Join(folder, "*.in"), MaxDelay: new(time.Duration(0))}},
		Sinks:   map[string]spec.Sink{"counts": {To: "discard:"}},
	}})
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(job.Stop(), busy.Close())) })
	return job, busy
}

const later = `{"user":"ann","at":"2020-01-02T00:00:00Z"}` + "\n"

func TestThePageInABrowser(t *testing.T) {
	b := openTab(t)
	job, busy := startVisits(t)
	mux := http.NewServeMux()
	mux.Handle("/weir/", http.StripPrefix("/weir", job))
	mux.Handle("/worker/", http.StripPrefix("/worker", workerThat(t, restoring)))
	server := httptest.NewServer(mux)
	defer server.Close()
	console := chromedp.Console(b)

	must(t, chromedp.Do(b, chromedp.Navigate(strings.Replace(server.URL, "//", "//any:t0ken@", 1)+"/weir/")))
	b.shows("header", markup, "running")
	b.shows("#graph", "visits", "note", "hourly", "counts", "2 in · 2 out", "behind")
	b.shows("#partitions tr", "quiet.in", "2020-01-01 00:00:00", "holds time back")
	b.shows("#letters", "undecodable", markup, "quiet.in:2")
	b.shows("#failures", "failed on "+markup)
	b.shows("#counters", markup)

	for limit := time.Now().Add(time.Minute); b.eval(`document.querySelector(".source .rate").textContent.startsWith("0/s")`) == "true"; time.Sleep(50 * time.Millisecond) {
		if _, err := busy.WriteString(later); err != nil || time.Now().After(limit) {
			t.Fatalf("the source shows no rate (error %v)", err)
		}
	}

	must(t, chromedp.Do(b, chromedp.SendKeys("#key", markup+"\r")))
	b.shows("#found", `"key": "`+markup+`"`, "9007199254740993")
	must(t, chromedp.Do(b, chromedp.SendKeys("#key", "?&#\r")))
	b.shows("#found", "nothing is committed")

	if images := b.eval(`document.images.length`); images != "1" {
		t.Errorf("the page has %s images, so content has become markup", images)
	}
	if got := b.eval(`(() => { try { document.body.innerHTML = "" } catch (e) { return e.name } })()`); got != "TypeError" {
		t.Errorf("the policy lets a string become markup: %s", got)
	}
	for message, err := range console { // up to the one that the last line caused
		if must(t, err); strings.Contains(message.Text, "TrustedHTML") {
			break
		} else if !strings.Contains(message.Text, "status of 404") || !strings.Contains(message.URL, "/state/") {
			t.Errorf("the console has: %s %s", message.Text, message.URL)
		}
	}

	must(t, chromedp.Do(b, chromedp.Navigate(server.URL+"/worker/")))
	b.shows("#shares-card", "Restoring share 2", "25% of 1K offsets", "Restoring share 3")
	server.Close()
	b.shows("#lost", "does not answer")
}
