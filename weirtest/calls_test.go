package weirtest_test

import (
	"context"
	"strings"
	"testing"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/weirtest"
)

func TestFallbackDoesNotHideAPanicInACall(t *testing.T) {
	t.Parallel()
	build := func(p *weir.Pipeline) {
		weir.Call("page", weir.Read(p, words), Pager, func(pagerAPI, context.Context, string) (int, error) { panic("boom") },
			weir.Fallback(func(string, error) int { return 0 })).Discard()
	}
	failures := record(t, runOnA(build, weirtest.Fake(Pager).With(new(pages)))).failures
	if len(failures) != 1 || !strings.HasPrefix(failures[0], `step "page", record `) || !strings.Contains(failures[0], "boom") {
		t.Errorf("the test failed with %q", failures)
	}
}
