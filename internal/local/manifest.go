package local

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/internal/instant"
	"github.com/weirstream/weir/internal/store"
	"github.com/weirstream/weir/internal/task"
	"github.com/weirstream/weir/internal/version"
)

// A manifest describes a committed epoch. It is stored after a byte with the format.
type manifest struct {
	ID          string
	Incarnation uint64
	Epoch       uint64
	// Clock is the latest time that the tasks were told.
	Clock int64
	// Ending says that every source has ended, and Complete that every step has too.
	Ending, Complete bool
	Sources          []sourceRecord
	// Tasks is the number of tasks in each stage.
	Tasks  int
	Stages []stageRecord
	Counts Counts
	// Completed names the endless visitors that have been told to complete.
	Completed []string
	// Link is a cluster's.
	Link linkRecord `cbor:",omitzero"`
}

type sourceRecord struct {
	Name          string
	Watermark     int64
	Loaded, Ended bool
}

type stageRecord struct {
	Name        string
	Checkpoints []task.Checkpoint
}

var manifestCodec = codec.CBOR[manifest]()

func loadManifest(view store.View, id string, incarnation uint64) (m manifest, err error) {
	data, found, err := view.Get(store.Manifest.Key(nil, nil))
	switch {
	case err != nil:
	case !found:
		return manifest{ID: id, Incarnation: incarnation, Clock: instant.None}, nil
	case len(data) == 0:
		err = errors.New("its manifest is empty")
	default:
		if err := version.Check("the state", uint64(data[0])); err != nil {
			return m, err
		}
		err = manifestCodec.Decode(data[1:], &m)
	}
	if err != nil {
		return m, fmt.Errorf("cannot read the state: %w", err)
	}
	if m.ID != id {
		return m, fmt.Errorf("the state belongs to pipeline %q, not to %q: give each its own", m.ID, id)
	}
	return m, nil
}

// CheckEntry fails if an entry of a store is the manifest of a newer format. what names the store.
func CheckEntry(what string, key, value []byte) error {
	if len(key) != store.PrefixBytes || store.PrefixOf(key) != store.Manifest || len(value) == 0 {
		return nil
	}
	return version.Check(what, uint64(value[0]))
}

// CheckOwner fails unless a store is the given pipeline's, or has yet to commit anything.
func CheckOwner(view store.View, id string) error {
	m, err := loadManifest(view, id, 0)
	if err != nil || m.Epoch > 0 {
		return err
	}
	isForeign := false
	err = view.Scan(store.FirstState.Key(nil, nil), bytes.Repeat([]byte{0xFF}, 16), func(_, _ []byte) bool {
		isForeign = true
		return false
	})
	if isForeign {
		return errors.New("the state folder holds a database that is not Weir's: check --state")
	}
	return err
}

func (m *manifest) save(changes *store.Changes) error {
	buffer, err := manifestCodec.Encode(append(changes.Begin(store.Manifest, nil), version.Format), m)
	if err == nil {
		changes.End(buffer)
	}
	return err
}

func (m *manifest) source(name string) sourceRecord {
	for _, s := range m.Sources {
		if s.Name == name {
			return s
		}
	}
	return sourceRecord{Name: name, Watermark: task.Unstarted.Watermark}
}

// checkpoint returns where a task goes on from.
func (m *manifest) checkpoint(stage string, index, tasks int) task.Checkpoint {
	for _, s := range m.Stages {
		if s.Name != stage {
			continue
		}
		if tasks == m.Tasks {
			return s.Checkpoints[index]
		}
		return task.Merged(s.Checkpoints)
	}
	return task.Checkpoint{}
}
