package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/pprof"
	"strings"
	"time"

	"github.com/weirstream/weir/bench/workload"
	"github.com/weirstream/weir/internal/headroom"
)

// orderVariable makes this program a child, and holds its order as JSON.
const orderVariable = "WEIR_BENCH_ORDER"

// An order is what a child in Go is to do.
type order struct {
	Job     workload.Job
	IsFloor bool
	// Profile is the file for a CPU profile, if one is wanted.
	Profile string
}

func (h *harness) goCommand(r row, isFloor bool) commandFor {
	return func(ctx context.Context, job workload.Job) (*exec.Cmd, error) {
		o := order{Job: job, IsFloor: isFloor}
		if h.profiles != "" {
			o.Profile = filepath.Join(h.profiles, strings.ReplaceAll(r.name, "/", "-")+".prof")
		}
		self, errSelf := os.Executable()
		encoded, err := json.Marshal(o)
		command := exec.CommandContext(ctx, self)
		command.Env = append(os.Environ(), orderVariable+"="+string(encoded))
		return command, errors.Join(errSelf, err)
	}
}

// obey is the life of a child.
func obey(encoded string) (err error) {
	var o order
	if err := json.Unmarshal([]byte(encoded), &o); err != nil {
		return err
	}
	var sides workload.Sides
	if !o.Job.Kind.OnTopics() {
		if sides, err = o.Job.Prepare(); err != nil {
			return err
		}
	}
	runtime.GC()
	if o.Job.Kind != workload.Tests && o.Job.Kind != workload.Simulations {
		go headroom.Keep(context.Background()) // as app.Main does
	}
	if o.Profile != "" {
		stop, errStart := startProfile(o.Profile)
		if errStart != nil {
			return errStart
		}
		defer func() { err = errors.Join(err, stop()) }()
	}

	start, cpuBefore := time.Now(), cpuTime()
	soFar := func() sample {
		return sample{Seconds: time.Since(start).Seconds(), CPUSeconds: (cpuTime() - cpuBefore).Seconds()}
	}
	if o.Job.Kind.OnTopics() {
		ctx, stop := context.WithCancel(context.Background())
		go func() {
			defer stop()
			_ = answer(soFar) // if it fails, nobody is listening
		}()
		return o.Job.Serve(ctx)
	}

	do := sides.Weir
	if o.IsFloor {
		do = sides.Floor
	}
	output, err := do()
	if err != nil {
		return err
	}
	final := soFar()
	final.Output = output
	return answer(func() sample { return final })
}

func answer(latest func() sample) error {
	questions, answers := bufio.NewScanner(os.Stdin), json.NewEncoder(os.Stdout)
	for questions.Scan() {
		if err := answers.Encode(latest()); err != nil {
			return err
		}
	}
	return questions.Err()
}

func startProfile(path string) (stop func() error, _ error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() error {
		pprof.StopCPUProfile()
		return file.Close()
	}, pprof.StartCPUProfile(file)
}
