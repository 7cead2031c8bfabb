package app

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirstream/weir/internal/pebblestore"
)

// What a state folder holds.
const (
	storeFolder     = "store"
	sharesFolder    = "shares"
	deadLettersFile = "dead-letters.jsonl"
)

func (s *setup) storePath() string { return filepath.Join(s.State, storeFolder) }

func (s *setup) hasStore() bool { return s.State != "" && locate(s.storePath()).exists() }

// checkFormat comes before all else that reads or writes the state folder.
func (s *setup) checkFormat() error {
	if s.State == "" {
		return nil
	}
	return cmp.Or(pebblestore.CheckFormat(s.storePath()), pebblestore.CheckFormat(filepath.Join(s.State, sharesFolder)))
}

// checkStatePath looks for a file where the store's folder, or one above it, must be.
func (s *setup) checkStatePath() error {
	if s.State == "" {
		return nil
	}
	for path := s.storePath(); path != filepath.Dir(path); path = filepath.Dir(path) {
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir():
			return nil
		default:
			return fmt.Errorf("--state needs a folder, but %s is a file: choose another path", path)
		}
	}
	return nil
}

// makeTemporary makes the folder for a store that no later run will open. It returns "" if the run
// has a state folder.
func (s *setup) makeTemporary() (string, error) {
	if s.State != "" {
		return "", nil
	}
	folder, err := os.MkdirTemp("", "weir-")
	if err != nil {
		return "", fmt.Errorf("cannot make a folder for temporary state (%w): mend that, or add --state DIR", err)
	}
	return folder, nil
}
