package app_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestALiveRunListensAndKeepsItsState(t *testing.T) {
	f := newFiles(t, "to be\n")
	program := func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), "wordcount", append(args, "--source", "lines="+f.in, "--sink", "counts="+f.out)...)
		command.Env = append(os.Environ(), noRaceSleep, "WEIR_TOKEN=t0ken")
		return command
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	run := program("run", "--state", f.state, "--until", "stopped", "--listen", "127.0.0.1:0")
	run.Stderr = log
	must(t, run.Start())
	t.Cleanup(func() { _, _ = run.Wait(), log.Close() })

	var address []string
	eventually(t, "the log has the address", func() bool {
		address = regexp.MustCompile(`url=http://(\S+)\n`).FindStringSubmatch(contents(t, log.Name()))
		return address != nil
	})
	get := func(login string) string {
		response, err := http.Get("http://" + login + address[1] + "/state/count/seen?key=be")
		must(t, err)
		body, err := io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
		return string(body)
	}
	defer http.DefaultClient.CloseIdleConnections()
	eventually(t, "the key shows", func() bool { return get("any:t0ken@") == `{"key":"be","value":1}`+"\n" })
	if answer := get(""); !strings.Contains(answer, "needs the token") {
		t.Errorf("with no token: %s", answer)
	}

	unused := filepath.Join(t.TempDir(), "state")
	for want, args := range map[string][]string{
		"is in use by another run": {"reset", "--yes", "--state", f.state},
		"stop that first":          {"state", "drop", "count", "--yes", "--state", f.state},
		"choose another address":   {"run", "--overwrite", "--state", unused, "--listen", address[1]},
	} {
		if said, err := program(args...).CombinedOutput(); err == nil || !strings.Contains(string(said), want) {
			t.Errorf("%v gives %v and says %s", args, err, said)
		}
	}
	if _, err := os.Stat(unused); err == nil {
		t.Error("a run that could not listen made its state folder")
	}
}
