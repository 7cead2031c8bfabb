package file

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weirstream/weir/connect"
)

// SinkOn is Sink(path, false) on one of Pebble's file systems, such as [vfs.NewCrashableMem].
func SinkOn(fsys vfs.FS, path string) connect.Sink { return &sink{disk: vfsDisk{fsys}, path: path} }

// OverwritingSinkOn is Sink(path, true) on one of Pebble's file systems.
func OverwritingSinkOn(fsys vfs.FS, path string) connect.Sink {
	return &sink{disk: vfsDisk{fsys}, path: path, overwrite: true}
}

type vfsDisk struct{ fs vfs.FS }

func (d vfsDisk) open(path string, flag int) (diskFile, error) {
	if flag&os.O_TRUNC != 0 {
		file, err := d.fs.Create(path, vfs.WriteCategoryUnspecified)
		return vfsFile{file}, err
	}
	// OpenReadWrite always creates a missing file.
	if flag&os.O_CREATE == 0 {
		if _, err := d.fs.Stat(path); err != nil {
			return nil, err
		}
	}
	file, err := d.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	return vfsFile{file}, err
}

func (d vfsDisk) stat(path string) (fs.FileInfo, error) { return d.fs.Stat(path) }

// sameFile has only these to go by, since files in memory show no identity.
func (vfsDisk) sameFile(a, b fs.FileInfo) bool {
	return a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

func (d vfsDisk) syncFolderOf(path string) error {
	folder, err := d.fs.OpenDir(d.fs.PathDir(path))
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}

type vfsFile struct{ vfs.File }

func (f vfsFile) Stat() (fs.FileInfo, error) { return f.File.Stat() }

// Describe gives each record of a batch as "offset:value", followed by its problem if it has one.
func Describe(batch *connect.Batch) []string {
	var records []string
	for i, item := range batch.Items {
		records = append(records, fmt.Sprintf("%d:%s", item.Offset, batch.Value(i)))
	}
	for _, detail := range batch.Details {
		records[detail.Index] += fmt.Sprintf(" (%v)", detail.Problem)
	}
	return records
}
