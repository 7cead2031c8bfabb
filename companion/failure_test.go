package companion_test

import (
	"log/slog"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/companion"
	"github.com/weirstream/weir/companion/companiontest"
	"github.com/weirstream/weir/companion/internal/host"
	"github.com/weirstream/weir/internal/pulse"
	"github.com/weirstream/weir/weirtest"
)

func TestFailuresInACall(t *testing.T) {
	given := realPython(t, weirtest.AllowFailures())
	for order, want := range map[string][]string{
		"raise":   {"Traceback", "functions.py", "in obey", "ValueError: told to"},
		"rant":    {"in obey", "[...]", "the end"},
		"exit":    {"SystemExit: 3"},
		"nowhere": {"a stream that the step does not declare"},
		"input":   {"not one of the step's outputs"},
		"crash":   {"the Python process was lost", "exit status 7", "going down"},
	} {
		t.Run(order, func(t *testing.T) {
			h := stepOf[string, string](t, given, "obey")
			h.ProcessRecords(record{Key: "a"}, record{Key: "b"}, record{Key: "culprit", Value: order}, record{Key: "d"})
			wantError(t, h.Err(), append(want, `key "culprit"`)...)
			if strings.Contains(h.Err().Error(), "site-packages") {
				t.Errorf("the traceback has the package's frames:\n%v", h.Err())
			}
		})
	}
	t.Run("no record is blamed for what only a batch does", func(t *testing.T) {
		h := stepOf[string, string](t, given, "together")
		h.Process("k", "oil", "water")
		wantError(t, h.Err(), `step "step"`, "none of its records does alone", "they do not mix")
		if strings.Contains(h.Err().Error(), `key "k"`) {
			t.Errorf("a record is blamed: %v", h.Err())
		}
	})
	t.Run("a row of another schema", func(t *testing.T) {
		h := stepOf[string, int](t, given, "Passthrough")
		h.Process("k", "text")
		wantError(t, h.Err(), `stream "output" is no int`, `column "value" has the type int64, and the row gives it string`)
	})
	t.Run("columns in another order", func(t *testing.T) {
		type (
			trip struct{ From, To string }
			back struct{ To, From string }
		)
		for _, computation := range []string{"Passthrough", "keep_row"} {
			h := stepOf[trip, back](t, given, computation, companion.ExternalState("/rows", weir.NewValue[back]("rows")))
			h.Process("k", trip{"AMS", "SFO"})
			wantError(t, h.Err(), "column 'From' is in another place")
		}
	})
	t.Run("an integer that would wrap around", func(t *testing.T) {
		signed, unsigned := stepOf[string, int64](t, given, "number"), stepOf[string, uint64](t, given, "number")
		signed.Process("k", "-9223372036854775808", "9223372036854775807").InOrder(math.MinInt64, math.MaxInt64)
		signed.Process("k", "9223372036854775808")
		wantError(t, signed.Err(), "out of the range")
		unsigned.Process("k", "-1")
		wantError(t, unsigned.Err(), "out of the range")
	})
	t.Run("a timer is blamed among others", func(t *testing.T) {
		h := stepOf[string, string](t, given, "BadTimer")
		h.ProcessRecords(record{Key: "a"}, record{Key: "b"}, record{Key: "bad"}, record{Key: "c"}, record{Key: "d"})
		h.End()
		wantError(t, h.Err(), `in OnTimers, key "bad"`, "a bad timer")
	})
}

var skipAdvice = regexp.MustCompile(`--skip (\S+)`)

func TestTheRecordThatRaisesCanBeSkippedAmongItsSiblings(t *testing.T) {
	companiontest.SkipIfMissing(t)
	const input = "a b\nc d e raise f g\nh"
	folder := t.TempDir()
	err := (&run{build: onWords("obey"), input: input}).toEnd(t, folder)
	wantError(t, err, `key "raise"`, "lines.txt", "ValueError: told to", "--skip")

	again := run{build: onWords("obey"), input: input, skip: skipAdvice.FindStringSubmatch(err.Error())[1:]}
	check(t, again.toEnd(t, folder))
	if got := slices.Sorted(strings.FieldsSeq(again.output.String())); strings.Join(got, "") != "abcdefgh" {
		t.Errorf("the outputs are %q", got)
	}
	wantText(t, again.letters.String(), "raise")
}

func TestATimerForSeveralKeysStopsTheRun(t *testing.T) {
	companiontest.SkipIfMissing(t)
	wantError(t, (&run{build: onWords("together"), input: "a timer"}).toEnd(t, t.TempDir()), "a timer needs one key", "set_parent_ids")
}

func TestAnEventTimeThatWouldBeIgnoredStopsTheRun(t *testing.T) {
	companiontest.SkipIfMissing(t)
	wantError(t, (&run{build: onWords("together"), input: "timed"}).toEnd(t, t.TempDir()), "not its parent's", "IgnoreEventTimes")
}

func TestACallWhoseProcessIsLostIsMadeAgain(t *testing.T) {
	companiontest.SkipIfMissing(t)
	for order, why := range map[string]string{"crash": "exit status 7", "hang": "did not answer within 2s"} {
		folder := t.TempDir()
		r := run{build: onWords("obey"), input: "a " + order + ":" + filepath.Join(folder, "once")}
		if order == "hang" {
			r.set = []string{"resources.python.timeout", "2s"}
		}
		check(t, r.toEnd(t, folder))
		if got := r.output.String(); got != "a\nspared\n" {
			t.Errorf("after a %s the output is %q", order, got)
		}
		wantText(t, r.log.String(), "made again", why)
	}
}

func TestEachCallToPythonShowsThatTheRunDoesNotHang(t *testing.T) {
	companiontest.SkipIfMissing(t)
	pool, err := host.NewPool(host.Config{Interpreter: "python3", Script: "testdata/functions.py", Processes: 1, Timeout: patience})
	check(t, err)
	defer pool.Close()
	var beats atomic.Uint64
	_ = pool.Check(pulse.Counted(t.Context(), &beats), slog.New(slog.DiscardHandler), "absent")
	if beats.Load() != 1 {
		t.Errorf("a call that fails gives %d beats", beats.Load())
	}
}

func TestWhatPythonWritesGoesToTheLogAndNothingToAProxy(t *testing.T) {
	companiontest.SkipIfMissing(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the proxy is used") }))
	defer proxy.Close()
	for _, name := range []string{"https_proxy", "HTTPS_PROXY", "http_proxy", "grpc_proxy"} {
		t.Setenv(name, proxy.URL)
	}
	r := run{build: onWords("obey"), input: "log"}
	check(t, r.toEnd(t, t.TempDir()))
	wantText(t, r.log.String(), "level=INFO msg=printed step=obey python=output", `level=WARN msg="two\nlines" step=obey python=mine`)
	if got := r.output.String(); got != "log\n" {
		t.Errorf("the output is %q", got)
	}
}

// wantOneMessage checks that a run with no input cannot start, and is not tried again.
func wantOneMessage(t *testing.T, computation, setting, value string, want ...string) {
	t.Helper()
	r := run{build: onWords(computation), set: []string{"resources.python." + setting, value}}
	wantError(t, r.toEnd(t, t.TempDir()), want...)
	if log := r.log.String(); strings.Contains(log, "level=WARN") || strings.Contains(log, "Traceback") {
		t.Errorf("the log has more:\n%s", log)
	}
}

func TestAMissingInterpreterIsOneMessage(t *testing.T) {
	wantOneMessage(t, "obey", "interpreter", "no-such-python", `no Python interpreter "no-such-python"`, "install Python")
}

func TestAScriptThatCannotStartIsOneMessage(t *testing.T) {
	companiontest.SkipIfMissing(t)
	wantOneMessage(t, "obey", "script", "absent.py", "there is no script absent.py")
	wantOneMessage(t, "absent", "processes", "1", `has no computation "absent"`, `"obey"`)
	for source, want := range map[string]string{
		"import absent":       "line 1, in <module>\n    import absent\nModuleNotFoundError",
		"print('all done')":   "it must call run()",
		"raise SystemExit(4)": "exit status 4",
	} {
		script := filepath.Join(t.TempDir(), "script.py")
		check(t, os.WriteFile(script, []byte(source), 0o600))
		wantOneMessage(t, "obey", "script", script, "cannot start "+script, want)
	}

	newer := filepath.Join(t.TempDir(), "ytsaurus_flow_companion-0.4.0.dist-info")
	check(t, os.Mkdir(newer, 0o700))
	check(t, os.WriteFile(filepath.Join(newer, "METADATA"), []byte("Name: ytsaurus-flow-companion\nVersion: 0.4.0\n"), 0o600))
	t.Setenv("PYTHONPATH", filepath.Dir(newer))
	wantOneMessage(t, "obey", "processes", "1", "has version 0.4.0, which Weir does not know")

	t.Setenv("PYTHONPATH", "")
	bare := t.TempDir()
	check(t, exec.Command("python3", "-m", "venv", "--without-pip", bare).Run())
	interpreters, _ := filepath.Glob(filepath.Join(bare, "*", "python*"))
	wantOneMessage(t, "obey", "interpreter", interpreters[0], "is not installed", "-m pip install ytsaurus-flow-companion==0.3.0")
}
