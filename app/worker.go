package app

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/weirstream/weir/internal/broker"
	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/kafka"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/pebblestore"
)

// withBrokers connects for the time of a call.
func (s *setup) withBrokers(ctx context.Context, use func(broker.Admin) error) error {
	client, err := kafka.Connect(ctx, s.pipeline.Spec.Kafka, s.Logger)
	if err != nil {
		return err
	}
	defer client.Close()
	return use(client)
}

// checkOnBrokers says how a worker would stand to the pipeline that is there.
func (s *setup) checkOnBrokers(ctx context.Context) (verdict string, err error) {
	err = s.withBrokers(ctx, func(client broker.Admin) (err error) {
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
	err = s.withBrokers(life, func(client broker.Admin) error {
		j.drive(stopping, detach, func(cores local.Scheduler) (running, error) {
			config := cluster.Config{Binding: s.binding(), Disk: shelf, Name: shelf.Name, Engine: s.engineConfig(cores)}
			config.Client, config.Engine.Cores = client, runtime.GOMAXPROCS(0)
			worker, err := cluster.Start(life, config)
			if err != nil {
				return nil, err
			}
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

func (c clustered) status() cluster.Status { return c.Status() }
