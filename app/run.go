package app

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/weirstream/weir/tracing"
)

// run is the command of that name.
func (p *program) run() int {
	started := time.Now()
	s, err := p.prepare(toRun)
	if err != nil {
		return p.fail(err)
	}
	server, err := p.listen(s)
	if err != nil {
		return p.fail(err)
	} else if server != nil {
		defer server.Close()
	}
	if s.Tracer, err = tracing.New(context.Background(), tracing.Config{Service: s.pipeline.Spec.ID, Logger: s.Logger}); err != nil {
		return p.fail(usage(err))
	}
	signals := make(chan os.Signal, 2)
	p.catchSignals(signals)
	job, err := launch(context.Background(), s)
	if err != nil {
		return p.fail(err)
	}
	if server != nil {
		server.Serve(job, s.Logger)
	}
	signalsSeen := p.attend(job, signals)
	if signalsSeen > 1 {
		return p.quit(job)
	}
	defer s.Tracer.Close()
	if err = job.Wait(); errors.Is(err, errStoppedEarly) {
		err = nil
	}
	return p.report(outcome{
		Status: job.Status(), setup: s, err: err, took: time.Since(started),
		wasStopped: signalsSeen > 0, owedOutput: job.owedOutput.Load(),
	})
}

// attend shows the job's progress until it is done or a second signal comes. It counts the signals.
func (p *program) attend(job *Job, signals <-chan os.Signal) (signalsSeen int) {
	// Tools such as timeout signal both a process and its group, which is one request and not two.
	const echo = 50 * time.Millisecond
	var stoppedAt time.Time
	var redraw <-chan time.Time
	if p.showsProgress(job.setup) {
		ticker := time.NewTicker(redrawEvery)
		defer ticker.Stop()
		redraw = ticker.C
	}
	bar := progress{isFollowing: job.setup.Until == UntilStopped}
	for {
		select {
		case <-job.Done():
			return signalsSeen
		case now := <-redraw:
			p.console.setFooter(bar.render(job.Status(), now))
		case <-signals:
			if signalsSeen == 0 {
				signalsSeen, stoppedAt = 1, time.Now()
				job.stop()
				p.sayUnlessStuck("stopping after one more commit; signal again to exit at once")
			} else if time.Since(stoppedAt) > echo {
				return 2
			}
		}
	}
}

// showsProgress reports whether there is a terminal on which nothing else writes unseen: not the
// other end of a pipe, nor someone who types the input.
func (p *program) showsProgress(s *setup) bool {
	isTyped := isTerminal(p.stdin) && slices.ContainsFunc(s.inputs, func(in input) bool { return in.kind == kindStandard })
	return isTerminal(p.stderr) && os.Getenv("TERM") != "dumb" && !isPipe(p.stdout) && !isTyped
}

// quit leaves the job as a crash would, which its state is built to survive.
func (p *program) quit(job *Job) int {
	job.abort()
	p.sayUnlessStuck("exiting at once, with no last commit. Nothing is lost: " + job.setup.howToGoOn())
	_ = job.removeTemporary() // there is no time to do better
	return exitFailed
}

// sayUnlessStuck does not let a standard error that nobody reads keep a signal from its effect.
func (p *program) sayUnlessStuck(message string) {
	said := make(chan struct{})
	go func() {
		defer close(said)
		p.say("%s", message)
	}()
	select {
	case <-said:
	case <-time.After(200 * time.Millisecond):
	}
}
