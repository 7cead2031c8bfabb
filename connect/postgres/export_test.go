package postgres

import (
	"time"

	"github.com/weirstream/weir/connect"
)

func SetPartBytes(w connect.Writer, n int) { w.(*writer).partBytes = n }

func (s *Sink) SetTimeout(d time.Duration) { s.timeout = d }
