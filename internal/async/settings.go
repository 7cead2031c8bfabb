package async

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// Settings are those of weir.CallSettings, which describes them.
type Settings struct {
	Concurrency         int
	Rate                float64
	Timeout             time.Duration
	Attempts            int
	Backoff, MaxBackoff time.Duration
	OnFailure           Policy
	Batch               int
	BatchWait           time.Duration
	Cache               time.Duration
}

// A Policy says what becomes of a record whose attempts are used up.
type Policy string

// The policies.
const (
	Stop       Policy = "stop"
	Wait       Policy = "wait"
	Fallback   Policy = "fallback"
	DeadLetter Policy = "dead-letter"
)

// backoffAfter doubles with each failure. It has no jitter, since the core has no randomness.
func (s *Settings) backoffAfter(failures int) time.Duration {
	wait := s.Backoff
	for ; failures > 1 && wait < s.MaxBackoff; failures-- {
		wait += min(wait, s.MaxBackoff-wait)
	}
	return min(wait, s.MaxBackoff)
}

// Info is what a call's context knows of it.
type Info struct {
	// IDs returns those of the call's records.
	IDs func() []string
	// Logger returns the step's, with the call's trace.
	Logger func() *slog.Logger
	// IsLast says that some record of the call has no attempt left after this one.
	IsLast bool
	// Takes is how long a test's fake says that the call lasts.
	Takes time.Duration
}

type infoKey struct{}

// InfoOf returns the Info of a call's context, or nil for any other.
func InfoOf(ctx context.Context) *Info {
	info, _ := ctx.Value(infoKey{}).(*Info)
	return info
}

var errGoexit = errors.New("the call ended its goroutine, as runtime.Goexit and t.Fatal do")

func timedOut(after time.Duration) error {
	return fmt.Errorf("the call took longer than %v: %w", after, context.DeadlineExceeded)
}
