package app

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
)

func TestStopThatAFunctionAsksForIsNoFailure(t *testing.T) {
	build := func(p *weir.Pipeline) {
		weir.ProcessFunc("copy", weir.Read(p, weir.NewSource("in", codec.Text())), func(c *weir.Context[weir.NoKey, string], line string) error {
			if c.Emit(line); line == "stop" {
				c.RequestStop()
			}
			return nil
		}).To(weir.NewSink("out", codec.Text()))
	}
	for until, next := range map[string]string{"end": "complete in", "caught-up": "caught up in"} {
		folder := t.TempDir()
		in, out := filepath.Join(folder, "in"), filepath.Join(folder, "out")
		if err := os.WriteFile(in, []byte("a\nstop\nb\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, want := range [][2]string{{"stopped after", "a\nstop\n"}, {next, "a\nstop\nb\n"}} {
			var stderr strings.Builder
			exit := execute("copy", build, process{
				args: []string{
					"run", "--source", "in=" + in, "--sink", "out=" + out, "--state", filepath.Join(folder, "state"),
					"--until", until, "--set", "runtime.epoch_records=1",
				},
				stderr: &stderr, catchSignals: func(chan<- os.Signal) {},
			})
			if written, _ := os.ReadFile(out); exit != exitDone || string(written) != want[1] || !strings.Contains(stderr.String(), want[0]) {
				t.Errorf("until %s: exit code %d and output %q; want %q, with:\n%s", until, exit, written, want, &stderr)
			}
		}
	}
}
