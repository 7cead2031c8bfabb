package weirtest

import (
	"context"
	"time"

	"github.com/weirstream/weir/internal/async"
)

// Takes is for a fake that [weir.Call] or one of its kin has called, with that call's context. It
// returns at once, but the call is over only when the test's clock has moved on by d. Until then it
// counts against the step's concurrency, and if d is longer than the step's timeout, it times out.
func Takes(ctx context.Context, d time.Duration) {
	if info := async.InfoOf(ctx); info != nil {
		info.Takes += d
	}
}
