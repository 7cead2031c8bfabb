package app_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/spec"
)

func TestTwoPipelinesShareAProcess(t *testing.T) {
	a, b := newFiles(t, "x y x\n"), newFiles(t, "x\n")
	first := start(t, wordCount, a.config("counts", app.UntilStopped))
	second := start(t, wordCount, b.config("counts", app.UntilStopped))
	awaitWritten(t, first, 3)
	awaitWritten(t, second, 1)

	must(t, first.Stop())
	must(t, appendTo(b.in, "x z\n"))
	awaitWritten(t, second, 3)
	must(t, second.Stop())

	wantCounts(t, contents(t, a.out), "x y x")
	wantCounts(t, contents(t, b.out), "x x z")
}

func TestStopAndResume(t *testing.T) {
	input := prose(16_000)
	f := newFiles(t, input)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	stopping := func(p *weir.Pipeline) {
		countWordsOf(weir.Read(p, lines).Filter(func(string) bool {
			cancel()
			return true
		}))
	}
	job, err := app.Start(ctx, "test", stopping, f.config("counts", app.UntilEnd))
	must(t, err)
	must(t, job.Wait())
	stopped := job.Status()
	if read := stopped.Run.Read.Sum(); stopped.Complete || read == 0 || read >= 2000 {
		t.Fatalf("the stop should have committed a part of the input: %+v", stopped)
	}

	job = start(t, wordCount, f.config("counts", app.UntilEnd))
	must(t, job.Wait())
	wantCounts(t, contents(t, f.out), input)
	if s := job.Status(); !s.Complete || s.WasComplete || s.Total.Read["lines"] != 2000 ||
		s.Run.Read["lines"] != 2000-stopped.Run.Read["lines"] || s.Progress != s.Size || s.Size != int64(len(input)) {
		t.Errorf("after the second run the status is %+v", s)
	}
}

func TestFollowsGrowingFilesAndNewOnes(t *testing.T) {
	f := newFiles(t, "a b\nha")
	config := f.config("counts", app.UntilStopped)
	config.Spec.Sources["lines"] = spec.Source{From: filepath.Join(filepath.Dir(f.in), "*.txt")}
	job := start(t, wordCount, config)
	awaitWritten(t, job, 2)

	must(t, appendTo(f.in, "lf a\n"))
	awaitWritten(t, job, 4)
	must(t, appendTo(filepath.Join(filepath.Dir(f.in), "later.txt"), "a c\n"))
	awaitWritten(t, job, 6)

	must(t, job.Stop())
	wantCounts(t, contents(t, f.out), "a b half a a c")
	if job.Status().Complete {
		t.Error("a stop made the pipeline complete")
	}
}

func TestFollowedFileThatIsTruncatedFailsTheRun(t *testing.T) {
	f := newFiles(t, "a b c\n")
	job := start(t, wordCount, f.config("counts", app.UntilStopped))
	awaitWritten(t, job, 3)
	must(t, os.Truncate(f.in, 0))
	wantError(t, job.Wait(), f.in, "truncated")
}

func TestStateServesOneRunAtATime(t *testing.T) {
	f := newFiles(t, "a\n")
	job := start(t, wordCount, f.config("counts", app.UntilStopped))
	_, err := app.Start(t.Context(), "test", wordCount, f.config("counts", app.UntilStopped))
	if wantError(t, err, "is in use by another run"); isUsage(err) {
		t.Error("a locked state is no wrong call")
	}
	awaitWritten(t, job, 1)
	must(t, job.Stop())
	must(t, start(t, wordCount, f.config("counts", app.UntilEnd)).Wait())
	wantCounts(t, contents(t, f.out), "a")
}

func TestConnectorsTakeThePlaceOfTheSpec(t *testing.T) {
	var out, stdout bytes.Buffer
	given := &spec.Spec{
		Sources: map[string]spec.Source{"lines": {From: "kafka:lines"}},
		Sinks:   map[string]spec.Sink{"counts": {To: "no/such/folder/out"}},
	}
	job := start(t, wordCount, app.Config{
		Spec: given, Stdout: &stdout,
		Sources: map[string]connect.Source{"lines": file.StreamSource("memory", strings.NewReader("a a\n"))},
		Sinks:   map[string]connect.Sink{"counts": file.StreamSink("memory", &out)},
	})
	must(t, job.Wait())
	wantCounts(t, out.String(), "a a")
	if stdout.Len() > 0 || given.ID != "" || given.Runtime.Tasks != 0 {
		t.Errorf("standard output is %q, and the caller's spec is now %+v", &stdout, given)
	}
}

func TestStatelessRunUsesTheGivenStreamsAndLeavesNothing(t *testing.T) {
	temporary := useTemporaryFolder(t)
	var stdout, stderr bytes.Buffer
	job := start(t, through(func(c *lineContext, line string) error {
		if c.Count("lines", 1); line == "bad" {
			c.Reject("it is bad")
		}
		return nil
	}), app.Config{Spec: fromStdin(), Stdin: strings.NewReader("good\nbad\n"), Stdout: &stdout, Stderr: &stderr})
	must(t, job.Wait())

	if stdout.String() != "good\nbad\n" || !strings.Contains(stderr.String(), `"file":"standard input","line":2`) {
		t.Errorf("standard output is %q, and standard error %q", &stdout, &stderr)
	}
	want := app.Counts{
		Read: app.Tally{"lines": 2}, Written: app.Tally{"all": 2, "dead-letters": 1},
		DeadLetters: app.Tally{"rejected": 1}, Counters: app.Tally{"visit.lines": 2},
	}
	if diff := cmp.Diff(want, job.Status().Run); diff != "" {
		t.Errorf("the counts differ (-want +got):\n%s", diff)
	}
	wantEmpty(t, temporary)
}

func fromStdin() *spec.Spec { return &spec.Spec{Sources: map[string]spec.Source{"lines": {From: "-"}}} }

func useTemporaryFolder(t *testing.T) string {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	t.Setenv("TMP", folder)
	return folder
}

func wantEmpty(t *testing.T, folder string) {
	t.Helper()
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the temporary folder holds %v (error %v)", left, err)
	}
}

type client struct{ closes atomic.Int32 }

func (c *client) Close() error {
	c.closes.Add(1)
	return nil
}

// withClient returns a resource that opens to the given client.
func withClient(c *client) *weir.Resource[*client] {
	return weir.NewResource("client", func(context.Context, struct{}) (*client, error) { return c, nil })
}

func TestClosesOnlyTheResourcesThatItOpened(t *testing.T) {
	var opened, provided client
	resource := withClient(&opened)
	var used *client
	build := through(func(c *lineContext, _ string) error {
		used = resource.Get(c)
		return nil
	}, weir.Uses(resource))

	config := newFiles(t, "a\n").config("all", app.UntilEnd)
	config.Resources = []weir.Provision{resource.Provide(&provided)}
	if must(t, start(t, build, config).Wait()); used != &provided || provided.closes.Load() != 0 {
		t.Errorf("the provided value was used: %v, and closed %d times", used == &provided, provided.closes.Load())
	}
	if must(t, start(t, build, newFiles(t, "a\n").config("all", app.UntilEnd)).Wait()); opened.closes.Load() != 1 {
		t.Errorf("the opened value was closed %d times", opened.closes.Load())
	}
}

func TestOutageShowsInTheStatusAndTheLog(t *testing.T) {
	outage := errors.New("the service is down")
	var isUp atomic.Bool
	var log bytes.Buffer
	f := newFiles(t, "a\n")
	config := f.config("all", app.UntilEnd)
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	job := start(t, through(func(*lineContext, string) error {
		if isUp.Load() {
			return nil
		}
		return weir.Retryable(outage)
	}), config)
	eventually(t, "the outage shows", func() bool { return errors.Is(job.Status().Trouble, outage) })

	isUp.Store(true)
	must(t, job.Wait())
	if s := job.Status(); s.Trouble != nil || s.Retries == 0 || contents(t, f.out) != "a\n" || !strings.Contains(log.String(), outage.Error()) {
		t.Errorf("the status is %+v, the output %q and the log %q", s, contents(t, f.out), &log)
	}
}

func TestMistakesInTheConfig(t *testing.T) {
	stream := map[string]connect.Source{"lines": file.StreamSource("memory", strings.NewReader(""))}
	for want, config := range map[string]app.Config{
		"Config.Until is 7: use UntilEnd, UntilCaughtUp or UntilStopped": {Sources: stream, Until: 7},
		`a connector is given for sink "count", but the pipeline declares only counts, dead-letters`: {
			Sources: stream, Sinks: map[string]connect.Sink{"count": connect.Discard},
		},
		`resource "client" is given a value, but no step of the pipeline uses it`: {
			Sources: stream, Resources: []weir.Provision{withClient(nil).Provide(nil)},
		},
	} {
		config.Stdout = io.Discard
		_, startErr := app.Start(t.Context(), "test", wordCount, config)
		for _, err := range []error{startErr, app.Validate("test", wordCount, config)} {
			if !isUsage(err) || err.Error() != want {
				t.Errorf("got error %v, want the usage error %q", err, want)
			}
		}
	}
	if err := app.Validate("test", nil, app.Config{}); !isUsage(err) {
		t.Errorf("a nil build function gives %v", err)
	}
}

func TestValidateMentionsWhatIsUnbound(t *testing.T) {
	var log bytes.Buffer
	must(t, app.Validate("test", wordCount, app.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	if !strings.Contains(log.String(), "add --source lines=FILE") {
		t.Errorf("the log is %q", &log)
	}
}
