package weir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/internal/async"
)

// A CallOption is [CallSettings] or a [Fallback].
type CallOption interface{ applyToCall(*callOptions) }

type callOptions struct {
	settings CallSettings
	// settingsGiven counts them, since a second would silently undo the first.
	settingsGiven int
	fallback      any
}

// CallSettings say how a step makes its calls. A zero field has its default. They are the step's
// parameters, so the spec can change them, as in steps.NAME.params.concurrency.
type CallSettings struct {
	// Concurrency is how many calls may be in flight in the process. The default is 32.
	Concurrency int
	// Rate is how many calls may start in any second, retries included. They are evenly spaced, so
	// 0.5 is one every 2 s. The default is no limit.
	Rate float64
	// Timeout cancels a call's context, and the error that it then returns counts as [Retryable].
	// The default is 30 s.
	Timeout time.Duration

	// Attempts is how often a call is made before OnFailure decides. The default is 3.
	Attempts int
	// Backoff is the wait after the first failure, and doubles up to MaxBackoff.
	// The defaults are 100 ms and 30 s.
	Backoff, MaxBackoff time.Duration
	// OnFailure is [StopRun] by default, or [UseFallback] in a step that has a [Fallback].
	OnFailure OnFailure

	// Batch is the most records or keys in one call of a batch step. The default is 100.
	Batch int
	// BatchWait is how long a batch may wait to fill. The default is not to wait.
	BatchWait time.Duration
	// Cache is how long a look-up's answer is kept, in state. The default is not to keep it.
	Cache time.Duration
}

func (s CallSettings) applyToCall(o *callOptions) { o.settings, o.settingsGiven = s, o.settingsGiven+1 }

// OnFailure is what becomes of a record whose attempts are used up.
type OnFailure string

// The choices on failure.
const (
	// StopRun stops the run, with nothing lost, but waits out errors that are [Retryable].
	StopRun = OnFailure(async.Stop)
	// KeepTrying waits out every error.
	KeepTrying = OnFailure(async.Wait)
	// UseFallback gives what the step's [Fallback] makes of the record.
	UseFallback = OnFailure(async.Fallback)
	// MakeDeadLetter makes the record a dead letter.
	MakeDeadLetter = OnFailure(async.DeadLetter)
)

type fallbackOption struct{ f any }

func (f fallbackOption) applyToCall(o *callOptions) { o.fallback = f.f }

// Fallback gives the result of a record whose attempts are used up.
func Fallback[T, O any](f func(record T, why error) O) CallOption { return fallbackOption{f} }

func (s *CallSettings) resolve(batches, looksUp, hasFallback bool) (async.Settings, error) {
	onFailure := StopRun
	if hasFallback {
		onFailure = UseFallback
	}
	r := async.Settings{
		Concurrency: cmp.Or(s.Concurrency, 32), Rate: s.Rate, Timeout: cmp.Or(s.Timeout, 30*time.Second), Attempts: cmp.Or(s.Attempts, 3),
		Backoff: cmp.Or(s.Backoff, 100*time.Millisecond), MaxBackoff: cmp.Or(s.MaxBackoff, max(s.Backoff, 30*time.Second)),
		OnFailure: async.Policy(strings.ToLower(string(cmp.Or(s.OnFailure, onFailure)))), Batch: 1, BatchWait: s.BatchWait, Cache: s.Cache,
	}
	if batches {
		r.Batch = cmp.Or(s.Batch, 100)
	}
	const most, slowest = 1 << 16, 1e-6
	switch {
	case min(s.Concurrency, s.Attempts, s.Batch) < 0 || min(r.Timeout, r.Backoff, r.MaxBackoff, r.BatchWait, r.Cache) < 0:
		return r, errors.New("no setting of a call can be negative")
	case r.MaxBackoff < r.Backoff:
		return r, fmt.Errorf("max_backoff is %v, which is less than the backoff of %v", r.MaxBackoff, r.Backoff)
	case max(r.Concurrency, r.Batch) > most:
		return r, fmt.Errorf("concurrency and batch can be at most %d", most)
	case r.Rate != 0 && !(r.Rate >= slowest && r.Rate <= 1e9):
		return r, fmt.Errorf("a rate of %v calls a second cannot be kept to", r.Rate)
	case !batches && (s.Batch > 1 || s.BatchWait != 0):
		return r, errors.New("batch and batch_wait are for weir.CallBatch and weir.LookupBatch")
	case !looksUp && s.Cache != 0:
		return r, errors.New("cache is for weir.Lookup and weir.LookupBatch, whose answers depend on the key alone")
	case r.OnFailure == async.Fallback && !hasFallback:
		return r, errors.New("on_failure is fallback, but the step has no weir.Fallback")
	case !slices.Contains([]async.Policy{async.Stop, async.Wait, async.Fallback, async.DeadLetter}, r.OnFailure):
		return r, fmt.Errorf("on_failure is %q, and must be stop, wait, fallback or dead-letter", s.OnFailure)
	}
	return r, nil
}
