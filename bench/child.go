package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"

	"github.com/weirstream/weir/bench/workload"
)

// A sample is the figures of one run. The exported ones are those that a child reports.
type sample struct {
	Seconds    float64         `json:"seconds"`
	CPUSeconds float64         `json:"cpu_seconds"`
	Output     workload.Digest `json:"output"`

	peakBytes int64
	p99       time.Duration
}

func (s sample) isTaken() bool { return s.Seconds > 0 }

func (s sample) String() string {
	text := fmt.Sprintf("%.2f s, %.2f s of CPU, %s MiB, %v", s.Seconds, s.CPUSeconds, mebibytes(s.peakBytes), s.Output)
	if s.p99 > 0 {
		text += fmt.Sprintf(", p99 %v", s.p99.Round(time.Millisecond))
	}
	return text
}

// A child is a process that does one job, in Go or in Java. It answers each line of its standard input
// with a sample, and exits when that is closed. A job that runs to an end is answered for once it is done.
type child struct {
	questions io.Writer
	answers   *json.Decoder
}

func (c *child) ask() (s sample, err error) {
	if _, err = io.WriteString(c.questions, "\n"); err == nil {
		err = c.answers.Decode(&s)
	}
	return s, err
}

// watch runs a child for as long as a measurement takes, whose context ends if the child does.
// It adds the child's peak memory to the sample.
func watch(ctx context.Context, command *exec.Cmd, measure func(context.Context, *child) (sample, error)) (sample, error) {
	var complaints bytes.Buffer
	command.Stderr = &complaints
	questions, errIn := command.StdinPipe()
	answers, errOut := command.StdoutPipe()
	if err := errors.Join(errIn, errOut); err != nil {
		return sample{}, err
	}
	if err := command.Start(); err != nil {
		return sample{}, err
	}
	alive, end := context.WithCancelCause(ctx)
	exited := make(chan error, 1)
	go func() {
		exited <- command.Wait()
		end(errors.New("the process has exited"))
	}()

	got, err := measure(alive, &child{questions, json.NewDecoder(answers)})
	got.peakBytes = peakBytes(command.Process.Pid)
	_ = questions.Close() // which Wait may have done
	killer := time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() })
	defer killer.Stop()
	if err = errors.Join(err, <-exited, context.Cause(ctx)); err != nil {
		const shownBytes = 8 << 10
		return got, fmt.Errorf("%w\n%s", err, complaints.Next(shownBytes))
	}
	return got, nil
}

// peakBytes returns the most memory that a process has had resident, or 0 where there is no /proc.
// The figure that comes with its exit would not do: on Linux that is at least its parent's.
func peakBytes(pid int) int64 {
	var kibibytes int64
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, _ = fmt.Sscan(string(rest), &kibibytes)
	return kibibytes << 10
}
