// Package pulse lets a function that makes many calls, each with a time limit of its own, show
// that it does not hang.
package pulse

import (
	"context"
	"sync/atomic"
)

type key struct{}

// Counted returns a context whose beats are added to a count.
func Counted(ctx context.Context, beats *atomic.Uint64) context.Context {
	return context.WithValue(ctx, key{}, beats)
}

// Beat says that a call has ended, in whatever way. The context need not be counted.
func Beat(ctx context.Context) {
	if beats, ok := ctx.Value(key{}).(*atomic.Uint64); ok {
		beats.Add(1)
	}
}
