package app

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirstream/weir/internal/guard"
	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/secret"
	"github.com/weirstream/weir/internal/status"
	"github.com/weirstream/weir/internal/store"
)

// ServeHTTP serves what --listen does: the status page at /, and below it metrics, livez, readyz,
// state/STEP/STATE?key=KEY and debug/pprof/. To mount the job elsewhere, strip the prefix:
//
//	mux.Handle("/weir/", http.StripPrefix("/weir", job))
//
// It changes nothing. The probes and the metrics answer anyone, and the rest as [Config.Token] says.
// Over loopback, a request whose Host is not localhost or a loopback address is refused.
func (j *Job) ServeHTTP(w http.ResponseWriter, r *http.Request) { j.handler().ServeHTTP(w, r) }

// describe is called before the run starts, which may change the spec.
func (j *Job) describe(stopping <-chan struct{}) *status.Run {
	s := j.setup
	run := &status.Run{
		Pipeline: s.pipeline, IsWorker: s.isWorker(), Sources: map[string]string{}, Sinks: map[string]string{},
		Folder: cmp.Or(j.temporary, s.storePath()), StartedAt: time.Now(), Secrets: secret.NewFilter(s.pipeline.Spec, s.Token), Monitor: &s.monitor,
		Stand: func() status.Standing {
			standing := status.Standing{IsOpen: j.hasOpened(), IsStopping: isClosed(stopping), IsDone: isClosed(j.done)}
			if standing.IsOpen {
				standing.Status = j.running.status()
			}
			if standing.IsDone {
				standing.Err = j.err
			}
			return standing
		},
		Read: func(key inspect.Key, read func(store.View) error) error {
			if !j.hasOpened() {
				return store.ErrNotLent
			}
			return j.running.Read(key, read)
		},
	}
	if s.isWorker() {
		run.Folder = cmp.Or(j.temporary, filepath.Join(s.State, sharesFolder))
		run.End = func(source string, partition int) int64 { return j.running.(clustered).End(source, partition) }
	}
	for _, in := range s.inputs {
		run.Sources[in.name] = in.where
	}
	for _, out := range s.outputs {
		run.Sinks[out.name] = out.where
	}
	return run
}

// register puts a run's metrics in the host's registry, if there is one, and returns what takes them out.
func (s *setup) register(run *status.Run) (unregister func(), err error) {
	if s.Registry == nil {
		return func() {}, nil
	}
	collector := run.Collector()
	if err := s.Registry.Register(collector); err != nil {
		if _, isTwin := errors.AsType[prometheus.AlreadyRegisteredError](err); isTwin {
			err = fmt.Errorf("it has those of another job of pipeline %q: give each a label with prometheus.WrapRegistererWith", s.pipeline.Spec.ID)
		}
		return nil, usage(fmt.Errorf("Config.Registry does not take the metrics: %w", err))
	}
	return func() { s.Registry.Unregister(collector) }, nil
}

// listen takes the address before the run has touched anything. It returns nil without --listen.
func (p *program) listen(s *setup) (*guard.Server, error) {
	if p.flags.listen == "" {
		return nil, nil
	}
	s.Token = strings.TrimSpace(os.Getenv(guard.TokenVariable))
	server, err := guard.Listen(string(p.flags.listen))
	if err != nil {
		return nil, err
	}
	s.Logger.Info("listening", "url", server.URL())
	if s.Token == "" && !guard.IsLocal(string(p.flags.listen)) {
		s.Logger.Info("other machines get only the probes and the metrics, since " + guard.TokenVariable + " is not set")
	}
	return server, nil
}

type addressFlag string

func (a *addressFlag) String() string { return string(*a) }
func (*addressFlag) Type() string     { return "address" }

func (a *addressFlag) Set(address string) error {
	*a = addressFlag(address)
	return guard.CheckAddress(address)
}
