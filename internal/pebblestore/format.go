package pebblestore

import (
	"errors"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirstream/weir/internal/version"
)

// A folder's format is in the name of an empty file, so it can be read without opening Pebble, which
// writes, and a crash cannot tear it. If there are several, the highest counts.
const formatPrefix = "weir-format-"

// CheckFormat fails if the folder of a store or a shelf has a newer format. It changes nothing.
func CheckFormat(dir string) error { return checkFormat(vfs.Default, dir) }

func checkFormat(files vfs.FS, dir string) error {
	names, _ := files.List(dir) // one that cannot be listed is new, or cannot be opened either
	newest := uint64(version.Format)
	for _, name := range names {
		if digits, found := strings.CutPrefix(name, formatPrefix); found {
			format, _ := strconv.ParseUint(digits, 10, 64) // 0 for a file that is not ours
			newest = max(newest, format)
		}
	}
	return version.Check("the state in "+dir, newest)
}

// markFormat comes before anything of that format is written to a folder, which must be locked.
func markFormat(files vfs.FS, dir string) error {
	path := files.PathJoin(dir, formatPrefix+strconv.Itoa(version.Format))
	if _, err := files.Stat(path); err == nil {
		return nil
	}
	file, err := files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close(), syncFolder(files, dir))
}
