package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirstream/weir/bench/topics"
	"github.com/weirstream/weir/bench/workload"
)

// A harness runs comparisons, and keeps what they share.
type harness struct {
	options
	progress io.Writer
	dir      string

	builtPeers string
	broker     string
	stopBroker func() error
	started    int
}

func (h *harness) say(format string, args ...any) {
	_, _ = fmt.Fprintf(h.progress, format+"\n", args...)
}

func (h *harness) close() (err error) {
	if h.stopBroker != nil {
		err = h.stopBroker()
	}
	return errors.Join(err, os.RemoveAll(h.dir))
}

// A commandFor gives the child process that does a job.
type commandFor func(context.Context, workload.Job) (*exec.Cmd, error)

// A side is one way to do a row's job.
type side struct {
	name    string
	command commandFor
	// members is how many it has in its consumer group.
	members int
	median  *sample
}

// compare runs a row's sides in turn, so that a change in the machine's speed reaches them all.
func (h *harness) compare(ctx context.Context, r row) (result, error) {
	r.job.Seed = h.seed
	if err := h.provideFor(ctx, &r); err != nil {
		return result{}, err
	}
	found := result{row: r}
	sides := []side{{"Weir", h.goCommand(r, false), r.job.Workers, &found.weir}}
	if r.peer != nil && !h.alone {
		command, err := h.javaCommand(r)
		if err != nil {
			return found, err
		}
		sides = append(sides, side{r.peer.name, command, partitions(), &found.other})
	}
	if r.job.Kind.HasFloor() && h.profiles == "" {
		sides = append(sides, side{"the floor", h.goCommand(r, true), 0, &found.floor})
	}

	samples := make([][]sample, len(sides))
	for run := range h.runs {
		for i, s := range sides {
			got, err := h.measure(ctx, r, s)
			if err != nil {
				return found, fmt.Errorf("%s: %w", s.name, err)
			}
			h.say("%s, run %d of %d, %s: %v", r.name, run+1, h.runs, s.name, got)
			samples[i] = append(samples[i], got)
			if want := samples[0][0].Output; got.Output != want {
				return found, fmt.Errorf("the outputs differ: Weir first gave %v, and %s now %v", want, s.name, got.Output)
			}
		}
	}
	for i, s := range sides {
		*s.median = medianOf(samples[i])
	}
	return found, nil
}

// provideFor gives a row the files or the broker that it needs.
func (h *harness) provideFor(ctx context.Context, r *row) (err error) {
	switch {
	case r.job.Kind == workload.Lines:
		r.job.Input, err = h.requests(r.job, r.files)
	case r.job.Kind.OnTopics():
		if h.broker == "" {
			err = h.startBroker(ctx)
		}
		r.job.Broker = h.broker
	}
	return err
}

func (h *harness) requests(job workload.Job, files int) (string, error) {
	job.Input = filepath.Join(h.dir, fmt.Sprintf("requests-%d-%d-%t", job.Records, files, job.Skewed))
	if _, err := os.Stat(job.Input); err == nil {
		return job.Input, nil
	}
	h.say("writing %d requests", job.Records)
	return job.Input, job.WriteRequests(files)
}

func (h *harness) measure(ctx context.Context, r row, s side) (got sample, err error) {
	h.started++
	job := r.job
	job.ID = fmt.Sprintf("bench-%04d", h.started)
	job.Dir = filepath.Join(h.dir, job.ID)
	if err := os.Mkdir(job.Dir, 0o777); err != nil {
		return got, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(job.Dir)) }()

	// No engine is this slow unless it is stuck.
	limit := time.Minute + time.Duration(job.Records*job.Repeats+r.warmUp)*15*time.Microsecond
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("the run has taken more than %v", limit))
	defer cancel()
	command, err := s.command(ctx, job)
	if err != nil {
		return got, err
	}
	if job.Kind.OnTopics() {
		return measureOnTopics(ctx, r, job, s.members, command)
	}
	got, err = watch(ctx, command, func(_ context.Context, c *child) (sample, error) { return c.ask() })
	if err == nil && job.Kind == workload.Lines {
		got.Output, err = workload.DigestOfFiles(job.Output())
	}
	return got, err
}

func measureOnTopics(ctx context.Context, r row, job workload.Job, members int, command *exec.Cmd) (_ sample, err error) {
	pair, err := topics.Create(ctx, job, partitions())
	if err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, pair.Delete(ctx)) }()
	return watch(ctx, command, func(ctx context.Context, c *child) (sample, error) {
		cpu := func() (float64, error) {
			soFar, err := c.ask()
			return soFar.CPUSeconds, err
		}
		var got topics.Result
		err := pair.WarmUp(ctx, members, r.warmUp)
		if err == nil && r.pace > 0 {
			// Small batches take other paths than a backlog does, and those need warming too.
			if _, err = pair.Latency(ctx, job.Records/2, r.pace, cpu); err == nil {
				got, err = pair.Latency(ctx, job.Records, r.pace, cpu)
			}
		} else if err == nil {
			got, err = pair.Throughput(ctx, cpu)
		}
		return sample{Seconds: got.Took.Seconds(), CPUSeconds: got.CPUSeconds, Output: got.Output, p99: got.P99}, err
	})
}

// startBroker uses the project's script, which needs bash.
func (h *harness) startBroker(ctx context.Context) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/weirstream/weir").Output()
	if err != nil {
		return fmt.Errorf("finding scripts/kafka: %w; run this from within the project", err)
	}
	dir := filepath.Join(h.dir, "broker")
	// By default a deleted topic stays on the disk for a minute, and goes in the middle of a later run.
	settings := []byte("log.segment.delete.delay.ms=500\n")
	if err := errors.Join(os.MkdirAll(dir, 0o777), os.WriteFile(filepath.Join(dir, "extra.properties"), settings, 0o666)); err != nil {
		return err
	}
	script := func(ctx context.Context, verb string) (string, error) {
		command := exec.CommandContext(ctx, "bash", filepath.Join(strings.TrimSpace(string(root)), "scripts", "kafka"), verb, dir)
		// The script spares tests the optimising compiler, which a broker under load needs.
		command.Env = append(os.Environ(), fmt.Sprint("WEIR_KAFKA_OWNER=", os.Getpid()), "_JAVA_OPTIONS=-XX:TieredStopAtLevel=4")
		command.Stderr = h.progress
		printed, err := command.Output()
		if err != nil {
			return "", fmt.Errorf("scripts/kafka %s: %w", verb, err)
		}
		return strings.TrimSpace(string(printed)), nil
	}
	h.stopBroker = func() error {
		_, err := script(context.Background(), "kill") // its data goes too
		return err
	}
	h.say("starting a broker")
	h.broker, err = script(ctx, "start")
	return err
}

// medianOf takes the median of each figure by itself.
func medianOf(samples []sample) sample {
	return sample{
		Seconds:    median(samples, func(s sample) float64 { return s.Seconds }),
		CPUSeconds: median(samples, func(s sample) float64 { return s.CPUSeconds }),
		Output:     samples[0].Output,
		peakBytes:  median(samples, func(s sample) int64 { return s.peakBytes }),
		p99:        median(samples, func(s sample) time.Duration { return s.p99 }),
	}
}

func median[N ~int64 | ~float64](samples []sample, of func(sample) N) N {
	figures := make([]N, len(samples))
	for i, s := range samples {
		figures[i] = of(s)
	}
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}
