//go:build unix

package app_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// onSmallDisk keeps each of a program's files under a size, which it sees as it would a full disk.
func (c *child) onSmallDisk(bytes int) *child {
	const blockBytes = 512
	return newChild("sh", append([]string{"-c", fmt.Sprintf(`ulimit -f %d && exec "$@"`, bytes/blockBytes), "sh"}, c.Args...)...)
}

func TestFullDiskUnderTheStateLosesNothing(t *testing.T) {
	input := prose(20_000)
	f := newFiles(t, input)
	for _, room := range []int{512, 100_000} { // too little to make the store, and then for all its commits
		f.countWords("--set", "runtime.epoch_records=200").onSmallDisk(room).start(t).
			wantExit(t, 1, "cannot write the state in "+f.state, "the disk is full", "make room and run again")
	}
	f.countWords().start(t).wantExit(t, 0, "complete in")
	wantCounts(t, contents(t, f.out), input)
}

func TestFullDiskUnderAnOutputLosesNothing(t *testing.T) {
	first, second := strings.Repeat("a\n", 20_000), strings.Repeat("b\n", 200)
	f := newFiles(t, first)
	f.countWords("--until", "caught-up").start(t).wantExit(t, 0)
	must(t, appendTo(f.in, second))
	f.countWords().onSmallDisk(sizeOf(f.out)+1000).start(t).wantExit(t, 1, "cannot write "+f.out+": the disk is full", "run again")
	f.countWords().start(t).wantExit(t, 0)
	wantCounts(t, contents(t, f.out), first+second)
}

func TestReadOnlyFolderIsNamedAndLosesNothing(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write to a read-only folder")
	}
	f := newFiles(t, "a\n")
	refused := func(folder string, messages ...string) {
		t.Helper()
		must(t, os.Chmod(folder, 0o500))
		defer func() { must(t, os.Chmod(folder, 0o700)) }()
		f.countWords().start(t).wantExit(t, 1, messages...)
	}
	refused(filepath.Dir(f.out), "cannot write "+f.out+": permission denied")
	f.countWords("--until", "caught-up").start(t).wantExit(t, 0)
	must(t, appendTo(f.in, "a\n"))
	refused(filepath.Join(f.state, "store"), "cannot use the state in "+f.state, "let this user write there")
	f.countWords().start(t).wantExit(t, 0)
	wantCounts(t, contents(t, f.out), "a a")
}

func TestOutputEditedBetweenRunsIsRefusedUntilItIsBack(t *testing.T) {
	input := strings.Repeat("a\n", 200)
	f := newFiles(t, input)
	f.countWords("--until", "caught-up").start(t).wantExit(t, 0)
	must(t, appendTo(f.in, "b\n"))
	whole := contents(t, f.out)
	for want, edited := range map[string]string{
		"was edited":    strings.Replace(whole, ":100}", ":999}", 1),
		"was truncated": strings.Replace(whole, ":100}", ":1}", 1),
		"was replaced":  "title\n" + whole,
		"holds data that this state did not write": whole + "more\n",
	} {
		must(t, os.WriteFile(f.out, []byte(edited), 0o600))
		if f.countWords().start(t).wantExit(t, 1, f.out, want); contents(t, f.out) != edited {
			t.Errorf("the run changed an output that %s", want)
		}
	}
	must(t, os.WriteFile(f.out, []byte(whole), 0o600))
	f.countWords().start(t).wantExit(t, 0)
	wantCounts(t, contents(t, f.out), input+"b")
}

func TestRotatedFileFailsItsFollowerAndLosesNothing(t *testing.T) {
	f := newFiles(t, "a\n")
	run := f.countWords("--until", "stopped").start(t)
	eventually(t, "there is output", func() bool { return sizeOf(f.out) > 0 })
	must(t, os.Rename(f.in, f.in+".1"))
	must(t, appendTo(f.in+".1", "late\n"))
	must(t, appendTo(f.in, "new\n"))
	run.wantExit(t, 1, f.in)
	f.countWords().start(t).wantExit(t, 1, "input "+f.in+" was replaced", "put the original back")

	must(t, os.Rename(f.in+".1", f.in))
	f.countWords().start(t).wantExit(t, 0)
	wantCounts(t, contents(t, f.out), "a late")
}
