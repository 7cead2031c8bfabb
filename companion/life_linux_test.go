package companion_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weirstream/weir/app"
	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/companion/internal/flowpb"
)

// With this variable set, the test binary is a program that gives its input to the function obey.
const asProgram = "COMPANION_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		app.Main("obey", onWords("obey"))
		return
	}
	m.Run()
}

func isRunning(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func wantEnd(t *testing.T, pid string) {
	t.Helper()
	for deadline := time.Now().Add(patience); isRunning(pid); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			number, _ := strconv.Atoi(pid)
			_ = syscall.Kill(number, syscall.SIGKILL)
			t.Fatalf("process %s is left behind", pid)
		}
	}
}

// listeners returns the addresses on which a process listens, as the kernel writes them.
func listeners(t *testing.T, pid string) (addresses []string) {
	files, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	owned := map[string]bool{}
	for _, file := range files {
		target, _ := os.Readlink(file)
		owned[target] = true
	}
	for _, table := range []string{"tcp", "tcp6"} {
		sockets, _ := os.ReadFile("/proc/" + pid + "/net/" + table)
		for line := range strings.Lines(string(sockets)) {
			const local, state, inode, listening = 1, 3, 9, "0A"
			if f := strings.Fields(line); f[state] == listening && owned["socket:["+f[inode]+"]"] {
				addresses = append(addresses, f[local])
			}
		}
	}
	t.Logf("process %s listens on %q", pid, addresses)
	return addresses
}

func TestPythonListensOnLoopbackAndAnswersOnlyWeir(t *testing.T) {
	h := stepOf[string, string](t, realPython(t), "obey")
	addresses := listeners(t, h.Process("k", "pid").Values()[0])
	loopback := regexp.MustCompile(`^(?:0{16}FFFF0000)?0100007F:(\w{4})$`) // 127.0.0.1, perhaps as IPv6 maps it
	if len(addresses) != 1 || !loopback.MatchString(addresses[0]) {
		t.Fatal("that is not one port on loopback")
	}
	port, _ := strconv.ParseUint(loopback.FindStringSubmatch(addresses[0])[1], 16, 16)
	connection, err := grpc.NewClient(fmt.Sprint("127.0.0.1:", port), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	check(t, err)
	defer func() { _ = connection.Close() }()
	for _, headers := range [][]string{nil, {"weir-token", "wrong"}} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), headers...)
		err := connection.Invoke(ctx, flowpb.InfoMethod, new(flowpb.InfoRequest), new(flowpb.InfoResponse))
		if status.Code(err) != codes.Unauthenticated {
			t.Errorf("a call with the headers %q gets %v", headers, err)
		}
	}
}

func TestPythonAndItsChildrenEndWithTheRun(t *testing.T) {
	companiontest.SkipIfMissing(t)
	r := run{build: onWords("obey"), input: "pid child"}
	check(t, r.toEnd(t, t.TempDir()))
	pids := strings.Fields(r.output.String())
	if isRunning(pids[0]) {
		t.Errorf("process %s outlasts the run", pids[0])
	}
	wantEnd(t, pids[1])
}

func TestPythonEndsWhenWeirIsKilled(t *testing.T) {
	companiontest.SkipIfMissing(t)
	// Behind a wrapper that forks, Python has only its standard input to go by, as on other systems.
	wrapper := filepath.Join(t.TempDir(), "wrapper")
	check(t, os.WriteFile(wrapper, []byte("#!/bin/sh\npython3 \"$@\"\nexit\n"), 0o700))
	for order, interpreter := range map[string]string{"spin": "python3", "hang": wrapper} {
		program := exec.CommandContext(t.Context(), os.Args[0], "run", "--source", "lines=-",
			"--set", "runtime.tasks=1", "--set", "resources.python.interpreter="+interpreter)
		program.Env, program.Stdin = append(os.Environ(), asProgram+"=1"), strings.NewReader(order+"\n")
		log, err := program.StderrPipe()
		check(t, err)
		check(t, program.Start())
		pid, busy := "", regexp.MustCompile(`msg="busy (\d+)"`)
		for scanner := bufio.NewScanner(log); pid == "" && scanner.Scan(); {
			if match := busy.FindStringSubmatch(scanner.Text()); match != nil {
				pid = match[1]
			}
		}
		if pid == "" || !isRunning(pid) {
			t.Fatalf("Python did not %s", order)
		}
		check(t, program.Process.Kill())
		_ = program.Wait()
		wantEnd(t, pid)
	}
}
