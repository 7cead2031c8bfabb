package file_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/connect/file"
)

func partitionNames(t *testing.T, source connect.Source) (names []string) {
	t.Helper()
	partitions, err := source.Partitions(t.Context())
	check(t, err)
	for _, p := range partitions {
		names = append(names, p.Name)
	}
	return names
}

func TestPartitions(t *testing.T) {
	t.Chdir(t.TempDir())
	archive := pack(t, "x\n")
	rewrite(t, "c.gz", archive)
	rewrite(t, "a", "x\n")
	rewrite(t, "b", "\xFF\xFEx\x00")
	rewrite(t, "d", "")
	got, err := file.Source("./*").Partitions(t.Context())
	check(t, err)
	want := []connect.Partition{
		{Name: "a", Size: 2, File: true},
		{Name: "b", Size: 4, File: true, Sequential: true},
		{Name: "c.gz", Size: int64(len(archive)), File: true, Sequential: true},
		{Name: "d", File: true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func TestExistingNameIsNoGlob(t *testing.T) {
	t.Chdir(t.TempDir())
	rewrite(t, "a1", "")
	wantLines(t, partitionNames(t, file.Source("a[1]")), "a1")
	rewrite(t, "a[1]", "")
	wantLines(t, partitionNames(t, file.Source("a[1]")), "a[1]")
}

func TestLinksAreReadOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	rewrite(t, "m", "x\n")
	rewrite(t, "other", "x\n")
	if err := os.Symlink("m", "current"); err != nil {
		t.Skip(err)
	}
	check(t, os.Link("m", "z"))
	source := file.Source("*")
	wantLines(t, partitionNames(t, source), "m", "other")
	check(t, os.Link("m", "a"))
	wantLines(t, partitionNames(t, source), "m", "other")
}

func TestBadPatterns(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.Mkdir("folder", 0o777))
	for pattern, want := range map[string]string{
		"":        "path is empty",
		"missing": "cannot read missing",
		"*.jsonl": "no file matches *.jsonl",
		"folder":  "folder: it is a folder",
		"f*":      "folder: it is a folder",
		"[":       "neither a file nor a valid glob",
	} {
		_, err := file.Source(pattern).Partitions(t.Context())
		wantError(t, err, want)
	}
}

func TestReplayable(t *testing.T) {
	path := tempFile(t, "in", "")
	for path, want := range map[string]bool{path: true, path + ".new": true, filepath.Dir(path): false} {
		if got := file.Replayable(path); got != want {
			t.Errorf("Replayable(%q) = %t", path, got)
		}
	}
}
