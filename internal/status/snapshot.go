// Package status shows a run over HTTP: probes, metrics, profiles, committed state and a page.
// It only reads, and does its work when it is asked.
package status

import (
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/weirstream/weir/internal/cluster"
	"github.com/weirstream/weir/internal/inspect"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/local"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/secret"
	"github.com/weirstream/weir/internal/store"
)

// A Run is what there is to show. Any goroutine may call its functions.
type Run struct {
	Pipeline *plan.Bound
	IsWorker bool
	// Sources and Sinks say what each is bound to.
	Sources, Sinks map[string]string
	// Folder holds the store.
	Folder    string
	StartedAt time.Time
	Secrets   *secret.Filter

	Monitor *local.Monitor
	Stand   func() Standing
	// End, which only a worker has, is [cluster.Worker.End].
	End func(source string, partition int) int64
	// Read is [store.Loan.Read] for the store that has a key.
	Read func(key inspect.Key, read func(store.View) error) error
}

// A Standing is how a run stands. The fields for shares are a worker's alone.
type Standing struct {
	cluster.Status
	IsOpen, IsStopping, IsDone bool
	// Err is why a run that is done has failed.
	Err error
}

// A phase is a standing in one word.
type phase string

const (
	starting  phase = "starting"
	restoring phase = "restoring"
	running   phase = "running"
	retrying  phase = "retrying"
	stopping  phase = "stopping"
	stopped   phase = "stopped"
	complete  phase = "complete"
	failed    phase = "failed"
)

func (s *Standing) phase() phase {
	switch {
	case s.Err != nil:
		return failed
	case s.Complete:
		return complete
	case s.IsDone:
		return stopped
	case s.IsStopping:
		return stopping
	case !s.IsOpen:
		return starting
	case s.Trouble != nil:
		return retrying
	case len(s.Restoring) > 0:
		return restoring
	case s.IsJoining:
		return starting
	}
	return running
}

// A snapshot is all the figures at one time, for the metrics or for the page.
type snapshot struct {
	Standing
	local.Detail
	now       time.Time
	diskBytes int64
	// partitions is by source, with those that most need a look first.
	partitions map[string][]partition
}

type partition struct {
	local.PartitionSample
	// lag is what is left to read, in unit. That is empty if the partition's size is unknown.
	lag  int64
	unit string
}

func (r *Run) snapshot() *snapshot {
	s := &snapshot{Standing: r.Stand(), Detail: r.Monitor.Detail(), now: time.Now(), diskBytes: sizeOf(r.Folder), partitions: map[string][]partition{}}
	for _, sample := range s.Partitions {
		p := partition{PartitionSample: sample}
		switch {
		case r.IsWorker && s.IsOpen:
			index, _ := strconv.Atoi(p.Name)
			p.Size, p.unit = r.End(p.Source, index), "offsets"
		case p.Size == 0 && p.Progress > 0:
		case p.IsFile:
			p.unit = "bytes"
		default:
			p.unit = "units"
		}
		p.lag = max(p.Size-p.Progress, 0)
		s.partitions[p.Source] = append(s.partitions[p.Source], p)
	}
	for _, partitions := range s.partitions {
		slices.SortFunc(partitions, func(a, b partition) int {
			return cmp.Or(rank(b.HoldsTime)-rank(a.HoldsTime), cmp.Compare(b.lag, a.lag), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
		})
	}
	return s
}

func rank(is bool) int {
	if is {
		return 1
	}
	return 0
}

// lagOf returns no unit if it is not known how much any of a source's partitions has left.
func (s *snapshot) lagOf(source string) (lag int64, unit string) {
	for _, p := range s.partitions[source] {
		lag, unit = lag+p.lag, cmp.Or(unit, p.unit)
	}
	return lag, unit
}

// since returns the seconds from a time until now, unless that is no real time.
func (s *snapshot) since(at int64) (seconds float64, isReal bool) {
	return float64(s.now.UnixNano())/1e9 - float64(at)/1e9, at != instant.None && at != instant.End
}

// sizeOf passes over errors, since the store deletes files as they are being counted.
func sizeOf(folder string) (size int64) {
	_ = filepath.WalkDir(folder+string(filepath.Separator), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
