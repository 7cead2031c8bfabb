package pebblestore

import (
	"math/rand/v2"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func TestAStoreOpensWhicheverEntriesOfItsFolderSurviveAPowerCut(t *testing.T) {
	var cut []*vfs.MemFS
	disk, random := vfs.NewCrashableMem(), rand.New(rand.NewPCG(1, 2))
	watched := errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		for i := 0; i < 16 && op.Kind == errorfs.OpFileSync && op.Path == "/state"; i++ {
			cut = append(cut, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: random}))
		}
		return nil
	}))
	open := func(files vfs.FS) {
		s, err := Open("/state", Options{FS: files})
		must(t, err)
		must(t, s.Close())
	}
	open(watched)
	open(watched) // which replaces the manifest
	if len(cut) == 0 {
		t.Fatal("the folder was never synced")
	}
	for _, files := range cut {
		open(files)
	}
}
