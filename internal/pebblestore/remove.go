package pebblestore

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ownName matches the files that a store makes.
var ownName = regexp.MustCompile(`^(LOCK|(MANIFEST|OPTIONS)-\d+|marker\.[\w.-]+|(` + stagedPrefix + `|` + formatPrefix + `)\d+|(temporary\.)?\d{6,}\.(sst|log|blob|dbtmp))$`)

// Exists reports whether a folder holds a store, even a damaged one, and changes nothing.
func Exists(dir string) bool {
	entries, _ := os.ReadDir(dir) // one that cannot be listed cannot be opened either
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "marker.") {
			return true
		}
	}
	return false
}

// CheckOwn fails if a store's folder holds anything that the store did not make.
func CheckOwn(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return describe(dir, err)
	}
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !ownName.MatchString(entry.Name()) {
			return fmt.Errorf("%s is not part of the state, but is in its folder: move it elsewhere first", filepath.Join(dir, entry.Name()))
		}
	}
	return nil
}

// Remove deletes a store that no run has open, and calls before once none can open it.
// A crash cannot leave part of it in use.
func Remove(dir string, before func() error) error {
	target, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return describe(dir, err)
	}
	lock, err := lockFolder(vfs.Default, dir)
	if err != nil {
		return err
	}
	if err = CheckOwn(dir); err == nil {
		err = before()
	}
	if err != nil {
		return cmp.Or(err, lock.Close())
	}
	doomed := target + ".wiped-" + rand.Text()
	err = os.Rename(target, doomed)
	if _ = lock.Close(); err != nil { // Windows moves no folder in which a file is open, which is as good as the lock
		err = os.Rename(target, doomed)
	}
	if err == nil {
		err = os.RemoveAll(doomed)
	}
	if link, _ := os.Lstat(dir); err == nil && link != nil && link.Mode()&os.ModeSymlink != 0 {
		err = os.Mkdir(target, 0o700)
	}
	if err != nil {
		return describe(dir, err)
	}
	return nil
}
