package window_test

import (
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/spec"
	"github.com/weirstream/weir/weirtest"
	"github.com/weirstream/weir/window"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error\n%v\nwant one with %q", err, part)
		}
	}
}

func planOf(build func(*weir.Pipeline)) (*plan.Plan, error) {
	return plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
}

func aggregating[A, R any](a window.Aggregator[reading, A, R]) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) { window.Aggregate("sum", keyed(p), tenSeconds, a).Discard() }
}

func trailing(length time.Duration) func(*weir.Pipeline) {
	return func(p *weir.Pipeline) { window.Trailing("sum", keyed(p), length, window.Sum(reading.number)).Discard() }
}

type secretive struct{ Shown, hidden int } //nolint:unused // The field is there to be lost.

func TestEachMistakeIsReportedAloneAtItsLine(t *testing.T) {
	const year = 365 * 24 * time.Hour
	for _, mistake := range []struct {
		want  string
		build func(*weir.Pipeline)
	}{
		{`step "sum" has windows of 0s: they must be longer than 0 and at most ten years`, summing(window.Windows{})},
		{`has windows of -1s`, summing(window.Session(-time.Second))},
		{`has windows of 96360h0m0s`, summing(window.Tumbling(11 * year))},
		{`has windows of 1s that slide by 2s`, summing(window.Sliding(time.Second, 2*time.Second))},
		{`has windows of 1s that slide by 0s`, summing(window.Sliding(time.Second, 0))},
		{`has sessions with an offset`, summing(window.Session(time.Second).Offset(1))},
		{`has early panes whose count or time is not above 0`, summing(tenSeconds.EarlyEvery(0))},
		{`has early panes whose count or time is not above 0`, summing(tenSeconds.EarlyAfter(-1))},
		{`or is over ten years`, summing(tenSeconds.EarlyWhenQuiet(11 * year))},
		{`is given a zero Aggregator`, aggregating(window.Aggregator[reading, int64, int64]{})},
		{`has an aggregator that is given a nil function`, aggregating(window.Sum[reading, int64](nil))},
		{`has an aggregator that is given a nil function`, aggregating(window.Fold(func(*int64, reading) {}, nil))},
		{`has a Top of fewer than 1`, aggregating(window.Top(0, reading.number))},
		{`hidden: an unexported field would be lost`, aggregating(window.Fold(func(*secretive, reading) {}, func(_, _ *secretive) {}))},
		{`has windows of 0s`, trailing(0)},
		{`step "sum" works on event time, but source "readings" has none`, func(p *weir.Pipeline) {
			window.Count("sum", weir.KeyBy(weir.Read(p, readings), reading.key), tenSeconds).Discard()
		}},
		{`a stream that is put InEventOrder must go to a function`, func(p *weir.Pipeline) {
			window.Count("sum", keyed(p).InEventOrder(), tenSeconds).Discard()
		}},
		{`step "next" works on event time, but follows step "sum", whose windows are on the clock`, func(p *weir.Pipeline) {
			window.Count("next", window.Count("sum", keyed(p), tenSeconds.OnClock()), tenSeconds).Discard()
		}},
		{`Late takes the output of a step that works on event time`, func(p *weir.Pipeline) {
			in := keyed(p)
			counts := window.Count("sum", in, tenSeconds.OnClock())
			counts.Discard()
			weir.Late(counts, in).Discard()
		}},
	} {
		_, err := planOf(mistake.build)
		if wantError(t, err, mistake.want, "_test.go:"); err != nil && strings.Count(err.Error(), "\n") > 1 {
			t.Errorf("one mistake gives several errors: %v", err)
		}
	}
}

func TestRecordsMustSurviveTheirCodecOnlyWhereTheyAreShuffledWhole(t *testing.T) {
	built, err := planOf(func(p *weir.Pipeline) {
		window.Count("count", weir.Map(keyed(p), func(reading) secretive { return secretive{} }), tenSeconds).Discard()
	})
	if err == nil {
		_, err = built.Bind(nil, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	_, err = built.Bind(&spec.Spec{Sources: map[string]spec.Source{"readings": {IdleAfter: time.Minute}}}, nil)
	wantError(t, err, `with idle_after, step "count" shuffles its records whole`, "hidden")
}

func TestWindowsThatChangeUnderTheirStateRefuseTheStart(t *testing.T) {
	sliding, panes := window.Sliding(time.Minute, time.Second), tenSeconds.EarlyEvery(2)
	for name, change := range map[string][2]func(*weir.Pipeline){
		"size":                {summing(tenSeconds), summing(window.Tumbling(time.Minute))},
		"offset":              {summing(tenSeconds), summing(tenSeconds.Offset(time.Second))},
		"kind":                {summing(tenSeconds), summing(window.Session(10 * time.Second))},
		"clock":               {summing(tenSeconds), summing(tenSeconds.OnClock())},
		"panes where sliding": {summing(sliding), summing(sliding.EarlyEvery(2))},
		"to discarding":       {summing(panes), summing(panes.Discarding())},
		"from discarding":     {summing(panes.Discarding()), summing(panes)},
		"length":              {trailing(time.Minute), trailing(time.Hour)},
	} {
		t.Run(name, func(t *testing.T) {
			r := weirtest.Start(t, change[0], weirtest.AllowFailures(), weirtest.Input(readings, reading{"a", 0, 1}, reading{"a", 0, 1}))
			r.Watermark(second(0).Add(1))
			r.Upgrade(change[1])
			wantError(t, r.Err(), `"sum"`)
		})
	}
}
