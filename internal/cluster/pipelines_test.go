package cluster_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/keys"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/window"
)

type (
	build       = func(*weir.Pipeline)
	wordContext = weir.Context[string, string]
)

var (
	in   = weir.NewSource("in", codec.Text())
	rows = weir.NewSource("rows", codec.Text())
	out  = weir.NewSink("out", codec.Text())
	seen = weir.NewValue[int]("seen")
)

var noon = time.Date(2024, 1, 1, 12, 0, 0, 0, time.UTC)

// keyOf takes a record to be KEY or KEY:REST.
func keyOf(record string) string { return strings.SplitN(record, ":", 2)[0] }

func byKey(p *weir.Pipeline) weir.KeyedStream[string, string] {
	return weir.KeyBy(weir.Read(p, in), keyOf)
}

// count writes KEY=N for a key's Nth record. KEY:forget starts it again.
func count(c *wordContext, record string) error {
	if strings.HasSuffix(record, ":forget") {
		seen.Clear(c)
		return nil
	}
	n := seen.Mut(c)
	*n++
	c.Emit(fmt.Sprint(c.Key(), "=", *n))
	return nil
}

func counting(p *weir.Pipeline) { weir.ProcessFunc("count", byKey(p), count, weir.Uses(seen)).To(out) }

// countingAgain is counting with version 2 of its state.
func countingAgain(p *weir.Pipeline) {
	type tally struct{ N int }
	seen := weir.NewValue[tally]("seen").WithVersion(2, weir.Migrate(1, func(n int) tally { return tally{n} }))
	weir.ProcessFunc("count", byKey(p), func(c *wordContext, _ string) error {
		seen.Mut(c).N++
		c.Emit(fmt.Sprint(c.Key(), "=", seen.Mut(c).N))
		return nil
	}, weir.Uses(seen)).To(out)
}

// keepingLast stores each key's record, and writes the length of the one before.
func keepingLast(p *weir.Pipeline) {
	last := weir.NewValue[string]("last")
	weir.ProcessFunc("keep", byKey(p), func(c *wordContext, record string) error {
		if before, found := last.Get(c); found {
			c.Emit(fmt.Sprint(c.Key(), "=", len(before)))
		}
		last.Set(c, record)
		return nil
	}, weir.Uses(last)).To(out)
}

func copying(p *weir.Pipeline) { weir.Read(p, in).To(out) }

// reminding writes a record's key after a time by the clock.
func reminding(after time.Duration) build {
	return func(p *weir.Pipeline) {
		weir.ProcessFunc("remind", byKey(p), func(c *wordContext, _ string) error {
			c.SetTimer(weir.Timer{At: c.Now().Add(after), Clock: true})
			return nil
		}, weir.OnTimer(func(c *wordContext, _ weir.Timer) error {
			c.Emit(c.Key())
			return nil
		})).To(out)
	}
}

// A census writes each key in its visitor's last pass.
type census struct{}

func (census) Process(c *wordContext, _ string) error {
	*seen.Mut(c)++
	return nil
}

func (census) OnVisit(c *wordContext) error {
	if c.Ending() {
		c.Emit(c.Key())
	}
	return nil
}

func takingCensus(p *weir.Pipeline) {
	weir.Process("census", byKey(p), func() census { return census{} }, weir.Uses(seen), weir.VisitEvery(10_000*time.Hour)).To(out)
}

// perMinute takes KEY:SECONDS after noon, and writes KEY@MINUTE=COUNT.
func perMinute(p *weir.Pipeline) {
	timed := weir.Read(p, in, weir.EventTime(func(record string) time.Time {
		seconds, _ := strconv.Atoi(record[len(keyOf(record))+1:])
		return noon.Add(time.Duration(seconds) * time.Second)
	}).MaxDelay(0))
	weir.Map(window.Count("minutes", weir.KeyBy(timed, keyOf), window.Tumbling(time.Minute)), func(r window.Result[string, int64]) string {
		return fmt.Sprint(r.Key, "@", r.Start.Minute(), "=", r.Value)
	}).To(out)
}

// keyIn returns a key that one of so many shares owns.
func keyIn(share, shares int) string {
	texts, _ := keys.For[string]()
	for i := 0; ; i++ {
		key := fmt.Sprint("k", i)
		if _, route := texts.AppendRouted(nil, &key); route.Task(shares) == share {
			return key
		}
	}
}

// manyKeys returns n records, of so many keys in turn.
func manyKeys(n, distinct int) []string {
	records := make([]string, n)
	for i := range records {
		records[i] = fmt.Sprint("k", i%distinct)
	}
	return records
}

// wantCounts wants counting's output for some input: 1 to n for each key, once each and in order.
func wantCounts(t *testing.T, output, input []string) {
	t.Helper()
	got, want := map[string]int{}, map[string]int{}
	for _, record := range input {
		want[keyOf(record)]++
	}
	for _, record := range output {
		key, n, _ := strings.Cut(record, "=")
		if got[key]++; n != strconv.Itoa(got[key]) {
			t.Fatalf("%s has count %s after %d", key, n, got[key]-1)
		}
	}
	wantEqual(t, "the last counts", got, want)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func wantAnyOrder(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Fatalf("the records (-want +got):\n%s", diff)
	}
}

// wantSaid wants an error, or a text, to have each of some parts.
func wantSaid(t *testing.T, said any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(said), part) {
			t.Fatalf("want %q in: %v", part, said)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// set applies settings that are written PATH=VALUE.
func set(t *testing.T, s *spec.Spec, settings ...string) *spec.Spec {
	t.Helper()
	for _, setting := range settings {
		path, value, _ := strings.Cut(setting, "=")
		must(t, s.Set(path, value))
	}
	return s
}
