// Package app runs a pipeline.
package app

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
	"github.com/weirstream/weir/deadletter"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/spec"
)

// A Job is a run.
type Job struct {
	engine *local.Engine
	done   chan struct{}
	halt   context.CancelFunc
	err    error
}

// Wait waits for the run to end.
func (j *Job) Wait() error { <-j.done; return j.err }

// Stop ends the run.
func (j *Job) Stop() error { j.halt(); return j.Wait() }

// Done is closed when the run has ended.
func (j *Job) Done() <-chan struct{} { return j.done }

// Start starts a run.
func Start(ctx context.Context, name string, build func(*weir.Pipeline), config Config) (*Job, error) {
	config = config.withDefaults()
	p, err := plan.Build(func(p *plan.Pipeline) { build((*weir.Pipeline)(p)) })
	if err != nil {
		return nil, &UsageError{err}
	}
	var provided []plan.Provision
	for _, r := range config.Resources {
		provided = append(provided, plan.Provision(r))
	}
	bound, err := p.Bind(config.Spec, provided)
	if err != nil {
		return nil, &UsageError{err}
	}
	bound.Spec.ID = cmp.Or(bound.Spec.ID, name)
	sources, sinks := map[string]connect.Source{}, map[string]connect.Sink{}
	for _, name := range p.Names().Sources {
		switch from := bound.Spec.Sources[name].From; {
		case config.Sources[name] != nil:
			sources[name] = config.Sources[name]
		case from == "-":
			sources[name] = file.Reader("standard input", config.Stdin)
		default:
			sources[name] = file.Source(from)
		}
	}
	for _, name := range p.Names().Sinks {
		switch to := bound.Spec.Sinks[name].To; {
		case config.Sinks[name] != nil:
			sinks[name] = config.Sinks[name]
		case to == "" && name == deadletter.Sink && config.State != "":
			sinks[name] = file.Sink(filepath.Join(config.State, "dead-letters.jsonl"), config.Overwrite)
		case to == "" && name == deadletter.Sink:
			sinks[name] = file.Writer("standard error", config.Stderr)
		case to == "" || to == "-":
			sinks[name] = file.Writer("standard output", config.Stdout)
		case to == "discard:":
			sinks[name] = connect.Discard
		default:
			sinks[name] = file.Sink(to, config.Overwrite)
		}
	}
	dir, remove := filepath.Join(config.State, "store"), func() {}
	if config.State == "" {
		if dir, err = os.MkdirTemp("", "weir-"); err != nil {
			return nil, err
		}
		remove = func() { _ = os.RemoveAll(dir) }
	}
	store, err := pebblestore.Open(dir, pebblestore.Options{Temporary: config.State == ""})
	if err != nil {
		remove()
		return nil, err
	}
	cores := local.NewCores()
	release := func() { cores.Close(); _ = bound.Resources.Close(); _ = store.Close(); remove() }
	engine, err := local.Open(context.WithoutCancel(ctx), local.Config{
		Pipeline: bound, Store: store, Sources: sources, Sinks: sinks, Until: untils[config.Until].engine,
		Incarnation: rand.Uint64(), Now: time.Now, Scheduler: cores, Logger: config.Logger, FirstBatch: 1,
	})
	if err != nil {
		release()
		return nil, err
	}
	j := &Job{engine: engine, done: make(chan struct{})}
	ctx, j.halt = context.WithCancel(ctx)
	go func() {
		defer close(j.done)
		defer j.halt()
		defer release()
		j.err = engine.Run(ctx.Done())
		j.err = cmp.Or(j.err, engine.Close())
	}()
	return j, nil
}

// Main is the command line.
func Main(name string, build func(*weir.Pipeline)) {
	config := Config{Spec: &spec.Spec{}, Logger: slog.Default()}
	var sources, sinks, sets []string
	var until string
	run := &cobra.Command{Use: "run", SilenceUsage: true, RunE: func(*cobra.Command, []string) error {
		for _, s := range sources {
			sets = append(sets, "sources."+strings.Replace(s, "=", ".from=", 1))
		}
		for _, s := range sinks {
			sets = append(sets, "sinks."+strings.Replace(s, "=", ".to=", 1))
		}
		for _, s := range sets {
			path, value, _ := strings.Cut(s, "=")
			if err := config.Spec.Set(path, value); err != nil {
				return err
			}
		}
		for i, u := range untils {
			if u.word == until {
				config.Until = Until(i)
			}
		}
		started := time.Now()
		job, err := Start(context.Background(), name, build, config)
		if err != nil {
			return err
		}
		err = job.Wait()
		fmt.Fprintln(os.Stderr, job.engine.Status().Run, time.Since(started))
		return err
	}}
	run.Flags().StringArrayVar(&sources, "source", nil, "")
	run.Flags().StringArrayVar(&sinks, "sink", nil, "")
	run.Flags().StringArrayVar(&sets, "set", nil, "")
	run.Flags().StringVar(&config.State, "state", "", "")
	run.Flags().StringVar(&until, "until", "end", "")
	run.Flags().BoolVar(&config.Overwrite, "overwrite", false, "")
	root := &cobra.Command{Use: name}
	root.AddCommand(run)
	if root.Execute() != nil {
		os.Exit(1)
	}
}
