package pebblestore

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/cockroachdb/pebble/v2"

	"github.com/weirstream/weir/internal/store"
)

// Pebble takes damage to its manifest for a write that a crash tore, and drops the rest of it. It then
// replays its log on top, so the store has its latest commits and lacks earlier ones.
//
// To notice that, each commit puts a key with its number and deletes that of the commit before. The
// first also puts number 0, which stays. So a whole store has two such keys, or none if it is new.
const chainMark = '#'

func chainKey(commit uint64) []byte { return binary.BigEndian.AppendUint64([]byte{chainMark}, commit) }

// link adds the next commit's place in the chain to its changes.
func (s *Store) link(changes []*store.Changes) []*store.Changes {
	chain := new(store.Changes)
	if s.commits == 0 {
		chain.Put(store.Manifest, chainKey(0), nil)
	} else {
		chain.Delete(store.Manifest, chainKey(s.commits))
	}
	chain.Put(store.Manifest, chainKey(s.commits+1), nil)
	return append(slices.Clip(changes), chain)
}

func (s *Store) checkChain() error {
	from, to := store.Manifest.Key(nil, chainKey(0)), store.Manifest.Key(nil, []byte{chainMark + 1})
	keys, err := s.db.NewIter(&pebble.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return err
	}
	var numbers []uint64
	for valid := keys.First(); valid; valid = keys.Next() {
		s.commits = binary.BigEndian.Uint64(keys.Key()[len(from)-8:])
		numbers = append(numbers, s.commits)
	}
	if err := keys.Close(); err != nil || len(numbers) == 0 || len(numbers) == 2 && numbers[0] == 0 {
		return err
	}
	return damage{errors.New("it has lost some of its commits and kept later ones")}
}

// ErrDamaged says that the files of a store are corrupt or missing.
var ErrDamaged = errors.New("is damaged")

// A damage is corruption that Pebble does not mark as such.
type damage struct{ error }

// markLostFiles recognises a file that the store needs to open, and that is missing or cut short.
func markLostFiles(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, pebble.ErrDBNotPristine) || errors.Is(err, pebble.ErrDBDoesNotExist) ||
		strings.Contains(err.Error(), "object size mismatch") {
		return damage{err}
	}
	return err
}

func (s *Store) describe(err error) error { return describe(s.dir, err) }

func describe(dir string, err error) error {
	switch _, isDamage := errors.AsType[damage](err); {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("cannot write the state in %s: the disk is full (%w); nothing is lost: make room and run again", dir, err)
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS):
		return fmt.Errorf("cannot use the state in %s (%w): let this user write there, or choose another folder", dir, err)
	case isDamage || pebble.IsCorruptionError(err):
		cause, _, _ := strings.Cut(err.Error(), "\n") // the rest is for Pebble's own use
		return fmt.Errorf("the state in %s %w (%s): restore it from a backup, or start over with the reset command", dir, ErrDamaged, cause)
	}
	return fmt.Errorf("cannot use the state in %s: %w", dir, err)
}
