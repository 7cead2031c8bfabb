package weirtest_test

import (
	"context"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirstream/weir"
	"github.com/weirstream/weir/codec"
	"github.com/weirstream/weir/weirtest"
)

func TestCodeInTheGuideIsInThisFile(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	code := read("guide_test.go")
	blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../docs/testing.md"), -1)
	if len(blocks) == 0 {
		t.Fatal("the guide has no code")
	}
	for _, block := range blocks {
		if !strings.Contains(code, block[1]) {
			t.Errorf("this code of the guide is not tested:\n%s", block[1])
		}
	}
}

func dialPager(context.Context, struct{}) (pagerAPI, error) { return realPager{}, nil }

type Login struct {
	User string
	At   time.Time
}

type Failures struct {
	User string
	N    int
}

var (
	Logins = weir.NewSource("logins", codec.JSON[Login]())
	Counts = weir.NewSink("counts", codec.JSON[Failures]())
	Pager  = weir.NewResource("pager", dialPager)
	failed = weir.NewValue[int]("failed")
)

func Build(p *weir.Pipeline) {
	logins := weir.Read(p, Logins, weir.EventTime(func(l Login) time.Time { return l.At }))
	byUser := weir.KeyBy(logins, func(l Login) string { return l.User })
	weir.ProcessFunc("watch", byUser, watch, weir.OnTimer(forget), weir.Uses(failed, Pager)).To(Counts)
}

func watch(c *weir.Context[string, Failures], l Login) error {
	n := failed.Mut(c)
	*n++
	c.Emit(Failures{l.User, *n})
	c.SetTimer(weir.Timer{At: l.At.Add(10 * time.Minute)})
	if *n == 3 {
		return Pager.Get(c).Page(l.User)
	}
	return nil
}

func forget(c *weir.Context[string, Failures], _ weir.Timer) error {
	failed.Clear(c)
	return nil
}

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestCountOutlastsACrash(t *testing.T) {
	r := weirtest.Start(t, Build)
	weirtest.Send(r, Logins, Login{"ann", noon})
	weirtest.Output(r, Counts).InOrder(Failures{"ann", 1})

	r.Crash()
	weirtest.Send(r, Logins, Login{"ann", noon})
	weirtest.Output(r, Counts).InOrder(Failures{"ann", 2})
}

func TestQuietUserIsForgotten(t *testing.T) {
	r := weirtest.Start(t, Build, weirtest.Input(Logins, Login{"ann", noon}))
	r.Watermark(noon.Add(10 * time.Minute))
	if left := r.Stored(); len(left) > 0 {
		t.Errorf("state is left: %v", left)
	}
}

type pages []string

func (p *pages) Page(user string) error {
	*p = append(*p, user)
	return nil
}

func TestThirdFailurePages(t *testing.T) {
	var paged pages
	login := Login{"ann", noon}
	weirtest.Run(t, Build, weirtest.Fake(Pager).With(&paged), weirtest.Input(Logins, login, login, login))
	if !slices.Equal(paged, pages{"ann"}) {
		t.Errorf("paged %q", paged)
	}
}

func TestFailureIsCountedAndSetsATimer(t *testing.T) {
	h := weirtest.Step[string, Login, Failures](t, Build, "watch")
	failed.Set(h.State("ann"), 1)

	result := h.Process("ann", Login{"ann", noon})
	result.InOrder(Failures{"ann", 2})

	h.Fire("ann", result.Set[0]).Empty()
	if n, ok := failed.Get(h.State("ann")); ok {
		t.Errorf("the count is still %d", n)
	}
}
