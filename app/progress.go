package app

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
)

// redrawEvery is also how long a run goes without a bar, so a short one never flashes it.
const redrawEvery = 200 * time.Millisecond

// progress turns a job's status into a line: a bar if the end is known, and else a spinner.
type progress struct {
	isFollowing bool

	bar       *progressbar.ProgressBar
	isBounded bool
	// A resumed run starts in the middle, so its pace is measured from where it was first seen.
	firstAt       time.Time
	firstProgress int64
}

func (p *progress) render(s Status, now time.Time) string {
	const steps = 1000
	if isBounded := s.Size > 0 && !p.isFollowing; p.bar == nil || isBounded != p.isBounded {
		p.isBounded, p.firstAt, p.firstProgress = isBounded, now, s.Progress
		length := -1
		if isBounded {
			length = steps
		}
		p.bar = newBar(length)
	}
	text := grouped(s.Run.Read.Sum()) + " read"
	if n := s.Run.DeadLetters.Sum(); n > 0 {
		text += ", " + grouped(n) + " dead"
	}
	if s.ToRestore > 0 {
		text += fmt.Sprintf(", restoring %d%%", 100*s.Restored/s.ToRestore)
	}
	if s.Trouble != nil {
		text += ", retrying"
	} else if left := p.timeLeft(s, now); left > 0 {
		text += fmt.Sprintf(", %v left", left)
	}
	if p.isBounded {
		// Never full: timers and the last commit come after the input, and a full bar stops drawing.
		_ = p.bar.Set(min(int(float64(s.Progress)/float64(s.Size)*steps), steps-1)) // it is in range
	}
	p.bar.Describe(text)
	return strings.Trim(p.bar.String(), "\r")
}

func (p *progress) timeLeft(s Status, now time.Time) time.Duration {
	done, took := s.Progress-p.firstProgress, now.Sub(p.firstAt)
	if !p.isBounded || done <= 0 || took < time.Second {
		return 0
	}
	return time.Duration(float64(took) * float64(s.Size-s.Progress) / float64(done)).Round(time.Second)
}

// newBar returns a bar that draws nothing itself, since the console must decide when.
func newBar(length int) *progressbar.ProgressBar {
	return progressbar.NewOptions(length,
		progressbar.OptionSetWriter(io.Discard),
		progressbar.OptionSetWidth(24),
		progressbar.OptionSetPredictTime(false),
		progressbar.OptionSetElapsedTime(false),
		progressbar.OptionShowDescriptionAtLineEnd(),
		progressbar.OptionSetSpinnerChangeInterval(0), // or it would start a goroutine
	)
}
