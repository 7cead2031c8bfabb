package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
)

// withBrokers connects for the time of a call.
func (s *setup) withBrokers(ctx context.Context, use func(broker.Client) error) error {
	client, err := kafka.Connect(ctx, s.pipeline.Spec.Kafka, s.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// checkOnBrokers says how a worker would stand to the pipeline that is there.
func (s *setup) checkOnBrokers(ctx context.Context) (verdict string, err error) {
	err = s.withBrokers(ctx, func(client broker.Client) (err error) {
		binding := s.binding()
		binding.Client = client
		verdict, err = cluster.Check(ctx, binding)
		return err
	})
	return verdict, err
}

// workInCluster is work for one worker of a cluster.
func (j *Job) workInCluster(life, stopping context.Context) error {
	s := j.setup
	shelf, err := pebblestore.OpenShelf(cmp.Or(j.temporary, filepath.Join(s.State, sharesFolder)), j.temporary != "")
	if err != nil {
		return err
	}
	defer j.attempt(shelf.Close)
	detach := context.AfterFunc(stopping, j.abort) // there is nothing to commit yet
	defer detach()
	err = s.withBrokers(life, func(client broker.Client) error {
		j.drive(stopping, detach, func(cores *local.Cores) (running, error) {
			dog := &watchdog{Cores: cores}
			config := cluster.Config{Binding: s.binding(), Disk: shelf, Name: shelf.Name, Engine: s.engineConfig(dog)}
			config.Client, config.Engine.Cores = client, runtime.GOMAXPROCS(0)
			worker, err := cluster.Start(life, config)
			if err != nil {
				return nil, err
			}
			go j.watch(life, dog, worker)
			return clustered{worker}, nil
		})
		return nil
	})
	if err != nil && stopping.Err() != nil {
		return fmt.Errorf("%w: %w", errStoppedEarly, stopping.Err())
	}
	return err
}

type clustered struct{ *cluster.Worker }

func (c clustered) status() Status {
	s := c.Status()
	status := statusOf(s.Status)
	status.Shares, status.Restored, status.ToRestore = s.Shares, s.Restored, s.ToRestore
	return status
}

// A watchdog counts the starts and ends of rounds, so its count is odd while one goes on.
type watchdog struct {
	*local.Cores
	count atomic.Uint64
}

func (d *watchdog) All(n int, job func(int)) {
	d.count.Add(1)
	defer d.count.Add(1)
	d.Cores.All(n, job)
}

// watch gives a worker's shares up if a function hangs, since its heartbeats would keep them for ever.
// It counts ticks rather than reading the clock, so that a process which was paused has not hung.
func (j *Job) watch(life context.Context, dog *watchdog, worker *cluster.Worker) {
	const ticks = 10
	timeout := j.setup.pipeline.Spec.Kafka.HangTimeout
	ticker := time.NewTicker(max(timeout/ticks, time.Millisecond))
	defer ticker.Stop()
	for last, still := uint64(0), 0; still < ticks; {
		select {
		case <-life.Done():
			return
		case <-ticker.C:
		}
		count := dog.count.Load()
		if still++; count != last || count%2 == 0 {
			last, still = count, 0
		}
	}
	stacks := make([]byte, 256<<10)
	j.setup.Logger.Error("a function hangs", "goroutines", string(stacks[:runtime.Stack(stacks, true)]))
	worker.Resign()
	j.hung <- fmt.Errorf("a function has not returned for %v, so the worker has given up its shares; the log shows where it is. "+
		"Nothing is lost: mend the cause, or raise kafka.hang_timeout if it only needs longer", timeout)
}
