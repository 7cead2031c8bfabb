// Package companiontest lets the tests of package weirtest run a pipeline's Python steps.
package companiontest

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/companion"
	"github.com/weirstream/weir/companion/internal/host"
	"github.com/weirstream/weir/internal/plan"
	"github.com/weirstream/weir/internal/testkit"
	"github.com/weirstream/weir/weirtest"
)

// Use returns an option under which steps reach the real Python. Its processes last as long as the
// test, so all the runs that are given the option share them, as do all the seeds of a simulation.
//
// They have the default [companion.Config]. To follow the spec's, and start them anew for each run,
// use [weirtest.Real].
func Use(t testing.TB, python *weir.Resource[*companion.Script]) weirtest.Option {
	t.Helper()
	resource := (*plan.ResourceHandle[*companion.Script])(python).Resource()
	opened, err := resource.Open(context.Background(), resource.NewConfig())
	if err != nil {
		t.Fatal(err)
	}
	script := opened.(*companion.Script)
	t.Cleanup(script.Close)
	return func(s *testkit.Settings) {
		weirtest.Real(python)(s) // which tells a simulation that it uses the network
		weirtest.Fake(python).With(script)(s)
	}
}

// SkipIfMissing skips the test unless python3 has the companion package. If the environment has
// WEIR_TEST_PYTHON=required, as that of CI should, it fails the test instead.
func SkipIfMissing(t testing.TB) {
	t.Helper()
	const probe = "import importlib.metadata as m; m.version('ytsaurus-flow-companion')"
	if exec.Command("python3", "-c", probe).Run() == nil {
		return
	}
	end := t.Skipf
	if os.Getenv("WEIR_TEST_PYTHON") == "required" {
		end = t.Fatalf
	}
	end("the python3 on PATH needs the package ytsaurus-flow-companion==%s: install it in a virtual environment, "+
		`or in Weir's own repository run: export PATH="$(scripts/python env):$PATH"`, host.Version)
}
