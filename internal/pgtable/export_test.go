package pgtable

import (
	"context"
	"time"

	"github.com/weirstream/weir/connect"
)

func SetPartBytes(w connect.Writer, n int) { w.(*writer).partBytes = n }

func (s *Sink) SetTimeout(d time.Duration) { s.timeout = d }

// ResolveToLoopback lets a test's server stand for one on another machine.
func (s *Sink) ResolveToLoopback() {
	s.pool.ConnConfig.LookupFunc = func(context.Context, string) ([]string, error) { return []string{"127.0.0.1"}, nil }
}
