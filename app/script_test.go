package app_test

import (
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"go.uber.org/goleak"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/connect"
	"github.com/weirstream/weir/internal/kafka/kafkatest"
)

// TestMain puts each of the programs on the PATH, as a copy of the test binary.
func TestMain(m *testing.M) {
	commands := map[string]func(){}
	for name, build := range programs {
		commands[name] = func() { app.Main(name, build) }
	}
	testscript.Main(leakChecked{m}, commands)
}

type leakChecked struct{ m *testing.M }

func (l leakChecked) Run() (exit int) {
	goleak.VerifyTestMain(l.m, goleak.Cleanup(func(code int) { exit = code }))
	return exit
}

// noRaceSleep keeps a program that is built with the race detector from sleeping before it exits.
const noRaceSleep = "GORACE=atexit_sleep_ms=0"

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, noRaceSleep)
			env.Values[brokersKey{}] = new(*kafkatest.Cluster)
			return nil
		},
		Cmds: map[string]func(ts *testscript.TestScript, negated bool, args []string){
			"exits": exits, "says": says, "append": appendLines, "holds": holds, "survey": survey,
			"await": await, "gzip": gzipFile, "hardlink": hardLink, "longline": appendLongLine, "capture": capture, "kafka": kafkaCommand(t),
		},
	})
}

// exits CODE PROGRAM ARG... runs a program, which must exit with the code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = failed.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

var duration = regexp.MustCompile(`\b(in|after) [0-9][0-9.m]*s\b`)

// says LINE... wants standard error to be just those lines, with TIME for how long the run took.
func says(ts *testscript.TestScript, _ bool, want []string) {
	got := duration.ReplaceAllString(ts.ReadFile("stderr"), "$1 TIME")
	if want := strings.Join(want, "\n") + "\n"; got != want {
		ts.Fatalf("standard error is\n%swant\n%s", got, want)
	}
}

// holds FILE LINE... wants a file to be just those lines, in any order.
func holds(ts *testscript.TestScript, _ bool, args []string) {
	got, want := sortedLines(ts.ReadFile(args[0])), slices.Sorted(slices.Values(args[1:]))
	if !slices.Equal(got, want) {
		ts.Fatalf("%s holds %q, want %q", args[0], got, want)
	}
}

// append FILE LINE... adds lines to a file, which it makes if need be.
func appendLines(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(appendTo(ts.MkAbs(args[0]), strings.Join(args[1:], "\n")+"\n"))
}

// await PATTERN COMMAND... runs a command until its output matches, whatever its exit code.
func await(ts *testscript.TestScript, _ bool, args []string) {
	for limit := time.Now().Add(time.Minute); time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		_ = ts.Exec(args[1], args[2:]...)
		if regexp.MustCompile(args[0]).MatchString(ts.ReadFile("stdout") + ts.ReadFile("stderr")) {
			return
		}
	}
	ts.Fatalf("no match for %s", args[0])
}

// longline FILE adds a line that is just over the limit.
func appendLongLine(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(appendTo(ts.MkAbs(args[0]), strings.Repeat("x", connect.MaxRecordBytes+1)+"\n"))
}

// gzip FILE writes FILE.gz.
func gzipFile(ts *testscript.TestScript, _ bool, args []string) {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, err := w.Write([]byte(ts.ReadFile(args[0])))
	ts.Check(errors.Join(err, w.Close(), appendTo(ts.MkAbs(args[0]+".gz"), packed.String())))
}

// hardlink FILE NAME gives a file another name.
func hardLink(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Link(ts.MkAbs(args[0]), ts.MkAbs(args[1])))
}

// capture VARIABLE PATTERN sets a variable to the pattern's first group in standard error.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stderr"))
	if match == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// survey DIR FILE writes the name, time and hash of everything in a folder to a file.
func survey(ts *testscript.TestScript, _ bool, args []string) {
	var listing []byte
	ts.Check(filepath.WalkDir(ts.MkAbs(args[0]), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		content := ""
		if !entry.IsDir() {
			content = ts.ReadFile(path)
		}
		listing = fmt.Appendln(listing, path, info.ModTime().UnixNano(), sha256.Sum256([]byte(content)))
		return nil
	}))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), listing, 0o600))
}
